"""The soak test, which `scripts/soak` runs."""

BACKENDS = ("local", "s3", "gcs", "azurerm", "pg", "http")
