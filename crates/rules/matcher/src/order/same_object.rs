//! Finds resources with different addresses that stand for the same remote object.
//!
//! If the old resource were deleted last, its delete would remove the object that the new resource
//! has just written. So the delete goes first.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use trueup_diagnostic::Diagnostic;
use trueup_model::Action;
use trueup_model::rules::{Advice, Purpose, SubjectStep};
use trueup_value::Str;

use crate::attribute::{self, View};
use crate::definitions::PLAIN_TEXT;
use crate::index::{ObjectId, ResourceIndex};
use crate::placeholder;
use crate::rule::{Rule, RuleBody, RuleSet};
use crate::selector::{AttributePath, Selector};

/// What the identities of a plan's objects mean for the other ordering rules.
#[derive(Default)]
pub(super) struct Identities {
    /// The removals that must not be delayed.
    pub early_deletes: HashSet<usize>,
    /// The replacements whose new object certainly differs from every deleted one, with the rule
    /// that shows it.
    pub distinct_replacements: BTreeMap<usize, Str>,
    /// The subjects for whose type a rule states the identity, and does not only guess it.
    pub with_known_identity: HashSet<usize>,
}

/// The values of the attributes that together identify a remote object.
type Identity = Vec<IdentityPart>;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum IdentityPart {
    /// The attribute may turn out to be anything.
    Unknown,
    Unset,
    Known(ObjectId),
}

/// The resources of one type, or of one rule with `across_types`, that are compared with each
/// other.
struct ComparedGroup<'s, 'a> {
    index: &'s ResourceIndex<'a>,
    rule: &'s Rule,
    /// A selector with a wildcard type only guesses at the identity, so it needs a certain match.
    is_guess: bool,
    members: Vec<(usize, &'s Selector)>,
}

/// A subject that has a given identity after the plan.
struct Successor {
    at: usize,
    /// The subject already has the object, and so does not create it.
    is_kept: bool,
}

/// A rule that is off adds no order, but still keeps other rules from delaying a delete.
pub(super) fn order(rules: &RuleSet, index: &ResourceIndex<'_>, advice: &mut Advice) -> Identities {
    let mut groups = BTreeMap::<(bool, &str), ComparedGroup<'_, '_>>::new();
    for rule in &rules.all {
        let RuleBody::SameObject { identities, across_types } = &rule.body else { continue };
        for (selector, at) in index.each_covered(identities) {
            let is_guess = selector.types.is_wildcard();
            let new = || ComparedGroup { index, rule, is_guess, members: Vec::new() };
            let name = if *across_types { &rule.id } else { &index.resource(at).type_name };
            let group = groups.entry((*across_types, name)).or_insert_with(new);
            if group.is_guess && !is_guess {
                *group = new();
            }
            group.members.extend((group.is_guess == is_guess).then_some((at, selector)));
        }
    }
    let (mut found, mut sharing) = (Identities::default(), HashSet::new());
    for ((across_types, _), group) in &groups {
        let members = group.members.iter().map(|it| it.0);
        found.with_known_identity.extend(members.clone().filter(|_| !group.is_guess));
        let removes =
            |action: Action| action.deletes() || *across_types && action == Action::Update;
        if members.map(|at| index.action(at)).any(removes) {
            sharing.extend(group.compare(&mut found, advice));
        }
    }
    found.distinct_replacements.retain(|at, _| !sharing.contains(at));
    found
}

impl ComparedGroup<'_, '_> {
    /// Returns the members that may share an object with another.
    fn compare(&self, found: &mut Identities, advice: &mut Advice) -> Vec<usize> {
        let action = |at: usize| self.index.action(at);
        let [prior, planned] = View::BOTH.map(|view| self.identities(view));
        let is_kept = |entry: &(usize, Identity)| {
            !action(entry.0).is_replace() && prior.contains(entry) && planned.contains(entry)
        };
        let is_known =
            |identity: &Identity| identity.iter().all(|it| matches!(it, IdentityPart::Known(_)));
        // A new object whose name is not known yet may turn out to need the name of any old one.
        let may_take_any = |it: &(usize, Identity)| {
            action(it.0).creates() && it.1.contains(&IdentityPart::Unknown)
        };
        if self.is_guess && planned.iter().any(may_take_any) {
            let old = prior.iter().map(|it| it.0);
            found.early_deletes.extend(old.filter(|&at| action(at).deletes()));
        }
        let mut successors = HashMap::<&Identity, Vec<Successor>>::new();
        for entry in planned.iter().filter(|(_, identity)| !self.is_guess || is_known(identity)) {
            let successor = Successor { at: entry.0, is_kept: is_kept(entry) };
            successors.entry(&entry.1).or_default().push(successor);
        }
        // An unknown part matches anything. So each old identity is looked up once for each
        // combination of unknown parts that the new identities have.
        let unknown_parts =
            |identity: &&Identity| identity.iter().map(|it| *it == IdentityPart::Unknown).collect();
        let masks: BTreeSet<Vec<bool>> = successors.keys().map(unknown_parts).collect();
        let mut removed = BTreeMap::<Identity, Vec<usize>>::new();
        for (at, identity) in prior.iter().filter(|it| !is_kept(it) && !action(it.0).forgets()) {
            for mask in &masks {
                let parts = identity.iter().zip(mask);
                let masked =
                    parts.map(|(it, hidden)| if *hidden { IdentityPart::Unknown } else { *it });
                let masked: Identity = masked.collect();
                if successors.contains_key(&masked) {
                    removed.entry(masked).or_default().push(*at);
                }
            }
        }
        let (mut sharing, is_stated) = (Vec::new(), !self.rule.is_off && !self.is_guess);
        for (identity, old) in &removed {
            let new = &successors[identity];
            found.early_deletes.extend(old);
            sharing.extend(old.iter().copied().chain(new.iter().map(|it| it.at)));
            if !self.rule.is_off {
                self.delete_first(old, new, advice);
            }
            if is_stated && !identity.contains(&IdentityPart::Unknown) {
                let losses = old.iter().filter_map(|&at| Some((at, self.loss(at, new)?)));
                advice.warnings.extend(losses);
            }
        }
        let replaced =
            self.members.iter().filter(|it| is_stated && action(it.0) == Action::DeleteThenCreate);
        found.distinct_replacements.extend(replaced.map(|(at, _)| (*at, self.rule.id.clone())));
        sharing
    }

    fn delete_first(&self, old: &[usize], new: &[Successor], advice: &mut Advice) {
        let creating: Vec<usize> = new.iter().filter(|it| !it.is_kept).map(|it| it.at).collect();
        let removals = old.iter().filter_map(|&at| match self.index.action(at) {
            Action::CreateThenDelete => None,
            Action::Update => Some(SubjectStep::Write(at)),
            _ => Some(SubjectStep::Delete(at)),
        });
        if old != creating {
            let writes = creating.into_iter().map(SubjectStep::Write);
            advice.orders.push(self.rule.order(Purpose::SameObject, removals, writes));
        }
    }

    /// Warns if deleting `old` removes an object that nothing will create again afterwards.
    fn loss(&self, old: usize, new: &[Successor]) -> Option<Diagnostic> {
        let action = self.index.action(old);
        let removes =
            action.deletes() && self.index.grant(old).is_none_or(|it| it.exclusive.is_none());
        let is_lost =
            |it: &&Successor| it.is_kept || action == Action::CreateThenDelete && it.at == old;
        let lost = new.iter().find(is_lost).filter(|_| removes)?.at;
        let [address, other] = [old, lost].map(|at| self.index.subjects[at].address);
        let (detail, hint) = match old == lost {
            true => (
                format!(
                    "{address} is created before it is destroyed, but both are one remote object, so it will be gone afterwards"
                ),
                "Remove create_before_destroy from it and from what depends on it, or apply twice.",
            ),
            false => (
                format!(
                    "{address} and {other} are one remote object, so destroying the first also removes the second"
                ),
                "Use a removed block with destroy = false for the first, or apply twice.",
            ),
        };
        let detail = format!("{detail} (rule {}).", self.rule.id);
        Some(Diagnostic::warning("Destroy removes an object that should stay", detail).hint(hint))
    }

    /// A member with a list in its identity stands for one object for each element of the list.
    fn identities(&self, view: View) -> BTreeSet<(usize, Identity)> {
        let present =
            self.members.iter().filter(|(at, selector)| self.index.may_apply(selector, *at, view));
        let all = present.flat_map(|&(at, selector)| {
            let mut identities = vec![Identity::new()];
            for (path, kind) in selector.extractor.interpolations() {
                let parts = self.parts(at, view, path, kind.unwrap_or(PLAIN_TEXT));
                let longer = identities
                    .iter()
                    .flat_map(|start| parts.iter().map(|it| [&start[..], &[*it]].concat()));
                identities = longer.collect();
            }
            identities.into_iter().map(move |identity| (at, identity))
        });
        all.collect()
    }

    fn parts(&self, at: usize, view: View, path: &AttributePath, kind: &str) -> Vec<IdentityPart> {
        let (index, subject, name) = (self.index, &self.index.subjects[at], path.first_name());
        // A list of members that is not configured only reports what other resources have added.
        let is_member_list =
            index.grant(at).is_some_and(|it| it.members.iter().any(|it| it == name));
        if is_member_list
            && subject.config.get(name).is_none_or(|it| it.is_known() && it.children().count() == 0)
        {
            return Vec::new();
        }
        let parts = attribute::texts(subject, view, path).into_iter().map(|text| {
            let id = index.resolve(kind, &text, at);
            let is_generated =
                subject.origin.is_some() && placeholder::sole_origin(&text) == subject.origin;
            let is_certain = is_generated || index.is_certain(kind, id);
            if is_certain { IdentityPart::Known(id) } else { IdentityPart::Unknown }
        });
        match Vec::from_iter(parts) {
            parts if !parts.is_empty() => parts,
            _ if attribute::is_unknown(subject, view, path) => vec![IdentityPart::Unknown],
            _ => vec![IdentityPart::Unset],
        }
    }
}
