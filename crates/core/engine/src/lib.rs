//! Plans the changes that a program asks for, and applies them.
//!
//! [`plan`] compares the instances that a `Program` announces with the state, and returns a plan as
//! plain data. It is given nothing with which it could change the state. [`apply`] runs the plan's
//! graph, and changes the state only through a `Journal`. A [`Session`] holds what both need.
//!
//! The engine knows no configuration language, wire protocol or cloud, and runs on one thread.
//!
//! | Module | Job |
//! |---|---|
//! | `planning` | Collects a decision for every object, and assembles the plan |
//! | `instance` | Makes the provider calls for one object, and checks the answers |
//! | `ordering` | Builds the plan's graph from references, the state and the rules' advice |
//! | `causes` | Explains why each change is in the plan |
//! | `applying` | Schedules the graph's steps, carries them out and journals them |

mod applying;
mod causes;
mod checking;
mod compare;
mod instance;
mod ordering;
mod outputs;
mod pending_replacement;
mod phase;
mod plan_entry;
mod planning;
mod recreation;
mod refresh_limit;
mod session;
mod slots;
mod subjects;
mod unmet;
mod unsupported;

pub use applying::{Applied, Leftovers, apply};
pub use planning::{PlanOptions, plan, plan_next_round};
pub use session::{Interrupt, Session};
