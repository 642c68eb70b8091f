//! What hangs on an object is lost when that is replaced under the same name, and no order helps.

use std::collections::{HashMap, HashSet};

use trueup_diagnostic::Diagnostic;
use trueup_model::Action;
use trueup_model::rules::{Advice, RuleSubject};

use crate::pack::Body;
use crate::survey::{Id, Survey, View};

pub(super) fn warn(survey: &Survey<'_>, advice: &mut Advice) {
    for rule in survey.library.active() {
        let Body::LostOnReplace { kind, owners, parts } = &rule.body else { continue };
        let going = survey.select(owners, kind, View::Prior, |it| it.action.deletes());
        if going.is_empty() {
            continue;
        }
        let coming = survey.select(owners, kind, View::Planned, |it| it.action.creates());
        let coming: HashSet<Id> = coming.iter().map(|it| it.object).collect();
        let renewed = going.iter().filter(|it| coming.contains(&it.object));
        let renewed: HashMap<Id, usize> = renewed.map(|it| (it.object, it.subject)).collect();
        let is_left = |it: &RuleSubject<'_>| it.action == Action::NoOp;
        for part in survey.select(parts, kind, View::Planned, is_left) {
            let Some(&owner) = renewed.get(&part.object) else { continue };
            let [owner, address] = [owner, part.subject].map(|at| survey.subjects[at].address);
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
