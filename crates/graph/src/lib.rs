//! Ordering of opaque nodes: cycles, barriers and ready queues.
