//! The phases in which a configuration is evaluated.

use std::rc::Rc;

use trueup_model::{ApplyResults, Mode};

/// Decides where the values of resources come from, and which failures are errors.
#[derive(Clone)]
pub(crate) enum Phase {
    /// Variables and resources are unknown, and every block has exactly one instance.
    Validate,
    /// The caller plans each resource and stores its value, before anything reads that.
    Plan(Mode),
    /// Resources have the values that the engine has reached so far.
    Apply(Mode, Rc<ApplyResults>),
    /// Resources have fixed values, as in `trueup console`, where they come from the state.
    FixedValues(Rc<ApplyResults>),
}

impl Phase {
    pub(crate) fn mode(&self) -> Option<Mode> {
        match self {
            Self::Plan(mode) | Self::Apply(mode, _) => Some(*mode),
            Self::Validate | Self::FixedValues(_) => None,
        }
    }

    pub(crate) fn is_validate(&self) -> bool {
        matches!(self, Self::Validate)
    }

    pub(super) fn apply_results(&self) -> Option<&Rc<ApplyResults>> {
        if let Self::Apply(_, results) = self { Some(results) } else { None }
    }

    pub(crate) fn is_apply(&self) -> bool {
        matches!(self, Self::Apply(..))
    }
}
