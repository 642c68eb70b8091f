//! Writes an audit as JSON.

use serde_json::{Value, json};
use trueup_diagnostic::Sources;

use crate::finding::locate;
use crate::{Audit, Finding, Patch};

const FORMAT_VERSION: &str = "1.0";

impl Audit {
    /// `written` holds the files that `-fix` changed before this audit was made.
    pub fn json(&self, written: &[Patch], sources: &Sources) -> String {
        let suppressed = self.findings.iter().filter(|it| it.is_suppressed);
        let warnings = self.warnings.iter().map(|it| {
            let location = it.span.and_then(|span| locate(sources, span));
            json!({ "summary": it.summary, "detail": it.detail, "location": location })
        });
        let document = json!({
            "format_version": FORMAT_VERSION,
            "findings": Value::from_iter(self.unsuppressed().map(finding)),
            "silenced": Value::from_iter(suppressed.map(finding)),
            "fixed_files": Value::from_iter(written.iter().map(|it| &*it.file)),
            "warnings": Value::from_iter(warnings),
        });
        format!("{document:#}")
    }
}

fn finding(it: &Finding) -> Value {
    json!({
        "rule": it.rule,
        "kind": it.kind.name(),
        "severity": it.severity.name(),
        "address": it.address,
        "related": it.related,
        "location": it.location,
        "message": it.message,
        "fix": it.fix,
        "remedy": it.fix_kind.name(),
        "dormant": it.is_dormant,
    })
}
