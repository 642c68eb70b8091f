mod diagnostics;
mod findings;
mod order;
mod plans;
mod progress;
mod recorded;
mod states;
mod support;
