//! The addresses that `-target` or `-exclude` name.

use trueup_model::{BlockAddress, InstanceAddress, InstanceKey, ModuleAddress, Target};

use crate::Options;

#[derive(Clone)]
pub(super) struct Flags {
    addresses: Vec<Target>,
    /// Whether the run covers everything but the addresses. The two flags cannot be combined.
    pub excludes: bool,
}

impl Flags {
    pub(super) fn of(options: &Options) -> Self {
        // The `import` command behaves like a target that names its one instance.
        if let Some((InstanceAddress { module, resource, key }, _)) = options.import.clone() {
            let target = Target { module, resource: Some((resource, key)) };
            return Self { addresses: vec![target], excludes: false };
        }
        // With `-invoke`, the run covers only what planning adds for that action.
        if let Some(action) = &options.invoke {
            return Self { addresses: vec![action.clone()], excludes: false };
        }
        let excludes = options.targets.is_empty();
        let addresses = if excludes { &options.excludes } else { &options.targets };
        Self { addresses: addresses.clone(), excludes }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.addresses.is_empty()
    }

    /// Whether the flags let the run cover an instance, leaving dependencies aside.
    pub(super) fn allow(&self, address: &InstanceAddress) -> bool {
        self.name(address) != self.excludes
    }

    pub(super) fn name(&self, address: &InstanceAddress) -> bool {
        self.addresses.iter().any(|it| it.contains(address))
    }

    /// Whether a flag names the block or a module around it, with or without instance keys.
    pub(super) fn name_part_of(&self, block: &BlockAddress) -> bool {
        self.addresses.iter().any(|it| includes(it, block))
    }

    /// Whether the flags name a part of the block, and allow none of its instances in `module`.
    pub(super) fn skip(&self, block: &BlockAddress, module: &ModuleAddress) -> bool {
        let instance = |key: &InstanceKey| InstanceAddress {
            module: module.clone(),
            resource: block.resource.clone(),
            key: key.clone(),
        };
        let named_keys = self.addresses.iter().filter_map(|it| Some(&it.resource.as_ref()?.1));
        let mut keys = named_keys.chain([&InstanceKey::None]);
        self.name_part_of(block) && !keys.any(|key| self.allow(&instance(key)))
    }

    /// Whether a flag names the block or a module around it, without any instance key.
    pub(super) fn name_all_of(&self, block: &BlockAddress) -> bool {
        self.addresses.iter().any(|it| !has_keys(it) && includes(it, block))
    }
}

fn has_keys(target: &Target) -> bool {
    let keys = target.module.0.iter().map(|step| &step.key);
    keys.chain(target.resource.as_ref().map(|it| &it.1)).any(|key| *key != InstanceKey::None)
}

fn includes(target: &Target, block: &BlockAddress) -> bool {
    let (steps, names) = (&target.module.0, &block.module.0);
    let ends_right = match &target.resource {
        Some((resource, _)) => *resource == block.resource && steps.len() == names.len(),
        None => steps.len() <= names.len(),
    };
    ends_right && steps.iter().zip(names.iter()).all(|(step, name)| step.name == *name)
}
