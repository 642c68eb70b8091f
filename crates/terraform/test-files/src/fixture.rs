//! Assembles the configuration, variables and providers of one test run.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use trueup_config::{Config, Constants, RootValues, TestDialect, TestFile, TestRun};
use trueup_diagnostic::Diagnostics;
use trueup_model::plan::{Change, Plan};
use trueup_model::state::State;
use trueup_model::{Action, ModuleAddress, ProviderSource, Providers};
use trueup_value::{Str, Value};

use crate::RunContext;
use crate::mocks::{Mock, MockSpec, TestProviders};
use crate::overrides::RunOverrides;
use crate::provider_blocks::RunProviders;
use crate::variables::{Variables, evaluate_for_opentofu, evaluate_for_terraform};

/// The providers whose objects exist only in the state, so that applying them changes nothing else.
const STATE_ONLY_PROVIDERS: [&str; 6] = ["terraform", "cloudinit", "null", "random", "time", "tls"];

/// Everything that one run needs to plan or apply, and later to destroy what it created.
pub struct Fixture {
    pub dialect: TestDialect,
    pub config: Arc<Config>,
    pub values: RootValues,
    /// The values that `var` has in the run's assertions.
    pub variables: BTreeMap<Str, Value>,
    pub providers: Rc<dyn Providers>,
    /// The overrides that name module instances by key. The others are part of `config`.
    pub overridden_modules: Vec<(ModuleAddress, Constants)>,
    spec: Rc<MockSpec>,
    provider_settings: Vec<Option<Value>>,
    /// Whether a mock or an override stands in for anything in this run.
    uses_mocks: bool,
}

impl Fixture {
    /// `state` is the state that the run starts from. Returns `None` after reporting an error.
    pub fn new(
        file: &TestFile,
        run: &TestRun,
        state: &State,
        context: &RunContext,
        problems: &mut Diagnostics,
    ) -> Option<Self> {
        problems.extend(file.run_errors.iter().chain(run.run_errors.iter()).cloned());
        if problems.has_errors() {
            return None;
        }
        let RunContext { suite, file_values, earlier, .. } = context;
        let (tree, dialect) = (suite.tree(run), file_values.dialect());
        let Variables { given, visible, scope } = match dialect {
            TestDialect::OpenTofu => evaluate_for_opentofu(file, run, suite, earlier, problems),
            TestDialect::Terraform => {
                evaluate_for_terraform(file, run, suite, file_values, problems)
            }
        };
        if problems.has_errors() {
            return None;
        }
        let overrides = RunOverrides::evaluate(file, run, suite, &scope, problems);
        let RunProviders { blocks, mocks, used, settings } =
            RunProviders::select((file, run), tree, state, (&scope, file_values), problems);
        let mocks = mocks.into_iter().map(|(at, it)| (at, Mock::evaluate(it, &scope, problems)));
        let mocks = mocks.collect();
        if problems.has_errors() {
            return None;
        }
        let config = problems.keep(tree.adapted(blocks, &overrides.modules, dialect))?.into();
        let has_overrides = !overrides.is_empty();
        let run = run.name.clone();
        let spec = Rc::new(MockSpec { dialect, run, mocks, overrides: overrides.resources });
        let (real, slot) = (suite.providers.clone(), context.slot);
        Some(Self {
            dialect,
            config,
            values: given,
            variables: visible,
            providers: Rc::new(TestProviders { real, spec: spec.clone(), slot }),
            overridden_modules: overrides.module_instances,
            provider_settings: settings,
            uses_mocks: has_overrides || used.iter().any(|it| spec.mock(it).is_some()),
            spec,
        })
    }

    /// Whether this and `other`, which are one run in two dialects, give the module the same
    /// variables.
    pub fn has_same_values(&self, other: &Self) -> bool {
        let values = |it: &Self| -> Vec<_> {
            let given = it.values.given.iter();
            given
                .map(|(name, it)| (name.clone(), it.value.clone(), it.value.sensitive_paths()))
                .collect()
        };
        values(self) == values(other)
    }

    /// Whether this and `other`, which are one run in two dialects, plan and apply the same things
    /// from the same state.
    pub fn does_same_work(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.provider_settings, &other.provider_settings);
        !self.uses_mocks
            && !other.uses_mocks
            && self.has_same_values(other)
            && ours.iter().all(Option::is_some)
            && ours == theirs
            && self.config.validation_errors == other.config.validation_errors
            && self.config.plan_errors == other.config.plan_errors
    }

    /// Whether applying the plan may change anything besides the state.
    pub fn has_side_effects(&self, plan: &Plan) -> bool {
        let has_effect = |change: &Change| {
            let (instance, source) = (&change.address.instance, &change.provider.source);
            let is_real = !self.spec.simulates(&change.provider, instance)
                && !STATE_ONLY_PROVIDERS.iter().any(|it| ProviderSource::implied(it) == *source);
            // An object without a block may have provisioners in a `removed` block.
            let block = self.config.resource(&instance.block());
            is_real || block.is_none_or(|it| !it.provisioners.is_empty())
        };
        if plan.invocations.iter().any(|it| self.spec.mock(&it.provider).is_none()) {
            return true;
        }
        let mut changes = plan.changes.iter().filter(|it| it.address.instance.is_managed());
        // What waits for a later round has not been planned, so it may do anything.
        !plan.waiting.is_empty() || changes.any(|it| it.action != Action::NoOp && has_effect(it))
    }
}
