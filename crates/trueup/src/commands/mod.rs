//! The definition of each command: its flags, its call to the workflow, and its output.

mod apply;
mod check;
mod completion;
mod console;
mod drift;
mod fmt;
mod force_unlock;
mod graph;
mod import;
mod init;
mod man;
mod output;
mod plan;
mod providers;
mod refresh;
mod rules;
mod show;
mod state;
mod test;
mod validate;
mod version;
mod why;
mod workspace;

use crate::args::{Arguments, Flag, Takes};
use crate::command_line::Command;
use crate::context::{CommandContext, Exit, Outcome};

/// All commands, in the order in which the help lists them.
pub(crate) const ALL: &[&Command] = &[
    &init::INIT,
    &validate::COMMAND,
    &check::COMMAND,
    &plan::COMMAND,
    &apply::APPLY,
    &apply::DESTROY,
    &completion::COMMAND,
    &console::COMMAND,
    &drift::COMMAND,
    &fmt::COMMAND,
    &force_unlock::COMMAND,
    &init::GET,
    &graph::COMMAND,
    &import::COMMAND,
    &man::COMMAND,
    &output::COMMAND,
    &providers::LIST,
    &providers::platforms::LOCK,
    &providers::platforms::MIRROR,
    &providers::SCHEMA,
    &refresh::COMMAND,
    &rules::COMMAND,
    &show::COMMAND,
    &state::transfer::EXPORT,
    &state::transfer::IMPORT,
    &state::inspect::LIST,
    &state::edit::MOVE,
    &state::transfer::PULL,
    &state::transfer::PUSH,
    &state::edit::REPLACE_PROVIDER,
    &state::edit::REMOVE,
    &state::inspect::SHOW,
    &state::taint::TAINT,
    &test::COMMAND,
    &state::taint::UNTAINT,
    &version::COMMAND,
    &why::COMMAND,
    &workspace::DELETE,
    &workspace::LIST,
    &workspace::NEW,
    &workspace::SELECT,
    &workspace::SHOW,
];
