//! The order in which nobody ever holds a permission that neither revision gives them.
//!
//! A step that extends someone's access waits for each step that restricts the same access:
//!
//! - a new Allow, or the removal of a Deny, waits for a new Deny that overlaps it;
//! - the removal of a Deny waits for the removal of an Allow that overlaps it;
//! - a policy gets a new holder only once it has lost all that it is to lose;
//! - a policy gains something only once the holders that are leaving have left.

mod holdings;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::Duration;

use trueup_model::Action;
use trueup_model::rules::{Advice, Order, Purpose, SubjectStep};

use crate::pack::{Body, Permissions, Rule};
use crate::policy::{Access, AccessIndex, Difference, Policy};
use crate::survey::{Survey, View};
use holdings::{Attachment, Change, Course, Documents, Holder};

/// A policy reaches a user through a group at most. The limit only guards against a circular pack.
const DEEPEST_ATTACHMENT: usize = 3;

/// Adds the orders, and returns the subjects with a new Deny that must not wait for any consumer.
/// Those are returned for a rule that is off too, since other rules rely on that.
pub(super) fn order(survey: &Survey<'_>, advice: &mut Advice) -> HashSet<usize> {
    let mut urgent = HashSet::new();
    for rule in &survey.library.rules {
        let Body::Permissions(permissions) = &rule.body else { continue };
        if !changes_any(survey, permissions) {
            continue;
        }
        let holdings = Holdings {
            documents: holdings::documents(survey, &permissions.identity_policies, |it| it),
            attachments: holdings::attachments(survey, permissions),
        };
        let resources =
            holdings::documents(survey, &permissions.resource_policies, Policy::without_services);
        let mut waits = Waits::default();
        let of_identities = holdings.order(&trust_changes(survey, permissions), &mut waits);
        resources.values().for_each(|it| waits.among(&it.changes));
        let mut all = of_identities.clone();
        for comes_or_goes in [false, true] {
            let alike = resources.values().filter(|it| it.comes_or_goes == comes_or_goes);
            let of_resources: Vec<Change> = alike.flat_map(|it| it.changes.clone()).collect();
            // Otherwise every policy that AWS manages would wait for every new bucket's Deny.
            let counts = |access: &Access| !(access.is_guess && comes_or_goes);
            waits.across(&of_identities, &of_resources, counts);
            waits.across(&of_resources, &of_identities, counts);
            all.extend(of_resources);
        }
        urgent.extend(urgent_denials(&all));
        if !rule.is_off {
            advice.orders.extend(waits.into_orders(rule));
        }
    }
    urgent
}

fn changes_any(survey: &Survey<'_>, rule: &Permissions) -> bool {
    let links = rule.attachments.iter().chain(&rule.boundaries);
    let through = links.flat_map(|name| &survey.library.links[name].through).map(|it| &it.0);
    rule.selectors.iter().chain(through).any(|selector| {
        let mut covered = survey.each_covered(std::slice::from_ref(selector));
        covered.any(|(_, at)| survey.subjects[at].action != Action::NoOp)
    })
}

/// Whoever may assume a role holds its policies, so a changed trust policy adds or removes holders.
fn trust_changes<'a>(survey: &Survey<'_>, rule: &'a Permissions) -> Vec<(Holder<'a>, Course)> {
    let mut courses = Vec::new();
    for (holder, documents) in holdings::documents(survey, &rule.trust_policies, |it| it) {
        for Change { step, difference } in documents.changes {
            courses.extend(difference.gains().then_some((holder, Course::Begins(step))));
            courses.extend(difference.loses().then_some((holder, Course::Ends(step))));
        }
    }
    courses
}

struct Holdings<'a> {
    documents: BTreeMap<Holder<'a>, Documents>,
    attachments: BTreeMap<Holder<'a>, Vec<Attachment<'a>>>,
}

impl<'a> Holdings<'a> {
    /// Orders the changes of each holder among themselves, and returns all of them.
    fn order(&self, trust: &[(Holder<'a>, Course)], waits: &mut Waits) -> Vec<Change> {
        let sources: HashSet<Holder<'_>> =
            self.attachments.values().flatten().map(|it| it.source).collect();
        let holders: BTreeSet<_> = self.documents.keys().chain(self.attachments.keys()).collect();
        let mut all = Vec::new();
        for &holder in holders {
            let changes = self.changes(holder, 0);
            waits.among(&changes);
            for attachment in self.attachments.get(&holder).into_iter().flatten() {
                waits.around(attachment.course, &self.changes(attachment.source, 1));
            }
            // The changes of a policy are among those of its holders already.
            all.extend(changes.into_iter().filter(|_| !sources.contains(&holder)));
        }
        trust.iter().for_each(|&(role, course)| waits.around(course, &self.changes(role, 0)));
        all
    }

    /// Every step that changes what `holder` may do.
    fn changes(&self, holder: Holder<'a>, depth: usize) -> Vec<Change> {
        let mut all = self.documents.get(&holder).map_or(Vec::new(), |it| it.changes.clone());
        let attachments = self.attachments.get(&holder).filter(|_| depth < DEEPEST_ATTACHMENT);
        for attachment in attachments.into_iter().flatten().filter(|it| !it.comes_with_holder) {
            let Attachment { source, is_boundary, course, .. } = *attachment;
            let content = |view| self.content(source, view, depth + 1);
            let all_access = || vec![Access::everything()];
            let (step, difference) = match (course, is_boundary) {
                (Course::Stays, _) => {
                    all.extend(self.changes(source, depth + 1).into_iter().map(|it| match it {
                        Change { step, difference } if is_boundary => {
                            Change { step, difference: difference.as_boundary() }
                        }
                        change => change,
                    }));
                    continue;
                }
                (Course::Begins(step), true) => {
                    (step, Difference { denials_added: all_access(), ..Difference::default() })
                }
                (Course::Ends(step), true) => {
                    (step, Difference { denials_removed: all_access(), ..Difference::default() })
                }
                (Course::Begins(step), false) => {
                    (step, Policy::EMPTY.difference_to(&content(View::Planned)))
                }
                (Course::Ends(step), false) => {
                    (step, content(View::Prior).difference_to(&Policy::EMPTY))
                }
            };
            all.push(Change { step, difference });
        }
        all
    }

    /// All that a holder passes on to those who are attached to it, before or after the plan.
    fn content(&self, holder: Holder<'a>, view: View, depth: usize) -> Policy {
        let (documents, attachments) = (self.documents.get(&holder), self.attachments.get(&holder));
        let mut all = match (documents, view) {
            (Some(it), View::Prior) => it.before.clone(),
            (Some(it), View::Planned) => it.after.clone(),
            // The plan knows only its name, as of a policy that AWS manages.
            (None, _) => Policy::unreadable(),
        };
        let attachments = attachments.filter(|_| depth < DEEPEST_ATTACHMENT).into_iter().flatten();
        for attachment in attachments.filter(|it| !it.is_boundary) {
            if let (Course::Stays, _)
            | (Course::Begins(_), View::Planned)
            | (Course::Ends(_), View::Prior) = (attachment.course, view)
            {
                all.merge(self.content(attachment.source, view, depth + 1));
            }
        }
        all
    }
}

#[derive(Default)]
struct Waits {
    /// For each step, the steps that must end before it starts.
    by_step: BTreeMap<SubjectStep, BTreeSet<SubjectStep>>,
    /// Steps that must end, with all that wait for them.
    groups: BTreeMap<BTreeSet<SubjectStep>, BTreeSet<SubjectStep>>,
}

impl Waits {
    fn add(&mut self, first: SubjectStep, then: SubjectStep) {
        if first != then {
            self.by_step.entry(then).or_default().insert(first);
        }
    }

    /// Orders changes that all apply to one holder.
    fn among(&mut self, changes: &[Change]) {
        let overlap = |some: &[Access], others: &[Access]| {
            some.iter().any(|one| others.iter().any(|other| one.overlaps(other)))
        };
        for Change { step, difference: own } in changes {
            if own.denials_added.is_empty() && own.denials_removed.is_empty() {
                continue;
            }
            for Change { step: other_step, difference: other } in changes {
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

    /// Makes what `extending` gives wait for what `restricting` takes. One side holds resource
    /// policies, which apply to any holder.
    fn across(
        &mut self,
        restricting: &[Change],
        extending: &[Change],
        counts: impl Fn(&Access) -> bool,
    ) {
        let (mut denied, mut withdrawn) = (AccessIndex::default(), AccessIndex::default());
        for (number, Change { difference, .. }) in restricting.iter().enumerate() {
            difference.denials_added.iter().for_each(|it| denied.add(it, number));
            let removed = difference.allows_removed.iter().filter(|it| counts(it));
            removed.for_each(|it| withdrawn.add(it, number));
        }
        // Many steps give the same access, which is then looked up once.
        let mut givers = BTreeMap::<(&Access, bool), Vec<SubjectStep>>::new();
        for Change { step, difference } in extending {
            let allowed = difference.allows_added.iter().filter(|it| counts(it));
            let lifted = difference.denials_removed.iter().map(|it| (it, true));
            for given in allowed.map(|it| (it, false)).chain(lifted) {
                givers.entry(given).or_default().push(*step);
            }
        }
        for ((access, is_lifted), steps) in givers {
            let mut first = denied.overlapping(access);
            if is_lifted {
                first.extend(withdrawn.overlapping(access));
            }
            if !first.is_empty() {
                let first = first.into_iter().map(|number| restricting[number].step).collect();
                self.groups.entry(first).or_default().extend(steps);
            }
        }
    }

    /// Keeps a holder that comes from having a policy's old form, and one that goes from its new.
    fn around(&mut self, course: Course, of_policy: &[Change]) {
        for Change { step, difference } in of_policy {
            match course {
                Course::Begins(joining) if difference.loses() => self.add(*step, joining),
                Course::Ends(leaving) if difference.gains() => self.add(leaving, *step),
                _ => {}
            }
        }
    }

    fn into_orders(mut self, rule: &Rule) -> impl Iterator<Item = Order> {
        for (then, first) in self.by_step {
            self.groups.entry(first).or_default().insert(then);
        }
        self.groups.into_iter().map(|(first, then)| {
            // A policy that is widened has lost its old statements only after its second write.
            let narrowing = first.iter().filter_map(|step| match *step {
                SubjectStep::Write(at) => Some(SubjectStep::Narrow(at)),
                _ => None,
            });
            Order {
                rule: rule.id.clone(),
                reason: rule.reason.clone(),
                purpose: Purpose::Restriction,
                first: first.iter().copied().chain(narrowing).collect(),
                then: then.into_iter().collect(),
                settle: Duration::ZERO,
            }
        })
    }
}

/// The subjects that deny something of a service for which another step gives something. Holders
/// and resources are not compared, so that a name which is not known yet cannot hide an overlap.
fn urgent_denials(changes: &[Change]) -> impl Iterator<Item = usize> {
    let mut givers = HashMap::<Option<&str>, HashSet<SubjectStep>>::new();
    for Change { step, difference } in changes {
        let given = difference.allows_added.iter().chain(&difference.denials_removed);
        for service in given.flat_map(Access::services) {
            givers.entry(service).or_default().insert(*step);
        }
    }
    let is_urgent = move |Change { step, difference }: &&Change| {
        let has_other = |steps: &HashSet<SubjectStep>| steps.iter().any(|it| it != step);
        difference.denials_added.iter().flat_map(Access::services).any(|service| match service {
            None => givers.values().any(has_other),
            named => [named, None].iter().filter_map(|it| givers.get(it)).any(has_other),
        })
    };
    changes.iter().filter(is_urgent).map(|change| change.step.subject())
}
