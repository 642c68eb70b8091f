//! How a front end and the engine work together.
//!
//! While planning, the front end leads: it announces each instance to a [`Planner`] and gets its
//! planned value. While applying, the engine leads: it runs the plan's graph, and asks the [`Run`]
//! for an instance's final inputs when its turn comes.

mod desired;
mod run;

use std::collections::BTreeMap;
use std::rc::Rc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use trueup_diagnostic::{Diagnostics, Span};
use trueup_value::{Origins, Path, Str, Value};

use crate::round::Readiness;
use crate::{
    Action, BlockAddress, CheckResult, InstanceAddress, Mode, Provider, ProviderAddress, Reason,
    UnknownSettings,
};
pub use desired::{Desired, Ignored, Import, Inputs, Lifecycle};
pub use run::{Announced, Cue, Pace, Progress, Results, Run};

/// A description of what should exist.
#[async_trait(?Send)]
pub trait Program {
    /// Announces every desired instance, each once all that it refers to has been planned.
    async fn plan(&self, planner: &dyn Planner) -> Outcome;

    /// A configured provider, with planned values in its settings. The engine asks during `plan`
    /// for the provider of an announced instance, and after it for those of the others. It asks
    /// once for each address. The junction is what the settings wait for.
    async fn provider(
        &self,
        address: &ProviderAddress,
    ) -> Result<(Rc<dyn Provider>, Option<Junction>), Diagnostics>;

    /// The planned settings of a provider that was asked for, with their origins, for rules.
    fn settings(&self, _address: &ProviderAddress) -> Option<Value> {
        None
    }

    /// `None` unless a provider's settings are unknown and an apply would change that. Asked once
    /// for each address, before `provider`, which then gives it the values that are assumed here.
    async fn unknown_settings(
        &self,
        _address: &ProviderAddress,
        _planner: &dyn Planner,
    ) -> Option<UnknownSettings> {
        None
    }

    /// Whether an instance that waits for a later round must not be destroyed.
    fn is_protected(&self, _address: &InstanceAddress) -> bool {
        false
    }

    /// The blocks that the user has ordered before this one in so many words, which the state does
    /// not tell from other dependencies. `None` if the program cannot say.
    fn written_before(&self, _block: &BlockAddress) -> Option<Vec<BlockAddress>> {
        None
    }

    /// What becomes of a recorded instance that was not announced, or of any in `Mode::Destroy`.
    /// Asked after `plan`, with the dependencies that the state holds.
    fn removal(&self, address: &InstanceAddress, dependencies: &[BlockAddress]) -> Removal;

    /// The name of the setting that keeps an instance from being destroyed, for messages.
    fn protection(&self, _address: &InstanceAddress) -> &'static str {
        "prevent_destroy"
    }

    /// Called last in a plan, also after failures, once no provider will be asked anything more.
    async fn end_plan(&self) -> Diagnostics {
        Diagnostics::new()
    }

    /// Where an instance, or the attribute of it at `path`, is written.
    fn locate(&self, address: &InstanceAddress, path: &Path) -> Option<Span>;

    /// Where the value at `path` comes from, which may be further back than `locate` looks. The
    /// path may go on inside a string that encodes a structure.
    fn trace(
        &self,
        address: &InstanceAddress,
        path: &Path,
    ) -> (Option<Span>, Option<crate::Location>) {
        (self.locate(address, path), None)
    }

    /// What the value at `path` is made from. Asked only for changes, and once for each block.
    fn provenance(&self, _address: &InstanceAddress, _path: &Path) -> crate::cause::Provenance {
        Default::default()
    }

    /// What can trigger the replacement of a managed instance, or put off a data source's read.
    fn links(&self, _address: &InstanceAddress) -> Vec<crate::cause::Link> {
        Vec::new()
    }

    /// Whether an apply writes the files that its inputs name, so that they are not there before.
    fn writes_own_files(&self) -> bool {
        false
    }

    /// Begins an apply. It does not rely on `plan` having run in this process.
    fn start(&self, mode: Mode, results: Rc<dyn Results>) -> Rc<dyn Run>;
}

/// The engine's side of planning.
#[async_trait(?Send)]
pub trait Planner {
    fn mode(&self) -> Mode;

    /// Every instance in the state, in order, with moves so far taken into account.
    fn recorded(&self) -> Vec<InstanceAddress>;

    /// The provider of a recorded instance, and the blocks that its objects depend on.
    fn record(&self, address: &InstanceAddress) -> Option<(ProviderAddress, Vec<BlockAddress>)>;

    /// Whether the state holds an object or a data source of this provider configuration.
    fn has_records_of(&self, provider: &ProviderAddress) -> bool;

    /// The planned value of an announced instance, with each unknown part as it was last known.
    /// It has an origin only if some part is still unknown.
    fn last_value(&self, address: &InstanceAddress) -> Option<Value>;

    /// Says that a recorded instance which waits is to be replaced, if this round changes `source`
    /// at `path`. A source that waits too is given with no key to stand for its whole block.
    fn trigger_later(&self, address: InstanceAddress, source: InstanceAddress, path: Path);

    /// Gives a recorded instance a new address, before anything is announced. The type may
    /// change. Returns false, and does nothing, if the new address is taken.
    fn relocate(&self, from: &InstanceAddress, to: &InstanceAddress) -> bool;

    /// Whether the state holds something else for this root output.
    fn changes_output(&self, name: &Str, output: &Output) -> bool;

    /// Names a set of things to wait for, so that many instances can share it.
    fn junction(&self, waits: Waits) -> Junction;

    /// Plans one instance. Any number may be in flight; the engine limits the provider calls.
    async fn announce(&self, desired: Desired) -> Result<Planned, Halted>;

    /// As `announce`, for a program that can be planned again. The flag is set if the instance
    /// waits for a later round. Its value is then only a forecast, and its readers must wait too.
    async fn offer(
        &self,
        desired: Desired,
        readiness: Readiness,
    ) -> Result<(Planned, bool), Halted>;

    /// Says that a block waits because its `argument` is unknown. `needs` are all the blocks that
    /// it depends on.
    fn postpone(&self, subject: String, argument: &str, awaited: &Origins, needs: &[BlockAddress]);
}

/// The instance has no value. The engine reports why, so the front end only skips its readers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Halted;

/// A barrier in the graph, standing for a block, a named value or the references of either.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Junction(pub u32);

#[derive(Clone, Debug, Default)]
pub struct Waits {
    /// Instances that were announced.
    pub instances: Vec<InstanceAddress>,
    /// What is referred to. The engine may cut such an edge where it is idle.
    pub referenced: Vec<Junction>,
    /// What the user ordered in so many words. Nothing behind these is ever cut.
    pub written: Vec<Junction>,
}

#[derive(Clone, Debug)]
pub struct Planned {
    pub action: Action,
    /// Null if there is no object yet.
    pub prior: Value,
    /// What expressions see: with sensitive marks, and with the instance as its origin.
    pub value: Value,
}

#[derive(Clone, Debug)]
pub struct Removal {
    pub fate: Fate,
    /// From the block, if it is still in the program. Otherwise the state's values hold.
    pub provider: Option<ProviderAddress>,
    pub create_before_destroy: Option<bool>,
    pub meta: Option<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Delete(Option<Reason>),
    /// It would be deleted, but `prevent_destroy` forbids that.
    Protected,
    Forget(Option<Reason>),
    /// Its block waits for a later round.
    Later,
    /// It is outside what this run was asked to touch.
    Untouched,
}

/// What a program has to say when it has run to its end.
#[derive(Debug, Default)]
pub struct Outcome {
    /// The root's outputs, with the marks of their parts. One that is recorded but neither here nor
    /// in `untouched_outputs` is removed.
    pub outputs: BTreeMap<Str, Output>,
    /// Outputs that were not evaluated, after a failure or outside the targets.
    pub untouched_outputs: Vec<Str>,
    /// The run covers only a part of the program, so it removes no output at all.
    pub is_partial: bool,
    pub checks: Vec<CheckResult>,
    /// The attributes that expressions refer to. Drift elsewhere did not shape the plan.
    pub relevant: Vec<(InstanceAddress, Path)>,
    /// The ephemeral instances that an apply may open.
    pub ephemeral: Vec<(InstanceAddress, ProviderAddress)>,
    pub diagnostics: Diagnostics,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Output {
    pub value: Value,
    pub sensitive: bool,
}

impl Output {
    /// The state's parser stops at 128 levels, and a type takes two for each of its own.
    const DEEPEST: usize = 60;

    /// Why a state file could not hold this value, if it could not.
    pub fn obstacle(value: &Value) -> Option<String> {
        fn depth(ty: &trueup_value::Type) -> usize {
            ty.parts().map(|part| depth(part) + 1).max().unwrap_or(0)
        }
        fn is_finite(value: &Value) -> bool {
            value.as_number().is_none_or(|it| !it.is_infinite()) && value.children().all(is_finite)
        }
        if depth(&value.ty()) > Self::DEEPEST {
            return Some(format!("it is nested more than {} deep", Self::DEEPEST));
        }
        (!is_finite(value)).then(|| "JSON has no infinity".into())
    }
}
