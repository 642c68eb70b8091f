//! Tells checks which resources of a plan refer to each other, and how certain that is.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use trueup_model::rules::RuleSubject;
use trueup_model::{Action, CheckStage, Inspection, Resource, Violation};

use super::leaves;
use crate::attribute::{self, View};
use crate::index::{ObjectId, ResourceIndex};
use crate::placeholder;
use crate::selector::{AttributePath, Selector};

type SubjectsByObject = HashMap<ObjectId, Vec<usize>>;
type Cache = HashMap<(TypeId, String), Rc<dyn Any>>;

/// What all checks share while they run on one plan, or just before one call.
pub struct CheckContext<'a> {
    pub index: &'a ResourceIndex<'a>,
    pub(crate) stage: CheckStage,
    pub(super) violations: RefCell<Vec<Violation>>,
    /// For each subject, the others whose final values its checks need just before its call.
    companions: RefCell<BTreeMap<usize, BTreeSet<usize>>>,
    cache: RefCell<Cache>,
}

/// The subject `user` refers to the object that the subject `target` stands for.
#[derive(Clone)]
pub struct Usage {
    pub user: usize,
    /// The subjects in between, such as the function between a trigger and a role.
    pub via: Vec<usize>,
    pub target: usize,
    /// The reference cannot mean an object of the same name elsewhere, or another version.
    pub is_certain: bool,
    /// The user starts to refer to the object with this plan.
    pub is_new: bool,
}

impl Usage {
    /// The start of a chain of references, which has not left the user yet.
    fn start(user: usize, is_new: bool) -> Self {
        Self { user, via: Vec::new(), target: user, is_certain: true, is_new }
    }
}

impl<'a> CheckContext<'a> {
    pub(crate) fn new(index: &'a ResourceIndex<'a>, stage: CheckStage) -> Self {
        let (violations, companions, cache) = Default::default();
        Self { index, stage, violations, companions, cache }
    }

    /// Takes what the checks have reported, without repeated messages.
    pub(crate) fn finish(&self) -> Inspection {
        let (mut violations, mut seen) = (self.violations.take(), HashSet::new());
        violations.retain(|it| seen.insert((it.rule.clone(), it.message.clone())));
        let address = |at: usize| self.subject(at).address.clone();
        let companions = (self.companions.take().into_iter())
            .map(|(user, others)| (address(user), others.into_iter().map(address).collect()));
        Inspection { violations, companions: companions.collect() }
    }

    /// Computes a value once for the whole plan. It is kept under its type and `key`.
    pub fn cached<T: 'static>(&self, key: impl ToString, compute: impl FnOnce() -> T) -> Rc<T> {
        let key = (TypeId::of::<T>(), key.to_string());
        let known = self.cache.borrow().get(&key).and_then(|it| it.clone().downcast().ok());
        let value = known.unwrap_or_else(|| Rc::new(compute()));
        self.cache.borrow_mut().insert(key, value.clone());
        value
    }

    pub fn subject(&self, at: usize) -> &'a RuleSubject<'a> {
        &self.index.subjects[at]
    }

    /// Just before a call, only the first subject is checked. The others are its companions.
    pub(crate) fn is_checked(&self, at: usize) -> bool {
        self.stage != CheckStage::Call || at == 0
    }

    /// Whether the subject is a managed resource of this type.
    pub fn has_type(&self, at: usize, type_name: &str) -> bool {
        self.subject(at).address.is_managed() && *self.index.resource(at).type_name == *type_name
    }

    /// If the whole of `text` is one unknown attribute, returns its subject and its name.
    pub fn source_of<'t>(&self, text: &'t str) -> Option<(usize, &'t str)> {
        let at = self.index.with_origin(placeholder::sole_origin(text)?)?;
        Some((at, placeholder::attributes(text).next()?))
    }

    /// Whether a step of the run that is still to come may write local files.
    pub(super) fn may_write_files(&self) -> bool {
        let (CheckStage::Plan { runs_commands } | CheckStage::Start { runs_commands }) = self.stage
        else {
            return false;
        };
        let may_write = |subject: &RuleSubject<'_>| {
            let conventions = self.index.definitions.conventions.iter();
            let mut harmless = conventions.flat_map(|it| it.types_writing_no_files);
            let type_name = &subject.address.resource.type_name;
            subject.action != Action::NoOp && !harmless.any(|it| type_name.starts_with(it))
        };
        runs_commands
            || *self.cached("may write files", || self.index.subjects.iter().any(may_write))
    }

    /// Whether the selector's conditions are known to hold. Unlike an ordering rule, a check does
    /// not apply while a condition is unknown.
    pub(crate) fn certainly_applies(&self, selector: &Selector, at: usize) -> bool {
        let subject = self.subject(at);
        let is_computed = |text: String| placeholder::sole_origin(&text) == subject.origin;
        let is_decided = |path: &AttributePath| {
            leaves::planned(subject, path).iter().all(|leaf| {
                leaf.value.is_known()
                    || subject.origin.is_some() && leaf.text().is_some_and(is_computed)
            })
        };
        self.index.may_apply(selector, at, View::Planned)
            && selector.conditions.iter().all(|condition| is_decided(&condition.path))
    }

    /// Makes the checks of `user` run again before its call, with the final values of `others`.
    pub fn await_values<'o>(&self, user: usize, others: impl IntoIterator<Item = &'o usize>) {
        self.companions.borrow_mut().entry(user).or_default().extend(others);
    }

    /// The subjects that stand for the objects of `kind` which the selector finds in `user`.
    pub(crate) fn usages(&self, selector: &Selector, kind: &str, user: usize) -> Vec<Usage> {
        let paths = selector.extractor.paths().into_iter();
        let found = paths.flat_map(|path| leaves::planned(self.subject(user), path));
        let mut chains: Vec<(Usage, String)> = found
            .filter_map(|leaf| Some((Usage::start(user, leaf.is_new), leaf.text()?)))
            .collect();
        for name in &selector.links {
            chains =
                chains.iter().flat_map(|(usage, text)| self.follow(name, usage, text)).collect();
        }
        chains.iter().flat_map(|(usage, text)| self.definers_of(kind, usage, text)).collect()
    }

    /// The managed resource of `type_name` that an attribute of `user` refers to.
    pub fn find(&self, user: usize, attribute: &str, kind: &str, type_name: &str) -> Option<Usage> {
        let leaf = leaves::single(self.subject(user), attribute)?;
        let all = self.definers_of(kind, &Usage::start(user, leaf.is_new), &leaf.text()?);
        all.into_iter().find(|it| self.has_type(it.target, type_name))
    }

    /// Extends a chain along a link, and gives each new end with the text that it refers on to.
    fn follow(&self, name: &str, chain: &Usage, text: &str) -> Vec<(Usage, String)> {
        let (link, mut extended) = (&self.index.definitions.links[name], Vec::new());
        for (number, (selector, extractor)) in link.through.iter().enumerate() {
            let joining = self.cached(format_args!("link {name} {number}"), || {
                self.by_object(selector, &link.from)
            });
            for mut next in self.extend(&joining, &link.from, chain, text, |it| selector.covers(it))
            {
                next.via.push(next.target);
                let texts = self.index.texts(extractor, next.target, View::Planned);
                extended.extend(texts.into_iter().map(|text| (next.clone(), text)));
            }
        }
        extended
    }

    /// Extends a chain to the subjects that stand for the object which `text` names.
    fn definers_of(&self, kind: &str, chain: &Usage, text: &str) -> Vec<Usage> {
        let definers = self.cached(format_args!("kind {kind}"), || self.definers(kind));
        self.extend(&definers, kind, chain, text, |it| self.index.definitions.defines(it, kind))
    }

    /// Extends a chain to those of the `candidates` that `text` names. The index treats objects as
    /// one if their names are computed from the same unknowns. A direct reference to a resource of
    /// a candidate's type is therefore followed without the index.
    fn extend(
        &self,
        candidates: &SubjectsByObject,
        kind: &str,
        chain: &Usage,
        text: &str,
        is_candidate: impl Fn(&Resource) -> bool,
    ) -> Vec<Usage> {
        let object = self.index.resolve(kind, text, chain.target);
        let source =
            self.source_of(text).map(|it| it.0).filter(|&at| is_candidate(self.index.resource(at)));
        let is_clear =
            self.index.is_certain(kind, object) || source.is_none() && placeholder::is_exact(text);
        let others = candidates.get(&object).filter(|_| is_clear).into_iter().flatten().copied();
        let targets = source.into_iter().chain(others.filter(|&at| Some(at) != source));
        let is_certain =
            |target| chain.is_certain && self.certainly_names(chain.target, text, target);
        targets
            .map(|target| Usage { target, is_certain: is_certain(target), ..chain.clone() })
            .collect()
    }

    /// A reference is certain if it is computed from the target alone, if it is one of the target's
    /// full identifiers, or if it is a bare name and both resources are in the same place.
    fn certainly_names(&self, user: usize, text: &str, target: usize) -> bool {
        let (index, named) = (self.index, self.subject(target));
        if named.origin.is_some_and(|origin| placeholder::origins(text) == [origin].into()) {
            return true;
        }
        let conventions = index.definitions.conventions_for(&named.address.resource.type_name);
        conventions.and_then(|it| (it.is_identified_by)(named, text)).unwrap_or_else(|| {
            placeholder::sole_origin(text).is_none()
                && index.placement(user) == index.placement(target)
        })
    }

    /// Keeps one subject of each type for each object, since many aliases may stand for one object.
    fn definers(&self, kind: &str) -> SubjectsByObject {
        let mut all = BTreeMap::new();
        for (number, (types, paths)) in
            self.index.definitions.kinds[kind].defined_by.iter().enumerate()
        {
            for at in self.index.of_types(types) {
                let texts = |path| attribute::texts(self.subject(at), View::Planned, path);
                if let Some(text) = paths.iter().flat_map(texts).next() {
                    all.entry((self.index.resolve(kind, &text, at), number)).or_insert(at);
                }
            }
        }
        grouped(all.into_iter().map(|((object, _), at)| (object, at)))
    }

    /// The resources that a selector such as `TYPE.ATTRIBUTE` finds, by the objects of `kind` that
    /// they may refer to.
    pub fn referring(&self, selector: &str, kind: &str) -> Rc<SubjectsByObject> {
        self.cached(format_args!("referring {selector} {kind}"), || {
            Selector::parse(selector).map(|it| self.by_object(&it, kind)).unwrap_or_default()
        })
    }

    fn by_object(&self, selector: &Selector, kind: &str) -> SubjectsByObject {
        let references = self.index.select_all(selector, kind, View::Planned);
        grouped(references.into_iter().map(|it| (it.object, it.subject)))
    }
}

fn grouped(pairs: impl Iterator<Item = (ObjectId, usize)>) -> SubjectsByObject {
    let mut groups = SubjectsByObject::new();
    pairs.for_each(|(object, at)| groups.entry(object).or_default().push(at));
    groups
}
