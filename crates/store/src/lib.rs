//! Keeps state on disk: the version 4 format, the lock, the journal and snapshots.
