//! Plans the changes that a program asks for, and applies them.
//!
//! [`plan`] compares what a `Program` announces with the state, and gets no handle that could change
//! the state. [`apply`] runs the plan's graph, and changes the state only through a `Journal`. The
//! engine knows no language, wire protocol or cloud, and runs on one thread.

mod applying;
mod causes;
mod checking;
mod instance;
mod ordering;
mod pacing;
mod planning;
mod replace_mark;
mod restoring;
mod session;
mod slots;
mod subjects;

pub use applying::{Applied, Leftovers, apply};
pub use planning::{PlanOptions, plan, plan_next_round};
pub use session::{Interrupt, Session};
