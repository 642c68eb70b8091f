//! One file for each command, with its flags and its work.

mod apply;
mod check;
mod completion;
mod console;
mod destroy;
mod drift;
mod fmt;
mod force_unlock;
mod get;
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

use crate::args::Command;

/// In the order of the help.
pub(crate) const ALL: &[&Command] = &[
    &init::COMMAND,
    &validate::COMMAND,
    &check::COMMAND,
    &plan::COMMAND,
    &apply::COMMAND,
    &destroy::COMMAND,
    &completion::COMMAND,
    &console::COMMAND,
    &drift::COMMAND,
    &fmt::COMMAND,
    &force_unlock::COMMAND,
    &get::COMMAND,
    &graph::COMMAND,
    &import::COMMAND,
    &man::COMMAND,
    &output::COMMAND,
    &providers::COMMAND,
    &providers::platforms::LOCK,
    &providers::platforms::MIRROR,
    &providers::schema::COMMAND,
    &refresh::COMMAND,
    &rules::COMMAND,
    &show::COMMAND,
    &state::pulumi::EXPORT,
    &state::pulumi::IMPORT,
    &state::list::COMMAND,
    &state::edit::MOVE,
    &state::copy::PULL,
    &state::copy::PUSH,
    &state::edit::REPLACE_PROVIDER,
    &state::edit::REMOVE,
    &state::show::COMMAND,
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

pub(crate) const ALIASES: &[(&str, &str)] = &[
    ("preview", "plan"),
    ("state ls", "state list"),
    ("state move", "state mv"),
    ("state remove", "state rm"),
    ("up", "apply"),
];

/// Commands of OpenTofu's that are refused by name.
pub(crate) const UNSUPPORTED: &[&str] = &["env", "login", "logout", "metadata"];
