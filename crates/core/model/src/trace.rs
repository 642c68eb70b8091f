use crate::{Barrier, BarrierEdges, InstanceAddress};

/// What waited for what. It borrows all that it names, so it costs nothing if nobody listens.
#[derive(Clone, Copy, Debug)]
pub enum Trace<'a> {
    Barrier(Barrier, &'a BarrierEdges),
    /// The instance's turn to be planned has come.
    Planning {
        instance: &'a InstanceAddress,
        after: &'a [Option<Barrier>],
    },
    /// An instance that the plan did not show has become the next node of the graph.
    Admitted {
        instance: &'a InstanceAddress,
        after: &'a [usize],
    },
    /// The turn of this node of the graph has come. A barrier ends at once, without a word.
    Started(usize),
    Ended(usize),
    /// Whatever starts from now on has waited for the end of the program.
    ProgramEnded,
}
