use crate::{Barrier, BarrierEdges, InstanceAddress};

/// A record of what waited for what, from which `-timings` finds the critical path. It borrows all
/// its data, so it costs nothing if no observer uses it.
#[derive(Clone, Copy, Debug)]
pub enum Trace<'a> {
    Barrier(Barrier, &'a BarrierEdges),
    /// Planning of the instance starts. It has waited for these barriers.
    Planning {
        instance: &'a InstanceAddress,
        after: &'a [Option<Barrier>],
    },
    /// An instance that was announced during the apply has been added as the next node of the
    /// graph.
    Admitted {
        instance: &'a InstanceAddress,
        after: &'a [usize],
    },
    /// This node of the graph starts. A barrier ends at once, and gets no `Ended`.
    Started(usize),
    Ended(usize),
    /// The program has ended. Whatever starts after this has waited for that.
    ProgramEnded,
}
