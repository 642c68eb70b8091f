"""Tests of the scripts themselves, which `scripts/test scripts` runs."""
