//! An index of the instances in the prior state, at the addresses that they have after moves.

use std::collections::HashMap;

use trueup_model::{BlockAddress, InstanceAddress, InstanceKey, ModuleAddress};

pub(super) struct PriorInstances(HashMap<BlockAddress, HashMap<ModuleAddress, Vec<InstanceKey>>>);

impl PriorInstances {
    pub(super) fn new<'a>(addresses: impl Iterator<Item = &'a InstanceAddress>) -> Self {
        let mut blocks = HashMap::<_, HashMap<_, Vec<_>>>::new();
        for address in addresses {
            let modules = blocks.entry(address.block()).or_default();
            modules.entry(address.module.clone()).or_default().push(address.key.clone());
        }
        Self(blocks)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The keys of a block's instances within one instance of its module.
    pub(super) fn keys(&self, block: &BlockAddress, module: &ModuleAddress) -> &[InstanceKey] {
        self.0.get(block).and_then(|it| it.get(module)).map_or(&[], Vec::as_slice)
    }

    /// The module instances in which a block has instances.
    pub(super) fn modules(&self, block: &BlockAddress) -> impl Iterator<Item = &ModuleAddress> {
        self.0.get(block).into_iter().flat_map(HashMap::keys)
    }
}
