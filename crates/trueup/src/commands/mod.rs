//! One file for each command, with its flags and its work.

mod apply;
mod console;
mod destroy;
mod drift;
mod fmt;
mod graph;
mod import;
mod init;
mod output;
mod plan;
mod providers;
mod providers_schema;
mod refresh;
mod rules;
mod show;
mod state_list;
mod state_pulumi;
mod validate;
mod version;
mod why;

use crate::args::Command;

/// In the order of the help.
pub(crate) const ALL: &[&Command] = &[
    &init::COMMAND,
    &validate::COMMAND,
    &plan::COMMAND,
    &apply::COMMAND,
    &destroy::COMMAND,
    &console::COMMAND,
    &drift::COMMAND,
    &fmt::COMMAND,
    &graph::COMMAND,
    &import::COMMAND,
    &output::COMMAND,
    &providers::COMMAND,
    &providers_schema::COMMAND,
    &refresh::COMMAND,
    &rules::COMMAND,
    &show::COMMAND,
    &state_pulumi::EXPORT,
    &state_pulumi::IMPORT,
    &state_list::COMMAND,
    &version::COMMAND,
    &why::COMMAND,
];

pub(crate) const ALIASES: &[(&str, &str)] = &[("preview", "plan"), ("state ls", "state list"), ("up", "apply")];

/// Commands of OpenTofu's that are refused by name.
pub(crate) const UNSUPPORTED: &[&str] = &[
    "env",
    "force-unlock",
    "get",
    "login",
    "logout",
    "metadata",
    "providers lock",
    "providers mirror",
    "state move",
    "state mv",
    "state pull",
    "state push",
    "state remove",
    "state replace-provider",
    "state rm",
    "state show",
    "taint",
    "test",
    "untaint",
    "workspace",
];
