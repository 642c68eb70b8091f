//! The principals of a policy whose `aws_iam_policy_document` is not rendered until the apply.

use trueup_model::rules::Subject;
use trueup_value::Value;

use super::{Survey, View, read, text};
use crate::pack::AttributePath;

impl Survey<'_> {
    pub(super) fn unrendered_principals(
        &self,
        holder: &Subject<'_>,
        path: &AttributePath,
    ) -> Vec<String> {
        let mut pending = read::texts(holder, View::Planned, path);
        let (mut seen, mut found) = (Vec::new(), Vec::new());
        while let Some(document) = pending.pop() {
            for &at in text::origins(&document).iter().filter_map(|it| self.by_origin.get(it)) {
                let source = &self.subjects[at];
                if *source.address.resource.type_name != *"aws_iam_policy_document"
                    || seen.contains(&at)
                {
                    continue;
                }
                seen.push(at);
                for merged in ["source_policy_documents", "override_policy_documents"] {
                    pending.extend(read::texts(source, View::Planned, &own(&[merged])));
                }
                found.extend(allowed(source));
            }
        }
        found
    }
}

fn allowed(document: &Subject<'_>) -> Vec<String> {
    let statements = document.config.get("statement");
    let is_denial = |it: &Value| it.get("effect").is_some_and(|it| it.as_str() == Some("Deny"));
    let lone = statements.iter().filter(|it| it.as_entries().is_some());
    let statements = statements.iter().flat_map(Value::children).chain(lone);
    let statements = statements.filter(|it| !is_denial(it));
    let principals = own(&["principals", "identifiers"]);
    let texts = statements.flat_map(|it| {
        read::texts(&Subject { planned: it, config: it, ..*document }, View::Planned, &principals)
    });
    texts.collect()
}

fn own(names: &[&str]) -> AttributePath {
    AttributePath::Own(names.iter().map(|it| (*it).into()).collect())
}
