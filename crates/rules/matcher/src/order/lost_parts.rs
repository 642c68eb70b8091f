//! Warns of unchanged resources that the cloud deletes along with a replaced object.
//!
//! If the new object has the same name, nothing in their arguments changes, so the plan does not
//! create them again. No order can prevent that.

use std::collections::{HashMap, HashSet};

use trueup_diagnostic::Diagnostic;
use trueup_model::Action;
use trueup_model::rules::Advice;

use crate::attribute::View;
use crate::index::{ObjectId, ResourceIndex};
use crate::rule::{RuleBody, RuleSet};

pub(super) fn warn(rules: &RuleSet, index: &ResourceIndex<'_>, advice: &mut Advice) {
    for rule in rules.active() {
        let RuleBody::LostOnReplace { kind, owners, parts } = &rule.body else { continue };
        let deleted = index.select(owners, kind, View::Prior, |it| it.action.deletes());
        if deleted.is_empty() {
            continue;
        }
        let created = index.select(owners, kind, View::Planned, |it| it.action.creates());
        let created: HashSet<ObjectId> = created.iter().map(|it| it.object).collect();
        let replaced = deleted.iter().filter(|it| created.contains(&it.object));
        let replaced: HashMap<_, _> = replaced.map(|it| (it.object, it.subject)).collect();
        for part in index.select(parts, kind, View::Planned, |it| it.action == Action::NoOp) {
            let Some(&owner) = replaced.get(&part.object) else { continue };
            let [owner, address] = [owner, part.subject].map(|at| index.subjects[at].address);
            let detail = format!(
                "{owner} is replaced under the same name, and {address} will be lost with it although it shows no change. {} (rule {})",
                rule.reason, rule.id
            );
            let hint = format!("Add -replace='{address}', or give it replace_triggered_by.");
            let warning = Diagnostic::warning("Replacement loses attached settings", detail);
            advice.warnings.push((part.subject, warning.hint(hint)));
        }
    }
}
