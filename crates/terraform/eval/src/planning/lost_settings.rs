//! Warns when objects pass from a provider configuration with settings to an empty `provider` block
//! in a child module. The block looks as if it did nothing, but it hides the caller's settings, so
//! the provider may look for the objects in another account or region.

use std::collections::HashSet;

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::InstanceAddress;
use trueup_model::state::Instance;

use crate::config_graph::ConfigGraph;

/// Returns one warning for each such block.
pub(super) fn warnings(graph: &ConfigGraph, state: &[(InstanceAddress, Instance)]) -> Diagnostics {
    let (config, mut seen) = (&graph.config, HashSet::new());
    let warning = |(address, Instance { provider: recorded, .. }): &(InstanceAddress, Instance)| {
        let current = &graph.resource(graph.find(&address.block())?)?.0.provider.address;
        let (_, block) = config.provider_block(current).filter(|it| it.1.is_empty)?;
        let (_, earlier) = config.provider_block(recorded)?;
        if earlier.is_empty || !seen.insert(current) {
            return None;
        }
        let detail = format!(
            "The state records that {address} belongs to {recorded}. This empty block is a configuration of its own, so the object will be managed without those settings."
        );
        let problem = Diagnostic::warning("Empty provider block takes over objects", detail);
        let hint = "To keep the settings, delete this block, or pass the provider in the module call's providers.";
        Some(problem.at(block.span).hint(hint))
    };
    state.iter().filter(|it| !it.0.module.0.is_empty()).filter_map(warning).collect()
}
