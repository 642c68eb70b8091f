//! Replaces a file or a folder so that nobody ever finds half of it.
//!
//! New content waits beside its target, where a rename can join them, and is removed if it is
//! dropped first. This crate does not know what the files hold.

mod file;
mod folder;
#[cfg(test)]
mod tests;

pub use file::{Draft, write_cache};
pub use folder::Staging;

fn folder_of(target: &std::path::Path) -> &std::path::Path {
    target.parent().unwrap_or(target)
}
