//! The help of every command, as a man page.

use super::Command;
use super::help::{global_options, spelling};
use crate::args::flags;

pub(crate) fn page(commands: &[&Command]) -> String {
    let global: String = global_options().iter().map(|(term, help)| entry(term, help)).collect();
    let commands: String = commands.iter().copied().map(section).collect();
    include_str!("manual.1")
        .replace("@VERSION@", env!("CARGO_PKG_VERSION"))
        .replace("@OPTIONS@\n", &(global + &entry("-no-color", flags::NO_COLOR.help)))
        .replace("@COMMANDS@\n", &commands)
}

fn section(command: &Command) -> String {
    let title = format!("{} {}", command.name, command.operands.join(" "));
    let about = format!("{}\n\n{}", command.summary, command.details);
    let own = command.flags.iter().copied().flatten();
    let options: String = own.map(|flag| entry(&spelling(flag), flag.help)).collect();
    format!(".SS\n{}{}{options}", text(title.trim_end()), text(about.trim_end()))
}

fn entry(term: &str, meaning: &str) -> String {
    format!(".TP\n.B\n{}{}", text(term), text(meaning))
}

/// Escapes text for roff. `\&` keeps a line that starts with a dot or a quote from being a command.
fn text(plain: &str) -> String {
    let line = |line: &str| match line {
        "" => ".PP\n".into(),
        _ => format!("\\&{}\n", line.replace('\\', "\\e").replace('-', "\\-")),
    };
    plain.lines().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_never_a_request() {
        assert_eq!(text(".tf files\n\n-var a\\b"), "\\&.tf files\n.PP\n\\&\\-var a\\eb\n");
    }

    #[test]
    fn every_command_and_flag_is_on_the_page() {
        let page = page(crate::commands::ALL).replace("\\-", "-");
        for command in crate::commands::ALL {
            let section = page.split(".SS\n\\&").find(|it| it.starts_with(command.name)).unwrap();
            for flag in command.flags.iter().copied().flatten() {
                assert!(section.contains(&spelling(flag)), "{} -{}", command.name, flag.name);
            }
        }
    }
}
