//! The commands and flags that came after OpenTofu 1.11 and Terraform 1.11, and that trueup lacks.
//! The error for one names the release that has it.

use trueup_diagnostic::Diagnostic;

const OPENTOFU_1_12: &str = "OpenTofu 1.12";

const COMMANDS: &[(&str, &str)] = &[
    ("query", "Terraform 1.14"),
    ("rpcapi", "Terraform 1.13"),
    ("stacks", "Terraform 1.13"),
    ("state identities", "Terraform 1.12"),
];

/// Each flag with the commands that have it, and its release.
const FLAGS: &[(&str, &[&str], &str)] = &[
    ("json", &["state show", "workspace list"], "Terraform 1.16"),
    ("json", GAINED_JSON, OPENTOFU_1_12),
    ("json-into", GAINED_JSON, OPENTOFU_1_12),
    ("json-into", HAD_JSON, OPENTOFU_1_12),
    ("query", &["validate"], "Terraform 1.14"),
    ("scope", &["console"], "Terraform 1.16"),
];

const HAD_JSON: &[&str] =
    &["apply", "destroy", "init", "output", "plan", "refresh", "show", "test", "validate"];

const GAINED_JSON: &[&str] = &[
    "console",
    "force-unlock",
    "get",
    "import",
    "providers lock",
    "providers mirror",
    "state list",
    "state mv",
    "state push",
    "state replace-provider",
    "state rm",
    "state show",
    "taint",
    "untaint",
    "workspace delete",
    "workspace list",
    "workspace new",
    "workspace select",
];

pub(super) fn command(name: &str) -> Option<Diagnostic> {
    let (_, release) = COMMANDS.iter().find(|it| it.0 == name)?;
    Some(Diagnostic::unsupported_from(format!("the command {name:?}"), release))
}

pub(super) fn flag(command: &str, name: &str) -> Option<Diagnostic> {
    let (.., release) = FLAGS.iter().find(|it| it.0 == name && it.1.contains(&command))?;
    Some(Diagnostic::unsupported_from(format!("-{name} on `{command}`"), release))
}

#[cfg(test)]
mod tests {
    use crate::commands::ALL;

    #[test]
    fn nothing_that_is_refused_is_implemented() {
        for (name, _) in super::COMMANDS {
            assert!(ALL.iter().all(|it| it.name != *name), "{name}");
        }
        for command in ALL {
            for flag in command.flags() {
                let is_refused = super::flag(command.name, flag.name).is_some()
                    || command.unsupported.contains(&flag.name);
                assert!(!is_refused, "-{} on {}", flag.name, command.name);
            }
        }
    }
}
