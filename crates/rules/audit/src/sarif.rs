//! Writes an audit as SARIF 2.1.0, the format that code scanning services read.

use std::collections::BTreeSet;
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};
use trueup_matcher::Rulebook;

use crate::finding::path_from;
use crate::{Audit, Finding};

const SCHEMA: &str = "https://json.schemastore.org/sarif-2.1.0.json";
const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

impl Audit {
    /// `base` is the path to the root module from the folder that the report's paths are relative
    /// to.
    pub fn sarif(&self, rules: &Rulebook, base: &Path) -> String {
        let used: BTreeSet<_> = self.findings.iter().map(|it| &it.rule).collect();
        let listed = rules.list(&Default::default()).into_iter().filter(|it| used.contains(&it.id));
        let described =
            listed.map(|it| json!({ "id": it.id, "shortDescription": message(&it.reason) }));
        let notifications = self.warnings.iter().map(|it| {
            json!({ "level": "warning", "message": message(&format!("{}: {}", it.summary, it.detail)) })
        });
        let driver = json!({
            "name": "trueup",
            "semanticVersion": env!("CARGO_PKG_VERSION"),
            "rules": Value::from_iter(described),
        });
        let run = json!({
            "tool": { "driver": driver },
            "invocations": [{
                "executionSuccessful": true,
                "toolExecutionNotifications": Value::from_iter(notifications),
            }],
            "columnKind": "unicodeCodePoints",
            "results": Value::from_iter(self.findings.iter().map(|it| result(it, base))),
        });
        format!("{:#}", json!({ "$schema": SCHEMA, "version": "2.1.0", "runs": [run] }))
    }
}

fn result(finding: &Finding, base: &Path) -> Value {
    let addresses = [&finding.address].into_iter().chain(&finding.related);
    let names = addresses.clone().map(|it| json!({ "fullyQualifiedName": it, "kind": "resource" }));
    let mut location = json!({ "logicalLocations": Value::from_iter(names) });
    if let Some(at) = &finding.location {
        location["physicalLocation"] = json!({
            "artifactLocation": { "uri": uri(&path_from(base, &at.file)) },
            "region": { "startLine": at.line, "startColumn": at.column },
        });
    }
    json!({
        "ruleId": finding.rule,
        "level": finding.severity.name(),
        "message": message(&format!("{} {} Fix: {}", finding.headline(), finding.message, finding.fix)),
        "locations": [location],
        // The addresses tell apart findings that have the same rule and line.
        "partialFingerprints": { "addresses/v1": Vec::from_iter(addresses.map(String::as_str)).join(" ") },
        "suppressions": Value::from_iter(finding.is_suppressed.then(|| json!({ "kind": "inSource" }))),
        "properties": { "kind": finding.kind.name(), "remedy": finding.fix_kind.name() },
    })
}

/// Escapes a message, since SARIF reads brackets as a link and braces as a placeholder.
fn message(text: &str) -> Value {
    let text = text.replace('{', "{{").replace('}', "}}");
    let text =
        if text.contains("](") { text.replace('[', "\\[").replace(']', "\\]") } else { text };
    json!({ "text": text })
}

fn uri(path: &Path) -> String {
    let scheme = if path.is_absolute() { "file://" } else { "" };
    format!("{scheme}{}", percent_encode(path.as_os_str().as_encoded_bytes(), ESCAPED))
}
