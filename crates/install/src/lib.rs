//! Finds, verifies and links providers, and keeps the lock file.
