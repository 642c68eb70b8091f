use std::fmt;

use super::{InstanceAddress, InstanceKey, ModuleAddress, Resource, ResourceMode};

/// A module, resource or instance as a user names it, such as in `-target`. If its last part has no
/// key, it covers all instances of that part.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub module: ModuleAddress,
    pub resource: Option<(Resource, InstanceKey)>,
}

impl Target {
    pub fn is_action(&self) -> bool {
        self.resource.as_ref().is_some_and(|(it, _)| it.mode == ResourceMode::Action)
    }

    pub fn contains(&self, instance: &InstanceAddress) -> bool {
        let covers = |ours: &InstanceKey, theirs| *ours == InstanceKey::None || ours == theirs;
        if let Some((resource, key)) = &self.resource {
            return self.module == instance.module
                && *resource == instance.resource
                && covers(key, &instance.key);
        }
        let Some((last, outer)) = self.module.0.split_last() else { return true };
        instance.module.0.starts_with(outer)
            && (instance.module.0.get(outer.len()))
                .is_some_and(|step| step.name == last.name && covers(&last.key, &step.key))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.resource.clone() {
            Some((resource, key)) => {
                InstanceAddress { module: self.module.clone(), resource, key }.fmt(f)
            }
            None => self.module.fmt(f),
        }
    }
}
