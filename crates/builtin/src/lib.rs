//! The provider that needs no plugin.
