//! Moves a stack between Pulumi and trueup, in either direction.

mod from_pulumi;
mod to_pulumi;

#[cfg(test)]
pub(crate) use from_pulumi::object;
pub use to_pulumi::import_list;
