"""Generate parity cases from seeds, compare trueup with OpenTofu on them, and shrink them."""
