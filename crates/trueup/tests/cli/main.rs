//! The binary, run as users run it, with real providers and beside the real OpenTofu.

mod arguments;
mod bad_input;
mod causes;
mod checks;
mod fmt;
mod hangs;
mod init;
mod inspect;
mod interrupts;
mod layering;
mod locking;
mod ordering;
mod provider_faults;
mod rounds;
mod recovery;
mod sandbox;
mod saved_plans;
mod secrets;
mod server;
mod terminal;
mod variables;
mod workflow;
