//! Wildcards and regular expressions.

use std::cell::OnceCell;

use regex::{Captures, Regex};
use trueup_model::{Resource, ResourceMode};

/// Whether `text` matches `pattern`, in which `*` stands for any run of characters and `?` for one.
///
/// This is not a glob library's matcher, because `text` may itself be a pattern. The result then
/// says whether `pattern` covers everything that `text` does.
pub fn wildcard_matches(pattern: &str, text: &str) -> bool {
    let (pattern, text) = (pattern.as_bytes(), text.as_bytes());
    let (mut p, mut t, mut retry) = (0, 0, None);
    while t < text.len() {
        match pattern.get(p) {
            Some(b'*') => (retry, p) = (Some((p + 1, t + 1)), p + 1),
            // A `?` does not cover a `*` in the text.
            Some(&c) if c == text[t] || (c == b'?' && text[t] != b'*') => (p, t) = (p + 1, t + 1),
            _ => {
                let Some((after_star, next)) = retry else { return false };
                (p, t, retry) = (after_star, next, Some((after_star, next + 1)));
            }
        }
    }
    pattern[p..].iter().all(|c| *c == b'*')
}

/// A set of resource types of one mode, such as `acme_disk_*`, `data.acme_disk` or
/// `action.acme_snapshot`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct TypePattern {
    pub mode: ResourceMode,
    pub name: String,
}

impl TypePattern {
    /// Parses the type at the start of `text`, and also returns what follows the next dot.
    pub(crate) fn split(text: &str) -> Result<(Self, &str), String> {
        let (mode, rest) = match text.split_once('.') {
            Some(("data", rest)) => (ResourceMode::Data, rest),
            Some(("action", rest)) => (ResourceMode::Action, rest),
            _ => (ResourceMode::Managed, text),
        };
        let (name, rest) = rest.split_once('.').unwrap_or((rest, ""));
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_-*".contains(c);
        if name.is_empty() || !name.chars().all(is_allowed) {
            return Err(format!("{text:?} does not start with a resource type."));
        }
        Ok((Self { mode, name: name.into() }, rest))
    }

    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        match Self::split(text)? {
            (types, "") => Ok(types),
            _ => Err(format!("{text:?} must be a resource type, without an attribute.")),
        }
    }

    pub(crate) fn is_wildcard(&self) -> bool {
        self.name.contains('*')
    }

    pub(crate) fn matches(&self, resource: &Resource) -> bool {
        self.mode == resource.mode && wildcard_matches(&self.name, &resource.type_name)
    }
}

impl std::fmt::Display for TypePattern {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let prefix = match self.mode {
            ResourceMode::Data => "data.",
            ResourceMode::Action => "action.",
            ResourceMode::Managed | ResourceMode::Ephemeral => "",
        };
        write!(f, "{prefix}{}", self.name)
    }
}

/// A regular expression. It is compiled on first use, because most plans need few of them.
#[derive(Clone, Debug, serde::Deserialize)]
#[serde(transparent)]
pub(crate) struct Pattern {
    source: String,
    #[serde(skip)]
    compiled: OnceCell<Result<Regex, regex::Error>>,
}

impl Pattern {
    pub(crate) fn new(source: &str) -> Self {
        Self { source: source.into(), compiled: OnceCell::new() }
    }

    pub(crate) fn validate(&self) -> Result<(), String> {
        let Err(error) = self.regex() else { return Ok(()) };
        let error = error.to_string();
        let why = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Err(format!("{:?} is not a valid regular expression: {why}.", self.source))
    }

    pub(crate) fn is_match(&self, text: &str) -> bool {
        self.regex().as_ref().is_ok_and(|regex| regex.is_match(text))
    }

    pub(crate) fn captures<'t>(&self, text: &'t str) -> Option<Captures<'t>> {
        self.regex().as_ref().ok()?.captures(text)
    }

    fn regex(&self) -> &Result<Regex, regex::Error> {
        self.compiled.get_or_init(|| Regex::new(&with_ascii_classes(&self.source)))
    }
}

/// Rewrites `\d`, `\w`, `\s` and the word boundaries to match ASCII only, as they do in Terraform's
/// `regex` function. Every other escape, such as `\\`, stays as it is.
fn with_ascii_classes(source: &str) -> String {
    let (mut result, mut characters) = (String::new(), source.chars());
    while let Some(character) = characters.next() {
        if character != '\\' {
            result.push(character);
            continue;
        }
        match characters.next() {
            Some('d') => result += "[[:digit:]]",
            Some('D') => result += "[[:^digit:]]",
            Some('w') => result += "[[:word:]]",
            Some('W') => result += "[[:^word:]]",
            Some('s') => result += "[[:space:]]",
            Some('S') => result += "[[:^space:]]",
            Some(boundary @ ('b' | 'B' | '<' | '>')) => result += &format!(r"(?-u:\{boundary})"),
            other => result.extend([character].into_iter().chain(other)),
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use super::Pattern;

    #[test]
    fn a_pattern_matches_what_it_says() {
        for (source, matching, other) in [
            (r"^CORP\\deploy$", r"CORP\deploy", "CORP1eploy"),
            (r"^\\w\\s$", r"\w\s", r"\a\ "),
            (r"^\\\d$", r"\1", r"\d"),
            (r"^[\\d]+$", r"d\", "1"),
            (r"^[\w.-]+$", "a_1.b-c", "é"),
            (r"^[^\s\d]+$", "ab", "a1"),
            (r"^\D\W\S$", "a-b", "1-b"),
            (r"^[\D]$", "é", "1"),
            (r"\bprod\b", "a-prod-b", "product"),
            (r"\Bprod", "preprod", "a-prod"),
            (r"\<prod\>", "a prod", "aprod"),
            (r"^\p{Lu}$", "É", "é"),
        ] {
            let pattern = Pattern::new(source);
            assert_eq!(pattern.validate(), Ok(()));
            assert!(pattern.is_match(matching) && !pattern.is_match(other), "{source}");
        }
    }

    #[test]
    fn a_pattern_that_would_mean_something_else_is_refused() {
        for source in [r"a\", r"[\b]", r"\b{start}a"] {
            assert!(Pattern::new(source).validate().is_err(), "{source}");
        }
    }
}
