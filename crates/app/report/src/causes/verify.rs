//! The report of `apply -verify`, which plans again after an apply to find changes that did not
//! settle. A change has settled if the new plan leaves its object alone.

use std::collections::{HashMap, HashSet};

use trueup_diagnostic::counted;
use trueup_model::cause::CauseKind;
use trueup_model::plan::Plan;
use trueup_model::{Action, InstanceAddress, ObjectAddress};

use super::why::{chain, link_text, upstream_of};
use crate::escape::one_line;
use crate::style::{Color, Style};

pub struct Verification<'a> {
    plan: &'a Plan,
    applied: usize,
    /// Changes whose cause will be present again after every apply.
    recurring: Vec<&'a ObjectAddress>,
    /// Changes to an attribute that a create failed to set. An update may still succeed.
    unset: Vec<&'a ObjectAddress>,
    /// Changes that follow from something that this apply changed, so another apply may settle
    /// them.
    unfinished: Vec<&'a ObjectAddress>,
    /// The number of changes to objects that the apply did not touch.
    others: usize,
}

impl<'a> Verification<'a> {
    /// `plan` is the new plan, and `applied` lists what the apply before it changed.
    pub fn new(plan: &'a Plan, applied: &HashMap<InstanceAddress, Action>) -> Self {
        // If two resources own one setting, the new plan changes the one that was not just applied,
        // so that one counts too.
        let is_concerned = |address: &&ObjectAddress| {
            let contested =
                plan.causes_of(address).iter().filter(|it| it.kind == CauseKind::Contested);
            let owners = contested.flat_map(|it| &it.upstream).map(|it| &it.address);
            let mut owners = owners.chain([&address.instance]);
            owners.any(|it| applied.contains_key(it))
        };
        let changed =
            plan.changes.iter().filter(|it| it.is_notable() && it.address.instance.is_managed());
        let (concerned, others): (Vec<_>, Vec<_>) =
            changed.map(|it| &it.address).partition(is_concerned);
        let is_first_update = |address: &ObjectAddress| {
            applied.get(&address.instance).is_some_and(|it| it.creates())
                && plan.change(address).is_some_and(|it| it.action == Action::Update)
        };
        let likely = recurring_changes(plan, |_, kind| kind.recurs());
        let sure = recurring_changes(plan, |address, kind| {
            kind.recurs() && !(kind == CauseKind::Unmet && is_first_update(address))
        });
        let (recurring, rest): (_, Vec<_>) =
            concerned.into_iter().partition(|it| sure.contains(it));
        let (unset, unfinished) = rest.into_iter().partition(|it| likely.contains(it));
        Self { plan, applied: applied.len(), recurring, unset, unfinished, others: others.len() }
    }

    pub fn has_settled(&self) -> bool {
        self.recurring.is_empty() && self.unset.is_empty() && self.unfinished.is_empty()
    }

    pub fn text(&self, color: Color) -> String {
        let mut out = match self.has_settled() {
            true => format!(
                "{} A new plan leaves the {} alone.\n",
                color.headline(Style::Green, "Verified."),
                counted(self.applied, "changed resource")
            ),
            false => format!(
                "{} A resource is settled when a new plan has no changes for it,\n\
                 and the plan made after this apply still has some.\n",
                color.headline(Style::Yellow, "Not settled.")
            ),
        };
        for (title, list) in [
            ("Will never settle:", &self.recurring),
            ("Will never settle, unless an update sets what the create did not:", &self.unset),
            ("May settle with another apply:", &self.unfinished),
        ] {
            out.extend((!list.is_empty()).then(|| format!("\n{}\n", color.bold(title))));
            out.extend(list.iter().map(|address| format!("  {}\n", one_line(address))));
        }
        let unsettled = self.recurring.iter().chain(&self.unset).chain(&self.unfinished);
        let chain = chain(self.plan, unsettled.copied());
        out.extend(chain.iter().map(|it| format!("\n{}", link_text(self.plan, it, color))));
        let has_drifted = |it: &ObjectAddress| {
            self.plan.causes_of(it).first().is_some_and(|it| it.kind == CauseKind::Drift)
        };
        if self.recurring.iter().any(|it| has_drifted(it)) {
            out += "\nDrift right after an apply means that something else writes the same thing,\n\
                    or that the provider reads back a different value than it wrote.\n";
        }
        if self.others > 0 {
            let others = counted(self.others, "resource");
            out += &format!("\nThe new plan also changes {others} that this apply left alone.\n");
        }
        out
    }
}

/// The changes that have a recurring cause, and all the changes that follow from them.
fn recurring_changes(
    plan: &Plan,
    recurs: impl Fn(&ObjectAddress, CauseKind) -> bool,
) -> HashSet<&ObjectAddress> {
    let mut followers = HashMap::<ObjectAddress, Vec<&ObjectAddress>>::new();
    for it in &plan.causes {
        upstream_of(plan, &it.address)
            .for_each(|source| followers.entry(source).or_default().push(&it.address));
    }
    // An object that drifted but has no planned change stays as it is, so its cause does not recur.
    let acts = |address| plan.change(address).is_some_and(|it| it.is_notable());
    let roots = plan.causes.iter().filter(|it| {
        acts(&it.address) && it.causes.iter().any(|cause| recurs(&it.address, cause.kind))
    });
    let (mut pending, mut found): (Vec<_>, _) =
        (roots.map(|it| &it.address).collect(), HashSet::new());
    while let Some(address) = pending.pop() {
        if found.insert(address) {
            pending.extend(followers.get(address).into_iter().flatten());
        }
    }
    found
}
