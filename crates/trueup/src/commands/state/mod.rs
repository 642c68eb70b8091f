//! The commands that read or edit the state directly.

pub(super) mod copy;
pub(super) mod edit;
pub(super) mod list;
pub(super) mod pulumi;
pub(super) mod show;
pub(super) mod taint;
