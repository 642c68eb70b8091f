//! The binary, run as users run it, with real providers and beside the real OpenTofu.

mod abridged_dependencies;
mod actions;
mod arguments;
mod audit;
mod background_jobs;
mod bad_input;
mod causes;
mod checks;
mod deep_values;
mod drift;
mod first_steps;
mod fmt;
mod generation;
mod hangs;
mod init;
mod inspect;
mod interrupts;
mod language;
mod layering;
mod locking;
mod ordering;
mod provider_faults;
mod recovery;
// These tests run OpenTofu against a registry with a private certificate. On macOS, Go programs
// ignore `SSL_CERT_FILE` and trust only the keychain.
#[cfg(target_os = "linux")]
mod registry;
mod rounds;
mod sandbox;
mod saved_plans;
mod secrets;
mod server;
mod special_files;
mod state_commands;
mod stored;
mod stream;
mod terminal;
mod test_command;
mod test_dialects;
mod test_junit;
mod test_terraform;
mod timings;
mod twins;
mod unsupported;
mod variables;
mod workflow;
mod workspaces;
