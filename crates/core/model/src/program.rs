//! How a front end and the engine work together.
//!
//! While planning, the front end leads: its [`Program`] announces each instance to the engine's
//! [`Planner`] and gets the planned value back. While applying, the engine leads: it runs the plan's
//! graph, and asks the [`ProgramRun`] for an instance's final inputs just before it needs them.

mod draft;
mod outcome;
mod planner;
mod run;

use std::rc::Rc;

use async_trait::async_trait;
use trueup_diagnostic::{Diagnostic, Diagnostics, Span};
use trueup_value::{Path, Str, Value};

use crate::cause::{Link, Provenance};
use crate::invocation::{Caller, DesiredInvocation};
use crate::plan::Change;
use crate::{
    Barrier, BlockAddress, InstanceAddress, Location, Mode, Provider, ProviderAddress, Reason,
    UnknownSettings,
};
pub use draft::{ApplyScope, Draft};
pub use outcome::ProgramOutcome;
pub use planner::{Halted, Planned, Planner, PriorState};
pub use run::{ApplyResults, InstanceStatus, ProgramRun};

/// A description of what should exist, such as a Terraform configuration or a Pulumi program.
#[async_trait(?Send)]
pub trait Program: SourceLookup {
    /// Announces every desired instance to `planner`, each after the instances that it refers to.
    async fn plan(&self, planner: &dyn Planner) -> ProgramOutcome;

    /// Returns a provider that is configured with planned values, and the barrier that its settings
    /// depend on. The engine asks once for each address: during `plan` if an announced instance
    /// uses the provider, and afterwards if only an object that is being removed does.
    async fn provider(
        &self,
        address: &ProviderAddress,
    ) -> Result<(Rc<dyn Provider>, Option<Barrier>), Diagnostics>;

    /// The planned settings of a provider that the engine has asked for, with their origins. Rules
    /// use them to tell accounts and regions apart.
    fn settings(&self, address: &ProviderAddress) -> Option<Value>;

    /// Returns `None` unless some of a provider's settings will be known only during the apply.
    /// The engine asks once for each address, before it calls `provider`, which must then configure
    /// the provider with the values that are assumed here.
    async fn unknown_settings(
        &self,
        _address: &ProviderAddress,
        _planner: &dyn Planner,
    ) -> Option<UnknownSettings> {
        None
    }

    /// The blocks that this block's `depends_on` names, or `None` if the program cannot say. The
    /// state does not distinguish them from dependencies that come from references.
    fn written_before(&self, _block: &BlockAddress) -> Option<Vec<BlockAddress>> {
        None
    }

    /// Says what to do with an instance that is in the state and was not announced, or with any
    /// instance in `Mode::Destroy`. The engine asks after `plan`, and passes the dependencies that
    /// the state holds.
    fn removal(&self, address: &InstanceAddress, dependencies: &[BlockAddress]) -> Removal;

    /// Like `removal`, for the deposed objects of an instance. If the instance was announced, only
    /// `RemovalAction::Untouched` has any effect.
    fn removal_of_deposed(&self, of: &InstanceAddress, dependencies: &[BlockAddress]) -> Removal {
        self.removal(of, dependencies)
    }

    /// Whether `removal` can be asked even if the plan has failed. It must then leave untouched each
    /// instance that the program might have announced.
    fn knows_removals_after_failure(&self) -> bool {
        false
    }

    /// The barrier that an instance waits for before it is forgotten.
    fn forgotten_after(&self, _address: &InstanceAddress) -> Option<Barrier> {
        None
    }

    /// The attributes that these changing instances and root outputs read, directly or not.
    fn relevant_to(&self, _: &[&InstanceAddress], _: &[&Str]) -> Vec<(InstanceAddress, Path)> {
        Vec::new()
    }

    /// Once all changes of a normal plan are known, lets the program revise the `dependencies` and
    /// `create_before_destroy` that the state will hold for the objects which they write.
    fn revise_records(&self, _changes: &mut [&mut Change]) {}

    /// Chooses the steps that the apply of a partial run makes. `None` stands for all of them.
    fn apply_scope(&self, _draft: &Draft<'_>) -> Option<ApplyScope> {
        None
    }

    /// Names a feature that `ProgramRun::provision` would need for this planned object, and that
    /// trueup lacks. The engine asks after `plan`.
    fn unsupported_on_create(&self, _: &InstanceAddress, _planned: &Value) -> Option<String> {
        None
    }

    /// The same for `ProgramRun::before_delete`, and an object that the plan deletes.
    fn unsupported_on_delete(&self, _: &InstanceAddress, _prior: &Value) -> Option<String> {
        None
    }

    /// The actions to invoke: those that the changes of `callers` trigger, or those that the user
    /// asked for. The engine asks once it has planned every object. `end_plan` returns any errors.
    async fn invocations(
        &self,
        _callers: &[Caller],
        _planner: &dyn Planner,
    ) -> Vec<DesiredInvocation> {
        Vec::new()
    }

    /// The engine calls this at the end of every plan, failed or not, once it has finished with
    /// the providers.
    async fn end_plan(&self) -> Diagnostics {
        Diagnostics::new()
    }

    /// Whether the program runs again during the apply; see [`crate::imperative`]. Such a program
    /// may itself write the files that its inputs name, so they need not exist when the apply starts.
    fn is_imperative(&self) -> bool {
        false
    }

    /// Begins an apply. The plan may have been saved by another process, so this cannot rely on
    /// `plan` having run.
    fn start(&self, mode: Mode, results: Rc<ApplyResults>) -> Rc<dyn ProgramRun>;
}

/// Questions about a program's source text. The answers are used only for diagnostics and for
/// explaining changes, and never affect what is planned.
pub trait SourceLookup {
    /// Where an instance, or its attribute at `path`, is written.
    fn locate(&self, address: &InstanceAddress, path: &Path) -> Option<Span>;

    /// Where the value at `path` is first written, following variables and locals back from the
    /// attribute. The path may continue into a string that holds JSON or YAML.
    fn trace(&self, address: &InstanceAddress, path: &Path) -> (Option<Span>, Option<Location>) {
        (self.locate(address, path), None)
    }

    /// What the value at `path` is computed from. The engine asks only about attributes that
    /// change, and once for each block.
    fn provenance(&self, _address: &InstanceAddress, _path: &Path) -> Provenance {
        Provenance::default()
    }

    /// The dependencies that can trigger a resource's replacement, or defer a data source's read.
    fn links(&self, _address: &InstanceAddress) -> Vec<Link> {
        Vec::new()
    }

    /// The name of the setting that protects an instance from being destroyed.
    fn protection(&self, _address: &InstanceAddress) -> &'static str {
        "prevent_destroy"
    }

    /// The error to report if an instance is protected only because the value of that setting could
    /// not be determined.
    fn undecided_protection(&self, _address: &InstanceAddress) -> Option<Diagnostic> {
        None
    }
}

/// What a program wants done with an instance that it no longer declares.
#[derive(Clone, Debug)]
pub struct Removal {
    /// A delete becomes a forget if there is a [`Removal::reason_to_keep`] the object.
    pub action: RemovalAction,
    /// This and the other fields come from the resource's block, if the program still has it.
    /// Where one is `None`, the value in the state applies.
    pub provider: Option<ProviderAddress>,
    pub create_before_destroy: Option<bool>,
    pub skip_destroy: Option<bool>,
    pub meta: Option<Value>,
}

impl Removal {
    /// If `destroy = false` keeps an object from being deleted, returns where that is set.
    /// `is_marked` is the object's `skip_destroy` in the state.
    pub fn reason_to_keep(&self, is_marked: bool) -> Option<Reason> {
        match self.skip_destroy {
            Some(is_set) => is_set.then_some(Reason::ForgotBecauseLifecycleDestroyInConfig),
            None => is_marked.then_some(Reason::ForgotBecauseLifecycleDestroyInState),
        }
    }

    /// Whether such an object is to be deleted, as opposed to forgotten or left alone.
    pub fn deletes(&self, is_marked: bool) -> bool {
        matches!(self.action, RemovalAction::Delete(_)) && self.reason_to_keep(is_marked).is_none()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RemovalAction {
    Delete(Option<Reason>),
    /// The instance would be deleted, but `prevent_destroy` forbids that.
    Protected,
    Forget(Option<Reason>),
    /// The instance's block waits for a later round, so it is not known yet whether it stays.
    Later {
        prevent_destroy: bool,
    },
    /// The instance is left alone, because `-target` or `-exclude` leaves it out of this run.
    Untouched,
}
