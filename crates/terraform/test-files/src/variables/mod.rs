//! Evaluates the variables of a test file and its runs.
//!
//! OpenTofu evaluates the file's and the run's `variables` blocks together, for each run. Terraform
//! evaluates each of the file's variables once, and lets the others and the runs refer to it.

mod file_values;
mod opentofu;
mod scope;
mod terraform;

use std::collections::BTreeMap;

use trueup_config::RootValues;
use trueup_diagnostic::Sources;
use trueup_value::{Str, Value};

pub use file_values::FileValues;
pub(crate) use opentofu::evaluate as evaluate_for_opentofu;
pub(crate) use scope::FileScope;
pub(crate) use terraform::evaluate as evaluate_for_terraform;

/// Shorter secrets are not concealed, because they would match unrelated text by chance.
const SHORTEST_SECRET: usize = 4;

/// The variables of one run.
pub(crate) struct Variables {
    /// The values of the module's input variables.
    pub given: RootValues,
    /// The values that assertions see, including variables that the module does not declare.
    pub visible: BTreeMap<Str, Value>,
    /// The scope for the test file's `provider` and `mock_provider` blocks.
    pub scope: FileScope,
}

/// Keeps diagnostics from showing the text of a secret that has lost its sensitive mark.
fn conceal(secret: &Value, sources: &Sources) {
    if let Some(text) = secret.as_str().filter(|text| text.len() >= SHORTEST_SECRET) {
        sources.conceal_text(text);
    }
    if let trueup_value::Data::Map(entries) = secret.data() {
        let keys = entries.keys().filter(|key| key.len() >= SHORTEST_SECRET);
        keys.for_each(|key| sources.conceal_text(key));
    }
    secret.children().for_each(|child| conceal(child, sources));
}
