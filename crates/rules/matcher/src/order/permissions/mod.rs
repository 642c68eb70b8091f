//! Orders policy changes so that nobody ever holds a permission that neither revision gives them.
//!
//! A step that extends someone's access waits for each step that restricts the same access:
//!
//! - a new Allow, or the removal of a Deny, waits for a new Deny that overlaps it;
//! - the removal of a Deny waits for the removal of an Allow that overlaps it;
//! - a policy gets a new holder only after it has lost everything that it is going to lose;
//! - a policy gains a permission only after the holders that are leaving have been detached.

mod holders;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use trueup_model::Action;
use trueup_model::rules::{Advice, Order, Purpose, SubjectStep};

use crate::attribute::View;
use crate::index::ResourceIndex;
use crate::policy::{Access, AccessIndex, Policy, PolicyDialect, PolicyDiff};
use crate::rule::{PermissionsRule, Rule, RuleBody, RuleSet};
use holders::AttachmentChange::{self, Added, Removed, Unchanged};
use holders::{AccessChange, Attachment, Holder, OwnPolicies, own_policies};

/// A policy reaches a user through one group at most. This limit guards against a circular pack.
const DEEPEST_ATTACHMENT: usize = 3;

/// Adds the orders, and returns the subjects with a new Deny that must not wait for any consumer.
/// Those are returned even for a rule that is off, because other rules would otherwise delay them.
pub(super) fn order<'a>(
    rules: &'a RuleSet,
    index: &ResourceIndex<'a>,
    advice: &mut Advice,
) -> HashSet<usize> {
    let mut urgent = HashSet::new();
    for rule in &rules.all {
        let RuleBody::Permissions(permissions) = &rule.body else { continue };
        // All the documents of one rule are compared in the dialect of its first resource type.
        let type_name = permissions.selectors.first().map_or("", |it| &it.types.name);
        let dialect = rules.definitions.dialect(type_name);
        let Some(dialect) = dialect.filter(|_| changes_any(index, permissions)) else { continue };
        let identities = IdentityPolicies {
            dialect,
            own: own_policies(index, dialect, &permissions.identity_policies, |_| true),
            attachments: holders::attachments(index, permissions),
        };
        let may_reach_identity = |it: &_| !dialect.is_only_for_services(it);
        let resources =
            own_policies(index, dialect, &permissions.resource_policies, may_reach_identity);
        let trust = own_policies(index, dialect, &permissions.trust_policies, |_| true);
        let mut edges = Edges::default();
        let of_identities = identities.order(&trust, &mut edges);
        resources.values().for_each(|it| edges.order_within_holder(&it.changes));
        let mut all = of_identities.clone();
        for is_created_or_deleted in [false, true] {
            let alike =
                resources.values().filter(|it| it.is_created_or_deleted == is_created_or_deleted);
            let of_resources: Vec<AccessChange> = alike.flat_map(|it| it.changes.clone()).collect();
            // Without this, attaching any unreadable policy would wait for every new bucket's Deny.
            let counts = |access: &Access| !(access.is_assumed && is_created_or_deleted);
            edges.order_across_holders(&of_identities, &of_resources, counts);
            edges.order_across_holders(&of_resources, &of_identities, counts);
            all.extend(of_resources);
        }
        urgent.extend(urgent_denials(dialect, &all));
        if !rule.is_off {
            advice.orders.extend(edges.into_orders(rule));
        }
    }
    urgent
}

fn changes_any(index: &ResourceIndex<'_>, rule: &PermissionsRule) -> bool {
    let links = rule.attachments.iter().chain(&rule.boundaries);
    let through = links.flat_map(|name| &index.definitions.links[name].through).map(|it| &it.0);
    let selectors = rule.selectors.iter().chain(through).map(std::slice::from_ref);
    selectors.flat_map(|it| index.each_covered(it)).any(|(_, at)| index.action(at) != Action::NoOp)
}

/// The policies of roles, users and groups, and the attachments that pass them on.
struct IdentityPolicies<'a> {
    dialect: &'a dyn PolicyDialect,
    own: BTreeMap<Holder<'a>, OwnPolicies>,
    attachments: BTreeMap<Holder<'a>, Vec<Attachment<'a>>>,
}

impl<'a> IdentityPolicies<'a> {
    /// Orders the changes of each holder among themselves, and returns all of those changes.
    fn order(
        &self,
        trust: &BTreeMap<Holder<'a>, OwnPolicies>,
        edges: &mut Edges,
    ) -> Vec<AccessChange> {
        let sources: HashSet<_> = self.attachments.values().flatten().map(|it| it.source).collect();
        let holders: BTreeSet<_> = self.own.keys().chain(self.attachments.keys()).collect();
        let mut all = Vec::new();
        for &holder in holders {
            let changes = self.changes(holder, 0);
            edges.order_within_holder(&changes);
            for attachment in self.attachments.get(&holder).into_iter().flatten() {
                edges.order_attachment(attachment.change, &self.changes(attachment.source, 1));
            }
            // The changes of an attached policy are already among those of its holders.
            all.extend(changes.into_iter().filter(|_| !sources.contains(&holder)));
        }
        // Whoever may assume a role holds its policies, so a trust policy acts as an attachment.
        for (&role, policies) in trust {
            for AccessChange { step, diff } in &policies.changes {
                let changes =
                    [diff.gains().then_some(Added(*step)), diff.loses().then_some(Removed(*step))];
                for change in changes.into_iter().flatten() {
                    edges.order_attachment(change, &self.changes(role, 0));
                }
            }
        }
        all
    }

    fn attachments_of(&self, holder: Holder<'a>, depth: usize) -> &[Attachment<'a>] {
        self.attachments.get(&holder).filter(|_| depth < DEEPEST_ATTACHMENT).map_or(&[], |it| it)
    }

    /// Every step that changes what `holder` may do.
    fn changes(&self, holder: Holder<'a>, depth: usize) -> Vec<AccessChange> {
        let mut all = self.own.get(&holder).map_or(Vec::new(), |it| it.changes.clone());
        for attachment in
            self.attachments_of(holder, depth).iter().filter(|it| !it.changes_with_holder)
        {
            let Attachment { source, is_boundary, change, .. } = *attachment;
            let policy = |view| self.effective_policy(source, view, depth + 1);
            let (everything, none) = (|| vec![Access::everything()], PolicyDiff::default());
            let (step, diff) = match (change, is_boundary) {
                (Unchanged, _) => {
                    for AccessChange { step, diff } in self.changes(source, depth + 1) {
                        let diff = if is_boundary { diff.as_boundary() } else { diff };
                        all.push(AccessChange { step, diff });
                    }
                    continue;
                }
                (Added(step), true) => (step, PolicyDiff { denials_added: everything(), ..none }),
                (Removed(step), true) => {
                    (step, PolicyDiff { denials_removed: everything(), ..none })
                }
                (Added(step), false) => {
                    (step, self.dialect.compare(&Policy::EMPTY, &policy(View::Planned)))
                }
                (Removed(step), false) => {
                    (step, self.dialect.compare(&policy(View::Prior), &Policy::EMPTY))
                }
            };
            all.push(AccessChange { step, diff });
        }
        all
    }

    /// All the statements that a holder passes on to those who are attached to it.
    fn effective_policy(&self, holder: Holder<'a>, view: View, depth: usize) -> Policy {
        let mut all = match (self.own.get(&holder), view) {
            (Some(it), View::Prior) => it.before.clone(),
            (Some(it), View::Planned) => it.after.clone(),
            // The plan knows only the policy's name, as with a policy that the cloud manages.
            (None, _) => self.dialect.unreadable(),
        };
        for attachment in self.attachments_of(holder, depth).iter().filter(|it| !it.is_boundary) {
            if let (Unchanged, _) | (Added(_), View::Planned) | (Removed(_), View::Prior) =
                (attachment.change, view)
            {
                all.merge(self.effective_policy(attachment.source, view, depth + 1));
            }
        }
        all
    }
}

/// The order between steps that has been found so far.
#[derive(Default)]
struct Edges {
    /// For each step, the steps that must end before it starts.
    by_step: BTreeMap<SubjectStep, BTreeSet<SubjectStep>>,
    /// For a set of steps, the steps that wait for all of them.
    groups: BTreeMap<BTreeSet<SubjectStep>, BTreeSet<SubjectStep>>,
}

impl Edges {
    fn add(&mut self, first: SubjectStep, then: SubjectStep) {
        if first != then {
            self.by_step.entry(then).or_default().insert(first);
        }
    }

    /// Orders changes that all apply to one holder.
    fn order_within_holder(&mut self, changes: &[AccessChange]) {
        let overlap = |some: &[Access], others: &[Access]| {
            some.iter().any(|one| others.iter().any(|other| one.overlaps(other)))
        };
        for AccessChange { step, diff: own } in changes {
            if own.denials_added.is_empty() && own.denials_removed.is_empty() {
                continue;
            }
            for AccessChange { step: other_step, diff: other } in changes {
                if overlap(&own.denials_added, &other.allows_added)
                    || overlap(&own.denials_added, &other.denials_removed)
                {
                    self.add(*step, *other_step);
                }
                if overlap(&own.denials_removed, &other.allows_removed) {
                    self.add(*other_step, *step);
                }
            }
        }
    }

    /// Makes the access that `extending` gives wait for the access that `restricting` takes away.
    /// One of the two holds resource policies, which are assumed to apply to every identity.
    fn order_across_holders(
        &mut self,
        restricting: &[AccessChange],
        extending: &[AccessChange],
        counts: impl Fn(&Access) -> bool,
    ) {
        let (mut denied, mut revoked) = (AccessIndex::default(), AccessIndex::default());
        for (number, AccessChange { diff, .. }) in restricting.iter().enumerate() {
            diff.denials_added.iter().for_each(|it| denied.add(it, number));
            let removed = diff.allows_removed.iter().filter(|it| counts(it));
            removed.for_each(|it| revoked.add(it, number));
        }
        // Many steps give the same access, so they are grouped and it is looked up once.
        let mut by_access = BTreeMap::<(&Access, bool), Vec<SubjectStep>>::new();
        for AccessChange { step, diff } in extending {
            let allowed = diff.allows_added.iter().filter(|it| counts(it)).map(|it| (it, false));
            for given in allowed.chain(diff.denials_removed.iter().map(|it| (it, true))) {
                by_access.entry(given).or_default().push(*step);
            }
        }
        for ((access, removes_denial), steps) in by_access {
            let mut first = denied.overlapping(access);
            if removes_denial {
                first.extend(revoked.overlapping(access));
            }
            if !first.is_empty() {
                let first = first.into_iter().map(|number| restricting[number].step).collect();
                self.groups.entry(first).or_default().extend(steps);
            }
        }
    }

    /// Keeps a new holder from getting what the policy is about to lose, and a departing holder
    /// from getting what the policy is about to gain.
    fn order_attachment(&mut self, change: AttachmentChange, of_policy: &[AccessChange]) {
        for AccessChange { step, diff } in of_policy {
            match change {
                Added(attach) if diff.loses() => self.add(*step, attach),
                Removed(detach) if diff.gains() => self.add(detach, *step),
                _ => {}
            }
        }
    }

    fn into_orders(mut self, rule: &Rule) -> impl Iterator<Item = Order> {
        for (then, first) in self.by_step {
            self.groups.entry(first).or_default().insert(then);
        }
        self.groups.into_iter().map(|(first, then)| {
            // A widened policy has lost its old statements only after its second write.
            let narrowing = first.iter().filter_map(|step| match *step {
                SubjectStep::Write(at) => Some(SubjectStep::Narrow(at)),
                _ => None,
            });
            rule.order(Purpose::Restriction, first.iter().copied().chain(narrowing), then)
        })
    }
}

/// The subjects that add a denial for a service in which another step gives access. Holders and
/// resources are not compared, so that a name which is still unknown cannot hide an overlap.
fn urgent_denials<'a>(dialect: &dyn PolicyDialect, changes: &'a [AccessChange]) -> Vec<usize> {
    // `None` stands for a pattern that may match any service.
    let services = |access: &'a Access| {
        let services = access.actions.iter().map(|action| dialect.service(action));
        services.map(|it| (!it.contains(['*', '?'])).then_some(it))
    };
    let mut giving = HashMap::<Option<&str>, HashSet<SubjectStep>>::new();
    for AccessChange { step, diff } in changes {
        for service in diff.allows_added.iter().chain(&diff.denials_removed).flat_map(services) {
            giving.entry(service).or_default().insert(*step);
        }
    }
    let is_urgent = |AccessChange { step, diff }: &&'a AccessChange| {
        let has_other = |steps: &HashSet<SubjectStep>| steps.iter().any(|it| it != step);
        diff.denials_added.iter().flat_map(services).any(|service| match service {
            None => giving.values().any(has_other),
            named => [named, None].iter().filter_map(|it| giving.get(it)).any(has_other),
        })
    };
    changes.iter().filter(is_urgent).map(|change| change.step.subject()).collect()
}
