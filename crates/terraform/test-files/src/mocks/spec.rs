//! The mocks and overrides of one run, with their values evaluated.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use trueup_config::{Constants, MockProvider, MockValues, Override, TestDialect};
use trueup_diagnostic::Diagnostics;
use trueup_model::{
    BlockAddress, InstanceAddress, InstanceKey, ProviderAddress, ResourceMode, Target,
};
use trueup_value::Str;

use crate::variables::FileScope;

pub(crate) struct MockSpec {
    pub dialect: TestDialect,
    /// The name of the run.
    pub run: Str,
    /// The mocked provider configurations, by their root module addresses without instance keys.
    pub mocks: HashMap<ProviderAddress, Mock>,
    /// The overrides of the run and the file.
    pub overrides: ResourceOverrides,
}

/// A `mock_provider` block.
pub(crate) struct Mock {
    pub(super) defaults: BTreeMap<(ResourceMode, Str), GivenValues>,
    overrides: ResourceOverrides,
}

/// The overrides of resources and data sources, in order of precedence for each block.
#[derive(Default)]
pub(crate) struct ResourceOverrides(HashMap<BlockAddress, Vec<(Target, GivenValues)>>);

/// The values that a test gives to the computed attributes of an object.
#[derive(Default)]
pub(super) struct GivenValues {
    pub values: Constants,
    pub during_plan: bool,
}

impl MockSpec {
    /// A mock also replaces a provider block with the same name in a child module.
    pub(crate) fn mock(&self, address: &ProviderAddress) -> Option<&Mock> {
        let default = ProviderAddress::default_for(address.source.clone());
        self.mocks.get(&ProviderAddress { alias: address.alias.clone(), ..default })
    }

    /// Whether a mock or an override keeps the real provider from seeing this instance.
    pub(crate) fn simulates(&self, provider: &ProviderAddress, instance: &InstanceAddress) -> bool {
        self.mock(provider).is_some() || self.override_of(provider, instance).is_some()
    }

    /// The override with the most instance keys applies. Among equals, the run's takes precedence
    /// over the file's, and that over the one in the `mock_provider`.
    pub(super) fn override_of(
        &self,
        provider: &ProviderAddress,
        instance: &InstanceAddress,
    ) -> Option<&GivenValues> {
        let block = instance.block();
        let sets = [&self.overrides].into_iter().chain(self.mock(provider).map(|it| &it.overrides));
        let candidates = sets.filter_map(|it| it.0.get(&block)).flatten();
        let covering = candidates.filter(|(Target { module, resource }, _)| {
            let covers_key = |key| key == &InstanceKey::None || key == &instance.key;
            module.covers(&instance.module) && resource.iter().all(|(_, key)| covers_key(key))
        });
        covering.min_by_key(|(target, _)| Reverse(key_count(target))).map(|(_, given)| given)
    }
}

impl Mock {
    pub(crate) fn evaluate(
        block: &MockProvider,
        scope: &FileScope,
        problems: &mut Diagnostics,
    ) -> Self {
        let defaults = block.defaults.iter();
        let defaults = defaults.map(|(key, it)| (key.clone(), evaluate(it, scope, problems)));
        let (defaults, overrides) =
            (defaults.collect(), block.overrides.iter().chain(&block.shared_overrides));
        Self { defaults, overrides: ResourceOverrides::evaluate(overrides, scope, problems) }
    }
}

impl ResourceOverrides {
    /// Leaves out the overrides of modules.
    pub(crate) fn evaluate<'a>(
        overrides: impl Iterator<Item = &'a Override>,
        scope: &FileScope,
        problems: &mut Diagnostics,
    ) -> Self {
        let mut all = Self::default();
        for (block, it) in overrides.filter_map(|it| Some((it.block()?, it))) {
            let given = evaluate(&it.values, scope, problems);
            all.0.entry(block).or_default().push((it.target.clone(), given));
        }
        all
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// The number of instance keys in an address.
pub(crate) fn key_count(Target { module, resource }: &Target) -> usize {
    let keys = module.0.iter().map(|step| &step.key).chain(resource.iter().map(|(_, key)| key));
    keys.filter(|key| **key != InstanceKey::None).count()
}

fn evaluate(written: &MockValues, scope: &FileScope, problems: &mut Diagnostics) -> GivenValues {
    // A provider's answer has no marks.
    let values =
        written.evaluate(|expr| Ok(expr.evaluate(&scope.only_functions())?.unmarked_deep()));
    let values = problems.keep(values).unwrap_or_default();
    GivenValues { values, during_plan: written.during_plan }
}
