//! What a plan made straight after an apply says of the objects that the apply changed.

use std::collections::{HashMap, HashSet};

use trueup_diagnostic::counted;
use trueup_model::cause::CauseKind;
use trueup_model::plan::Plan;
use trueup_model::{Action, InstanceAddress, ObjectAddress};

use super::why::{chain, followed, link_text};
use crate::escape::one_line;
use crate::style::{Color, Ink};

pub struct Verification<'a> {
    plan: &'a Plan,
    applied: usize,
    /// Their cause will be there again after every apply.
    endless: Vec<&'a ObjectAddress>,
    /// A create left something unset, and an update has not been tried yet.
    doubtful: Vec<&'a ObjectAddress>,
    /// The apply itself changed something that they read.
    unfinished: Vec<&'a ObjectAddress>,
    /// How many changes are to objects that the apply left alone.
    others: usize,
}

impl<'a> Verification<'a> {
    /// `plan` was made after the apply that wrote `applied`.
    pub fn new(plan: &'a Plan, applied: &HashMap<InstanceAddress, Action>) -> Self {
        // Of two owners of a setting, it is the one that was not applied that changes now.
        let is_concerned = |address: &&ObjectAddress| {
            let rivals =
                plan.causes_of(address).iter().filter(|it| it.kind == CauseKind::Contested);
            let mut owners =
                rivals.flat_map(|it| &it.upstream).map(|it| &it.address).chain([&address.instance]);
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
        let likely = recurring(plan, |_, kind| kind.recurs());
        let sure = recurring(plan, |address, kind| {
            kind.recurs() && !(kind == CauseKind::Unmet && is_first_update(address))
        });
        let (endless, rest): (_, Vec<_>) = concerned.into_iter().partition(|it| sure.contains(it));
        let (doubtful, unfinished) = rest.into_iter().partition(|it| likely.contains(it));
        Self { plan, applied: applied.len(), endless, doubtful, unfinished, others: others.len() }
    }

    pub fn has_settled(&self) -> bool {
        self.endless.is_empty() && self.doubtful.is_empty() && self.unfinished.is_empty()
    }

    pub fn text(&self, color: Color) -> String {
        let mut out = match self.has_settled() {
            true => format!(
                "{} A new plan leaves the {} alone.\n",
                color.headline(Ink::Green, "Verified."),
                counted(self.applied, "changed resource")
            ),
            false => format!(
                "{} A new plan has changes again.\n",
                color.headline(Ink::Yellow, "Not settled.")
            ),
        };
        for (title, list) in [
            ("Will never settle:", &self.endless),
            ("Will never settle, unless an update sets what the create did not:", &self.doubtful),
            ("May settle with another apply:", &self.unfinished),
        ] {
            out.extend((!list.is_empty()).then(|| format!("\n{}\n", color.bold(title))));
            out.extend(list.iter().map(|address| format!("  {}\n", one_line(address))));
        }
        let chain = chain(
            self.plan,
            self.endless.iter().chain(&self.doubtful).chain(&self.unfinished).copied(),
        );
        out.extend(chain.iter().map(|it| format!("\n{}", link_text(self.plan, it, color))));
        let has_drifted = |it: &ObjectAddress| {
            self.plan.causes_of(it).first().is_some_and(|it| it.kind == CauseKind::Drift)
        };
        if self.endless.iter().any(|it| has_drifted(it)) {
            out += "\nDrift this soon means that another resource or program writes the same thing,\n\
                    or that the provider reads back another value than it wrote.\n";
        }
        if self.others > 0 {
            out += &format!(
                "\nThe new plan also changes {} that this apply left alone.\n",
                counted(self.others, "resource")
            );
        }
        out
    }
}

/// The changes with a cause that recurs, and all that follows from them.
fn recurring(
    plan: &Plan,
    recurs: impl Fn(&ObjectAddress, CauseKind) -> bool,
) -> HashSet<&ObjectAddress> {
    let mut followers = HashMap::<ObjectAddress, Vec<&ObjectAddress>>::new();
    for it in &plan.causes {
        followed(plan, &it.address)
            .for_each(|source| followers.entry(source).or_default().push(&it.address));
    }
    // An object that drifted and is left alone stays as it is now.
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
