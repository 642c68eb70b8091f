//! A small front end and an in-process provider, for testing the engine and rules.
//!
//! A [`World`] plans and applies stacks on a simulated clock. A stack has one resource on each line:
//!
//! ```text
//! role.worker name=worker arn~arn:role/worker
//! function.f role=${role.worker.arn} vpc.subnets=a vpc.subnets=b after=policy.p
//! ```
//!
//! | Word | Meaning |
//! |---|---|
//! | `a.b=text` | An input. `${ADDRESS.ATTRIBUTE}` reads an earlier line. A repeated one is a list |
//! | `a~text` | An attribute that the provider fills in on create, as it does `id` and `arn` |
//! | `after=ADDRESS`, `mentions=ADDRESS` | A `depends_on`, and a reference that carries no data |
//! | `provider=NAME`, `provider.a=text` | Another configuration of the provider, and its settings |
//! | `create_first` | Create before destroy |
//! | `announced` | An [imperative](World::is_paced) program reveals this only during the apply |
//! | `awaits=ADDRESS` | An imperative program reaches this line only once that is done, which the plan does not know |
//! | `in_callback` | Like `announced`, but only if one of its inputs is unknown in the plan |
//! | `deferred` | A data source that is read only during apply |
//! | `EVENT=ADDRESS` | On the line of an action: this event of that resource, such as `after_create`, triggers it |
//! | `takes=N`, `fails=VERB` | Seconds for each call; `create`, `update`, `delete` or `invoke` fails |
//! | `refuses=TEXT` | A write fails if its inputs hold this text |
//! | `leaves=yes` | A create that fails still leaves an object |

mod allocation;
mod cloud;
pub mod printed;
mod program;
mod stack;
mod world;

pub use allocation::Counting;
pub use cloud::{Call, RateLimit, Service, Traffic, Verb};
pub use world::{Outcome, World};
