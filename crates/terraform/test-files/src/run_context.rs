//! The inputs of a test run that are not in its `run` block.

use trueup_model::state::State;

use crate::{FileValues, SuiteContext};

pub struct RunContext<'a> {
    pub suite: SuiteContext<'a>,
    pub file_values: &'a FileValues,
    /// The states that earlier runs of the file have left, each with the name of the run that
    /// applied it last.
    pub earlier: Vec<(&'a str, &'a State)>,
    /// Runs that are in progress together have different slots. Each slot has its own provider
    /// processes, because the runs may give one provider different settings.
    pub slot: usize,
}
