//! Rewrites a shared configuration or credentials file into the syntax that `aws-config` reads.
//!
//! The Go SDK, which OpenTofu uses, takes files that `aws-config` refuses or reads differently. It
//! allows indented settings, quoted values, `:` in place of `=` and any character in a profile's
//! name, and it skips the lines that it does not understand.

use aws_runtime::env_config::file::EnvConfigFileKind;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const SECTION_TYPES: [&str; 3] = ["profile", "sso-session", "services"];
const ESCAPED_IN_NAMES: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'_')
    .remove(b'-')
    .remove(b'/')
    .remove(b'.')
    .remove(b'@')
    .remove(b':')
    .remove(b'+');

/// What an indented line belongs to.
#[derive(Clone, Copy, PartialEq)]
enum Previous {
    NoSection,
    Header,
    Setting,
    /// A setting without a value, such as `s3 =`. The indented lines below it are its members.
    Group,
}

/// The name that a profile or a session has in the rewritten text.
pub(crate) fn escaped_name(name: &str) -> String {
    utf8_percent_encode(name, ESCAPED_IN_NAMES).to_string()
}

pub(crate) fn normalized(text: &str, kind: EnvConfigFileKind) -> String {
    let (mut output, mut previous) = (String::new(), Previous::NoSection);
    for raw in text.lines() {
        let (line, is_indented) = (raw.trim(), raw.starts_with([' ', '\t']));
        if line.is_empty() || line.starts_with(['#', ';']) {
            continue;
        }
        if let Some(name) = section_name(line, kind) {
            output += &format!("[{name}]\n");
            previous = Previous::Header;
            continue;
        }
        match (previous, setting(line)) {
            (Previous::NoSection, _) => {}
            (Previous::Group, Some((name, value))) if is_indented => {
                output += &format!("  {name} = {value}\n");
            }
            (_, Some((name, value))) => {
                output += &format!("{name} = {value}\n");
                previous = if value.is_empty() { Previous::Group } else { Previous::Setting };
            }
            (Previous::Setting, None) if is_indented => output += &format!("  {line}\n"),
            (_, None) => {}
        }
    }
    output
}

fn section_name(line: &str, kind: EnvConfigFileKind) -> Option<String> {
    let header = line.split(['#', ';']).next()?.trim_end();
    let name = header.strip_prefix('[')?.strip_suffix(']')?.trim();
    Some(match (kind, name.split_once([' ', '\t'])) {
        (EnvConfigFileKind::Config, Some((word, rest))) if SECTION_TYPES.contains(&word) => {
            format!("{word} {}", escaped_name(rest.trim_start()))
        }
        _ => escaped_name(name),
    })
}

fn setting(line: &str) -> Option<(&str, &str)> {
    let comments = [" #", " ;", "\t#", "\t;"].into_iter().filter_map(|it| line.find(it));
    let (name, value) = line[..comments.min().unwrap_or(line.len())].split_once(['=', ':'])?;
    let (name, value) = (name.trim(), value.trim());
    let unquoted = |quote| value.strip_prefix(quote)?.strip_suffix(quote);
    let value = unquoted('"').or_else(|| unquoted('\'')).unwrap_or(value);
    (!name.is_empty() && !name.starts_with('[')).then_some((name, value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loose_syntax_is_rewritten_and_groups_are_kept() {
        let loose = "stray = 1\n [ profile  a b ] ; note\n\tregion: 'x' # note\n  role_arn=a:b\n\
                     nonsense\n= 2\ns3 =\n  endpoint_url = y\ncommand = \"a b\" c\n  d\n";
        let strict = "[profile a%20b]\nregion = x\nrole_arn = a:b\ns3 = \n  endpoint_url = y\n\
                      command = \"a b\" c\n  d\n";
        assert_eq!(normalized(loose, EnvConfigFileKind::Config), strict);
        assert_eq!(normalized("[a b]\r\n", EnvConfigFileKind::Credentials), "[a%20b]\n");
    }
}
