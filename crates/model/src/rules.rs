//! How knowledge about a cloud reaches the engine. Rules only advise; the engine decides.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use trueup_value::{Origin, Str, Value};

use crate::{Action, InstanceAddress, ProviderAddress};

pub trait Rules {
    fn advise(&self, subjects: &[Subject<'_>]) -> Advice;
}

/// One object of a plan, changed or not. Advice names a subject by its position.
pub struct Subject<'a> {
    pub address: &'a InstanceAddress,
    pub provider: &'a ProviderAddress,
    pub action: Action,
    /// The origin that values read from it carry, unless it is only being removed.
    pub origin: Option<Origin>,
    pub prior: &'a Value,
    /// Its unknowns have shapes: that of the input, or else the attribute itself.
    pub planned: &'a Value,
    /// With the origins of its parts.
    pub config: &'a Value,
}

#[derive(Debug, Default)]
pub struct Advice {
    pub orders: Vec<Order>,
    /// Subjects that give a permission. They need not wait for an update of what they name.
    pub grants: HashSet<usize>,
    /// Readers that take nothing but a name from a target, with the id of the rule that says so.
    pub names_only: HashMap<(usize, usize), Str>,
}

/// Each of `first` should end before any of `then` starts.
#[derive(Debug)]
pub struct Order {
    pub rule: Str,
    pub reason: Str,
    pub first: Vec<Act>,
    pub then: Vec<Act>,
    /// How long a change among `first` needs to take effect.
    pub settle: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Act {
    /// The create or update of a subject.
    Write(usize),
    Delete(usize),
}
