//! Version constraints on the language and on modules, which differ slightly from those on
//! providers.

use trueup_diagnostic::Diagnostic;
use trueup_model::Constraints;

/// Parses a constraint on the language or a module. Unlike for a provider, a version may start with
/// `v` or have a fourth component of 0, and `~> 5` has no upper bound.
pub(crate) fn lenient(text: &str) -> Result<Constraints, Diagnostic> {
    let conditions = text.split(',').map(|condition| {
        let version =
            condition.trim_start_matches(|c: char| c.is_whitespace() || "<>=!~".contains(c));
        let operator = condition[..condition.len() - version.len()].trim();
        let operator = if operator == "~>" && !version.contains('.') { ">=" } else { operator };
        let version = version.strip_prefix('v').unwrap_or(version).trim_end();
        let shorter = version.strip_suffix(".0").filter(|it| it.split('.').count() == 3);
        format!("{operator} {}", shorter.unwrap_or(version))
    });
    strict(&conditions.collect::<Vec<_>>().join(",")).map_err(|_| invalid(text))
}

pub(crate) fn strict(text: &str) -> Result<Constraints, Diagnostic> {
    text.parse().ok().filter(|it: &Constraints| !it.is_empty()).ok_or_else(|| invalid(text))
}

fn invalid(text: &str) -> Diagnostic {
    let detail = format!("{text:?} is not a version constraint.");
    Diagnostic::error("Invalid version constraint", detail)
        .hint("Write it like \">= 1.2.0, < 2.0.0\" or \"~> 1.2\".")
}
