//! One file for each command, with its flags and its work.

mod apply;
mod check;
mod completion;
mod console;
mod destroy;
mod diff;
mod drift;
mod fmt;
mod force_unlock;
mod get;
mod graph;
mod import;
mod init;
mod init_from_module;
mod man;
mod output;
mod plan;
mod providers;
mod providers_platforms;
mod providers_schema;
mod refresh;
mod rules;
mod show;
mod state_copy;
mod state_edit;
mod state_list;
mod state_pulumi;
mod state_show;
mod taint;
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
    &providers_platforms::LOCK,
    &providers_platforms::MIRROR,
    &providers_schema::COMMAND,
    &refresh::COMMAND,
    &rules::COMMAND,
    &show::COMMAND,
    &state_pulumi::EXPORT,
    &state_pulumi::IMPORT,
    &state_list::COMMAND,
    &state_edit::MOVE,
    &state_copy::PULL,
    &state_copy::PUSH,
    &state_edit::REPLACE_PROVIDER,
    &state_edit::REMOVE,
    &state_show::COMMAND,
    &taint::TAINT,
    &test::COMMAND,
    &taint::UNTAINT,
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
