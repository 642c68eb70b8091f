//! Finds the `removed` block that applies to a resource.

use trueup_config::{Config, ModuleId, Removed};
use trueup_model::{BlockAddress, ModulePath};

/// Returns the most specific `removed` block that covers a resource, and the module it is in.
pub(crate) fn removed_block<'a>(
    config: &'a Config,
    address: &BlockAddress,
) -> Option<(ModuleId, &'a Removed)> {
    let ancestors = std::iter::successors(Some(address.module.clone()), ModulePath::parent);
    let candidates = ancestors.filter_map(|path| config.node(&path)).flat_map(|node| {
        let inside = &address.module.0[node.path.0.len()..];
        let applies = move |removed: &&Removed| match &removed.resource {
            Some(resource) => *resource == address.resource && *removed.module.0 == *inside,
            None => inside.starts_with(&removed.module.0),
        };
        node.module.removed.iter().filter(applies).map(move |removed| (node, removed))
    });
    let narrowest = candidates
        .max_by_key(|(node, it)| (it.resource.is_some(), node.path.0.len() + it.module.0.len()));
    narrowest.map(|(node, removed)| (node.id, removed))
}
