//! The commands that read or edit the state directly.

pub(super) mod edit;
pub(super) mod inspect;
pub(super) mod taint;
pub(super) mod transfer;
