//! What the engine offers to a program while it is planned.

use async_trait::async_trait;
use trueup_value::{Origins, Path, Value};

use crate::state::Instance;
use crate::{
    Action, Barrier, BarrierEdges, BlockAddress, Desired, InstanceAddress, Mode, ProviderAddress,
    Readiness,
};

/// The engine's side of planning.
#[async_trait(?Send)]
pub trait Planner: PriorState {
    fn mode(&self) -> Mode;

    /// Whether this plan reads the objects in the state again.
    fn refreshes(&self) -> bool;

    /// Whether this is a normal plan that only refreshes the state for a destroy. Nothing is
    /// imported in it, and a failed condition is not an error.
    fn precedes_destroy(&self) -> bool;

    /// Adds a barrier to the graph, so that many instances can share one set of dependencies.
    fn barrier(&self, edges: BarrierEdges) -> Barrier;

    /// Plans one instance. Any number of calls may be in flight, because the engine limits how many
    /// of them call their providers at once.
    async fn announce(&self, desired: Desired, readiness: Readiness) -> Result<Planned, Halted>;

    /// The planned value of an announced instance, with each unknown part replaced by its last known
    /// value. The result has an origin only if some part of it is still unknown.
    fn last_value(&self, address: &InstanceAddress) -> Option<Value>;

    /// Leaves the block `subject` to a later round, because its `argument` (such as `for_each`)
    /// depends on unknown values of `awaited`. `needs` lists every block that it depends on.
    fn postpone(&self, subject: String, argument: &str, awaited: &Origins, needs: &[BlockAddress]);

    /// Passes on a `replace_triggered_by` of an instance that waits for a later round. That round
    /// will replace the instance if this one changes `source` at `path`. If the source waits too,
    /// pass it without a key, to stand for its whole block.
    fn trigger_later(&self, address: InstanceAddress, source: InstanceAddress, path: Path);
}

/// The state that a plan starts from, with the moves that the program has made so far.
pub trait PriorState {
    /// Every instance in the state, sorted.
    fn recorded(&self) -> Vec<InstanceAddress>;

    /// The provider of an instance in the state, and the blocks that its objects depend on.
    fn record(&self, address: &InstanceAddress) -> Option<(ProviderAddress, Vec<BlockAddress>)>;

    /// An instance in the state. If it has been announced, its current object is the refreshed one.
    fn instance(&self, address: &InstanceAddress) -> Option<Instance>;

    /// Whether the state holds a resource or a data source of this provider configuration.
    fn has_records_of(&self, provider: &ProviderAddress) -> bool;

    /// Moves an instance to a new address, which may have another resource type. Call it before the
    /// instance is announced. If the new address is taken, it does nothing and returns false.
    fn relocate(&self, from: &InstanceAddress, to: &InstanceAddress) -> bool;
}

#[derive(Clone, Debug)]
pub struct Planned {
    pub action: Action,
    /// The refreshed value, which is null if the object does not exist yet.
    pub prior: Value,
    /// The value that expressions see. It has sensitive marks, and the instance as its origin.
    pub value: Value,
    /// The instance waits for a later round. Its value is then only an estimate, and whatever reads
    /// it must wait too.
    pub is_postponed: bool,
}

/// An error that needs no further report: its diagnostic is recorded already, or the run was
/// interrupted. The caller only has to skip the work that needed the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Halted;
