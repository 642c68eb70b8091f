"""Play a case on an engine, note all that can be observed, and compare it with OpenTofu."""
