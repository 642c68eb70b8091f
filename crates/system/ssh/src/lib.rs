//! Runs commands and uploads files over SSH.
