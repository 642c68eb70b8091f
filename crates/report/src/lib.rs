//! Plans, state and diagnostics as text and JSON.
