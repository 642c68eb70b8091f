//! The kinds of file that only Terraform's `query` and `stacks` commands read.

use std::path::Path;

use trueup_diagnostic::Diagnostic;

/// Each ending, with the feature that it belongs to and that feature's release.
const KINDS: [(&str, &str, &str); 7] = [
    (".tfquery.hcl", "queries", "Terraform 1.14"),
    (".tfquery.json", "queries", "Terraform 1.14"),
    (".tfcomponent.hcl", "stacks", "Terraform 1.13"),
    (".tfcomponent.json", "stacks", "Terraform 1.13"),
    (".tfdeploy.hcl", "stacks", "Terraform 1.13"),
    (".tfdeploy.json", "stacks", "Terraform 1.13"),
    (".tfstack.hcl", "stacks", "Terraform 1.13"),
];

/// The error for a folder that has no configuration, if it has such a file instead.
pub(super) fn refusal(dir: &Path) -> Option<Diagnostic> {
    let mut names = crate::system::visible_names(dir).ok()?;
    names.sort();
    names.iter().find_map(|name| {
        let name = Path::new(name).display().to_string();
        let (_, feature, release) = KINDS.iter().find(|it| name.ends_with(it.0))?;
        Some(Diagnostic::unsupported_from(format!("{name} or other files for {feature}"), release))
    })
}
