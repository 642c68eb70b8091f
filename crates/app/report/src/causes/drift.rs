//! The report of `trueup drift`: where real objects differ from the configuration. It names
//! attributes, and never shows their values.

use trueup_diagnostic::counted;
use trueup_model::cause::CauseKind;
use trueup_model::plan::{Change, Drift, Finding, FindingKind, Plan};
use trueup_model::{Action, ObjectAddress, ProviderAddress};
use trueup_provider_contract::fulfils;
use trueup_value::Path;

use super::FORMAT_VERSION;
use crate::escape::one_line;
use crate::findings::{finding_json, finding_text, unobserved_json};
use crate::json::{self, JsonObject, array, object, path, string};
use crate::style::{Color, Style};

/// How many addresses the text lists for each kind of drift that cannot be detected.
const MOST_NAMED: usize = 3;

const LIMITS: [&str; 3] = [
    "Objects that are not in the state.",
    "Values that a provider does not read back, such as passwords.",
    "Changes that a refresh has already saved in the state. They count as pending changes.",
];
const WITHOUT_RULES: &str = "Edited content and outside additions, which only rules find.";

pub struct DriftReport<'a> {
    plan: &'a Plan,
    /// Drift that the next apply would undo.
    drifted: Vec<Drifted<'a>>,
    findings: Vec<&'a Finding>,
    /// Drift that does not conflict with the configuration, because the attributes are computed,
    /// unset or ignored.
    accepted: Vec<Drifted<'a>>,
    /// The number of planned changes that have a cause other than drift.
    pending: usize,
}

struct Drifted<'a> {
    address: &'a ObjectAddress,
    /// The attributes that changed. It is empty if the object was deleted.
    paths: Vec<Path>,
}

impl<'a> DriftReport<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let is_outside = |it: &&Finding| it.kind != FindingKind::PackageChanged;
        let findings: Vec<_> = plan.findings.iter().filter(is_outside).collect();
        let (mut drifted, mut accepted) = (Vec::new(), Vec::new());
        for drift in &plan.drift {
            match undone(plan, &drift.address) {
                Some(undone) => drifted.push(undone),
                None if findings
                    .binary_search_by(|it| it.address.cmp(&drift.address.instance))
                    .is_ok() => {}
                None => accepted.extend(observed(drift)),
            }
        }
        let has_other_cause = |it: &&Change| {
            let mut kinds = plan.causes_of(&it.address).iter().map(|it| it.kind);
            kinds.any(|it| {
                !matches!(it, CauseKind::Drift | CauseKind::Repair | CauseKind::Contested)
            })
        };
        let changes =
            plan.changes.iter().filter(|it| it.is_notable() && it.address.instance.is_managed());
        Self { plan, drifted, findings, accepted, pending: changes.filter(has_other_cause).count() }
    }

    pub fn has_drift(&self) -> bool {
        !self.drifted.is_empty() || !self.findings.is_empty()
    }

    pub fn text(&self, color: Color) -> String {
        let mut out = match self.has_drift() {
            true => color.headline(Style::Yellow, "Drift found."),
            false => color.headline(Style::Green, "No drift found."),
        } + "\n";
        let section = |title: &str, lines: Vec<String>| match lines.is_empty() {
            true => String::new(),
            false => lines.iter().fold(format!("\n{}\n", color.bold(title)), |out, it| {
                out + "  - " + &one_line(it) + "\n"
            }),
        };
        out += &section(
            "Changed outside of trueup. The next apply will undo this:",
            self.drifted.iter().map(Drifted::line).collect(),
        );
        if !self.findings.is_empty() {
            let title = "Found by rules, which see changes that providers do not report:";
            out += &format!("\n{}\n", color.bold(title));
            out.extend(self.findings.iter().map(|it| finding_text(it, color)));
        }
        out += &section(
            "Changed, but not in conflict with the configuration:",
            self.accepted.iter().map(Drifted::line).collect(),
        );
        if self.pending > 0 {
            let pending = counted(self.pending, "pending change");
            out += &format!("\n\"trueup plan\" shows {pending} with other causes.\n");
        }
        out + &section("Not observed:", self.unobserved())
    }

    pub fn json(&self) -> String {
        let waiting = self.plan.waiting.iter();
        let waiting = waiting.map(|it| string(&it.subject));
        let members = object()
            .text("format_version", FORMAT_VERSION)
            .raw("has_drift", self.has_drift())
            .raw("drifted", array(self.drifted.iter().map(Drifted::json)))
            .raw("findings", array(self.findings.iter().map(|it| finding_json(it))))
            .raw("accepted", array(self.accepted.iter().map(Drifted::json)))
            .raw("pending_changes", self.pending)
            .raw("unobserved", array(self.plan.unobserved.iter().map(unobserved_json)))
            .raw("not_examined", array(waiting.chain(self.unread_providers().map(string))))
            .raw("limits", array(self.limits().map(string)));
        json::document(members)
    }

    fn limits(&self) -> impl Iterator<Item = &'static str> {
        LIMITS.into_iter().chain(self.plan.without_rules.then_some(WITHOUT_RULES))
    }

    fn unread_providers(&self) -> impl Iterator<Item = &ProviderAddress> {
        self.plan.assumptions.iter().filter(|it| !it.was_read).map(|it| &it.provider)
    }

    fn unobserved(&self) -> Vec<String> {
        let by_rule = self.plan.unobserved.iter().map(|it| {
            let mut named: Vec<String> =
                it.addresses.iter().take(MOST_NAMED).map(ToString::to_string).collect();
            let more = it.addresses.len() - named.len();
            named.extend((more > 0).then(|| format!("{more} more")));
            format!("{} ({})", it.reason, named.join(", "))
        });
        let waiting = self
            .plan
            .waiting
            .iter()
            .map(|it| format!("{}, which cannot be planned yet: {}.", it.subject, it.reason));
        let unread = (self.unread_providers())
            .map(|it| format!("The objects of {it}, whose settings are not known yet."));
        by_rule.chain(waiting).chain(unread).chain(self.limits().map(String::from)).collect()
    }
}

fn undone<'a>(plan: &Plan, address: &'a ObjectAddress) -> Option<Drifted<'a>> {
    plan.change(address).filter(|it| it.action.writes())?;
    let causes = plan.causes_of(address).iter().filter(|it| it.kind == CauseKind::Drift);
    let mut paths: Vec<Path> = causes.map(|it| it.path.clone()).collect();
    let has_drifted = !paths.is_empty();
    paths.retain(|path| !path.0.is_empty());
    has_drifted.then_some(Drifted { address, paths })
}

/// The attributes that the refresh changed. Returns `None` if it only replaced nulls with empty
/// values.
fn observed(drift: &Drift) -> Option<Drifted<'_>> {
    let changed = drift
        .after
        .steps()
        .filter(|(step, now)| !drift.before.step(step).is_some_and(|it| fulfils(now, &it)));
    let paths: Vec<Path> = changed.map(|(step, _)| Path(vec![step])).collect();
    (drift.action == Action::Delete || !paths.is_empty())
        .then_some(Drifted { address: &drift.address, paths })
}

impl Drifted<'_> {
    fn line(&self) -> String {
        let paths: Vec<String> = self.paths.iter().map(Path::to_string).collect();
        let what = if paths.is_empty() { "deleted".into() } else { paths.join(", ") };
        format!("{}: {what}", self.address)
    }

    fn json(&self) -> JsonObject {
        object()
            .text("address", self.address)
            .raw("deleted", self.paths.is_empty())
            .raw("paths", array(self.paths.iter().map(path)))
    }
}
