//! Writes an audit as text.

use std::collections::BTreeMap;
use std::fmt::Write;

use trueup_diagnostic::counted;

use crate::{Audit, Finding, FindingKind, FixKind, Severity};

/// Nearly every block of some types gets the same note about drift, so only this many are named.
const MOST_NAMED: usize = 8;

impl Audit {
    /// Writes the findings that are `shown`, grouped by block and rule. Notes come first and errors
    /// last, so that what matters most stays on the screen.
    pub fn text(&self, shown: impl Fn(&Finding) -> bool) -> String {
        let mut findings: Vec<&Finding> = self.unsuppressed().filter(|it| shown(it)).collect();
        let (mut out, mut drift) = (String::new(), BTreeMap::<_, Vec<&Finding>>::new());
        for finding in findings.extract_if(.., |it| it.kind == FindingKind::Drift) {
            drift.entry((&finding.rule, &finding.fix)).or_default().push(finding);
        }
        drift.values().for_each(|alike| write_drift(&mut out, alike));
        findings.sort_by_key(|it| it.severity);
        let are_alike = |a: &&Finding, b: &&Finding| {
            a.kind == FindingKind::Order
                && (&a.address, &a.rule, a.severity) == (&b.address, &b.rule, b.severity)
        };
        findings.chunk_by(are_alike).for_each(|alike| write_block(&mut out, alike));
        out
    }

    /// Says how many findings there are of each severity, and how many of them `-fix` can fix.
    pub fn summary(&self) -> String {
        let levels = [Severity::Error, Severity::Warning, Severity::Note].into_iter();
        let counts = levels.map(|severity| {
            (self.unsuppressed().filter(|it| it.severity == severity).count(), severity)
        });
        let counts =
            counts.filter(|it| it.0 > 0).map(|(count, severity)| counted(count, severity.name()));
        let mut summary = match Vec::from_iter(counts).join(", ") {
            none if none.is_empty() => "No findings.".into(),
            counts => format!("Found {counts}."),
        };
        let suppressed = self.findings.len() - self.unsuppressed().count();
        let with = |fix_kind| self.unsuppressed().filter(|it| it.fix_kind == fix_kind).count();
        for (count, words) in [
            (suppressed, "Comments silence"),
            (with(FixKind::Automatic), "`trueup check -fix` fixes"),
            (with(FixKind::Cycle), "A cycle stands in the way of"),
        ] {
            summary.extend((count > 0).then(|| format!(" {words} {count}.")));
        }
        summary
    }
}

fn write_drift(out: &mut String, alike: &[&Finding]) {
    let Finding { rule, message, fix, .. } = alike[0];
    _ = writeln!(out, "note: Drift that a plan does not show [{rule}]\n  {message}");
    for finding in alike.iter().take(MOST_NAMED) {
        _ = writeln!(out, "  - {}{}", place(finding), finding.address);
    }
    if alike.len() > MOST_NAMED {
        _ = writeln!(out, "  - and {} more, which -json lists", alike.len() - MOST_NAMED);
    }
    _ = writeln!(out, "  Fix: {fix}\n");
}

fn write_block(out: &mut String, alike: &[&Finding]) {
    let first = alike[0];
    let Finding { rule, address, message, fix, .. } = first;
    _ = write!(out, "{}{}: ", place(first), first.severity.name());
    if first.kind != FindingKind::Order {
        let headline = first.headline();
        let headline = headline.trim_end_matches('.');
        _ = writeln!(out, "{headline} [{rule}]\n  {message}\n  Fix: {fix}\n");
        return;
    }
    _ = writeln!(out, "Missing order for {address} [{rule}]\n  {message}");
    if first.is_dormant {
        out.push_str("  With these settings, one of the two blocks has no instance or does not use the other.\n");
    }
    for Finding { related, fix, .. } in alike {
        _ = writeln!(out, "  - It does not wait for {}.\n    Fix: {fix}", related.join(", "));
    }
    out.push('\n');
}

fn place(finding: &Finding) -> String {
    finding.location.as_ref().map(|at| format!("{}:{}: ", at.file, at.line)).unwrap_or_default()
}
