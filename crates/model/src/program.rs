//! How a front end and the engine work together.
//!
//! While planning, the front end leads: it announces each instance to a [`Planner`] and gets its
//! planned value. While applying, the engine leads: it runs the plan's graph, and asks the [`Run`]
//! for an instance's final inputs when its turn comes.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use trueup_diagnostic::{Diagnostics, Span};
use trueup_value::{Origins, Path, Str, Value};

use crate::provider::Json;
use crate::round::Readiness;
use crate::{
    Action, BlockAddress, CheckResult, InstanceAddress, Mode, ObjectAddress, Provider,
    ProviderAddress, Reason,
};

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

    /// What a provider's settings wait for, if they are not known and an apply would change that.
    async fn unknown_settings(&self, _address: &ProviderAddress) -> Option<Origins> {
        None
    }

    /// The blocks that the user has ordered before this one in so many words, which the state does
    /// not tell from other dependencies. `None` if the program cannot say.
    fn written_before(&self, _block: &BlockAddress) -> Option<Vec<BlockAddress>> {
        None
    }

    /// What becomes of a recorded instance that was not announced, or of any in `Mode::Destroy`.
    /// Asked after `plan`, with the dependencies that the state holds.
    fn removal(&self, address: &InstanceAddress, dependencies: &[BlockAddress]) -> Removal;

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
pub struct Desired {
    /// Of a managed resource or a data source.
    pub address: InstanceAddress,
    pub provider: ProviderAddress,
    pub inputs: Inputs,
    /// What the instance waits for, apart from its provider's settings.
    pub after: Option<Junction>,
    /// All blocks that it depends on, however indirectly, sorted by their text. Kept in the state.
    pub dependencies: Arc<[BlockAddress]>,
    pub lifecycle: Lifecycle,
    /// Replace it for this reason, even if it could stay.
    pub replace: Option<Reason>,
    /// Put off reading this data source for this reason. An unknown input does so anyway. With
    /// `ReadBecauseCheckNested` it is read now and again at apply.
    pub defer: Option<Reason>,
    /// Adopt this object, if the state has none at the address.
    pub import: Option<Import>,
}

#[derive(Clone, Debug)]
pub struct Inputs {
    /// Of the schema's type, with its marks and origins.
    pub config: Value,
    /// What the module tells the provider about itself.
    pub meta: Option<Value>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Lifecycle {
    /// Already spread to everything that such an instance depends on.
    pub create_before_destroy: bool,
    pub prevent_destroy: bool,
    pub ignored: Ignored,
    /// It is not ready until `Run::provision` has succeeded.
    pub provisioned: bool,
    /// It uses what it refers to in ways that its inputs do not show, so no edge into it is idle.
    pub keeps_all_edges: bool,
    /// It is a data source whose errors are only warnings.
    pub advisory: bool,
    /// A change to one of these attributes replaces it, even if it could be updated.
    pub replace_on: Arc<[Path]>,
    /// A replacement forgets the old object, and leaves it in the cloud.
    pub retains: bool,
    /// The program made up its name at random for this create, so nobody else can have used it.
    pub has_fresh_name: bool,
    /// What the program must know of the object once it no longer declares it. Kept in the state.
    pub memo: Option<Json>,
}

/// The attributes whose changes in the configuration are ignored.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ignored {
    #[default]
    Nothing,
    Paths(Arc<[Path]>),
    All,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Import {
    Id(String),
    Identity(Value),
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

/// The values of instances during an apply.
pub trait Results {
    /// `None` for an instance that the plan does not hold, or that it only removes. In
    /// `Mode::Destroy` every instance is `Done`, with the value that it had before.
    fn get(&self, address: &InstanceAddress) -> Option<Progress>;

    /// The value that the plan showed for an output, if all of it was known.
    fn promised(&self, _output: &str) -> Option<Value> {
        None
    }

    /// Whether the block with this address waits for a later round.
    fn is_waiting(&self, _subject: &str) -> bool {
        false
    }
}

#[derive(Clone, Debug)]
pub enum Progress {
    /// Its planned value, which a reader sees across a cut edge. Nothing made from it may be cached.
    Pending(Value),
    Done(Value),
    /// It failed, or something before it did.
    Failed,
}

/// A program during an apply. An error with no diagnostics means that its cause is reported already.
#[async_trait(?Send)]
pub trait Run {
    /// A provider configured with final values. Asked once for each address.
    async fn provider(&self, address: &ProviderAddress) -> Result<Rc<dyn Provider>, Diagnostics>;

    /// The final inputs of an instance that is about to be created, updated or read, once its
    /// preconditions hold. They may be asked for again if they came out unknown.
    async fn inputs(&self, address: &InstanceAddress) -> Result<Inputs, Diagnostics>;

    /// Finishes a new object whose lifecycle is `provisioned`. An error leaves it tainted.
    async fn provision(&self, address: &InstanceAddress, value: &Value) -> Diagnostics;

    /// Runs before a current, untainted object is deleted. An error keeps the object.
    async fn before_delete(&self, object: &ObjectAddress, prior: &Value) -> Diagnostics;

    /// An instance is `Done`, whether it changed or not. An error stops what depends on it.
    async fn done(&self, address: &InstanceAddress, action: Action, value: &Value) -> Diagnostics;

    /// An instance will get no value. A program that is waiting for it must stop waiting.
    fn failed(&self, address: &InstanceAddress);

    /// The next instance that the plan did not show, or `None` once there can be no more.
    async fn announcement(&self) -> Option<Announced>;

    /// In place of the planned `Lifecycle::memo`, once the instance's inputs are final.
    fn memo(&self, _address: &InstanceAddress) -> Option<Json> {
        None
    }

    /// Set for a program that runs beside the engine, and comes to each instance in its own time.
    fn pace(&self) -> Option<&dyn Pace> {
        None
    }

    /// Called last, also after failures.
    async fn finish(&self) -> Outcome;
}

/// How far a running program has got. The engine writes an instance only once the program has
/// reached it, and puts off every delete that it can until the program has ended cleanly.
#[async_trait(?Send)]
pub trait Pace {
    /// The next piece of news. `Cue::Ended` is the last.
    async fn cue(&self) -> Cue;

    /// Returns once the program has been quiet for so long that it must be waiting for the engine.
    async fn stalled(&self);

    /// How long to wait before writing an instance, in case a grant for it is about to be announced.
    fn grace(&self, address: &InstanceAddress) -> Duration;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cue {
    /// The program has the inputs of an instance of the plan, and waits for its value.
    Reached(InstanceAddress),
    Ended {
        cleanly: bool,
    },
}

/// An instance that a program reveals only while it is applied.
#[derive(Clone, Debug)]
pub struct Announced {
    /// Its `after` is ignored, since junctions belong to a plan.
    pub desired: Desired,
    /// Instances of the plan, or announced earlier, that must be done first.
    pub after: Vec<InstanceAddress>,
}
