//! An index of a plan's resources, and of the remote objects that each one refers to.

mod objects;

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use trueup_model::rules::RuleSubject;
use trueup_model::{Action, ProviderAddress, Resource, ResourceMode};
use trueup_value::{Origin, Str};

use crate::attribute::{self, View};
use crate::definitions::{Definitions, Grant, ScopeSource};
use crate::pattern::TypePattern;
use crate::placeholder;
use crate::policy::{Policy, PolicyDialect};
use crate::selector::{AttributePath, Extractor, Selector, TemplatePart};
use objects::ObjectTable;
pub use objects::{ObjectId, Placement};

/// A template with several lists in it gives at most this many texts.
const MAX_COMBINATIONS: usize = 1000;

/// A subject, and an object that it refers to directly or through links.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Reference {
    pub object: ObjectId,
    pub subject: usize,
    /// The subject that supplied the first link, if any was followed.
    pub through: Option<usize>,
}

/// For each object that a link starts from, the objects that it leads to and the joining subjects.
pub(crate) type LinkTargets = HashMap<ObjectId, Vec<(ObjectId, usize)>>;

/// The objects of a kind and the targets of a link are worked out when they are first needed.
pub struct ResourceIndex<'a> {
    pub(crate) definitions: &'a Definitions,
    pub subjects: &'a [RuleSubject<'a>],
    /// In an audit there is no state, so an unknown is more often a variable than a result.
    pub(crate) is_audit: bool,
    by_type: BTreeMap<(ResourceMode, &'a str), Vec<usize>>,
    by_origin: HashMap<Origin, usize>,
    placements: Vec<Placement>,
    objects: HashMap<&'a str, OnceCell<RefCell<ObjectTable<'a>>>>,
    links: RefCell<HashMap<(&'a str, View), Rc<LinkTargets>>>,
}

impl<'a> ResourceIndex<'a> {
    pub(crate) fn new(definitions: &'a Definitions, subjects: &'a [RuleSubject<'a>]) -> Self {
        let mut by_type = BTreeMap::<_, Vec<usize>>::new();
        for (at, subject) in subjects.iter().enumerate() {
            let resource = &subject.address.resource;
            by_type.entry((resource.mode, &*resource.type_name)).or_default().push(at);
        }
        let origins = subjects.iter().enumerate().filter_map(|(at, it)| Some((it.origin?, at)));
        let index = Self {
            definitions,
            subjects,
            is_audit: false,
            by_type,
            by_origin: origins.collect(),
            placements: Vec::new(),
            objects: definitions.kinds.keys().map(|name| (&**name, OnceCell::new())).collect(),
            links: RefCell::default(),
        };
        Self { placements: index.find_placements(), ..index }
    }

    fn find_placements(&self) -> Vec<Placement> {
        let unknown = vec![None; self.definitions.scopes.len()];
        let (mut numbers, mut placements) = (HashMap::<&ProviderAddress, usize>::new(), Vec::new());
        for subject in self.subjects {
            let next = numbers.len();
            let provider = *numbers.entry(subject.provider).or_insert(next);
            placements.push(Placement { provider, scopes: unknown.clone() });
        }
        let mut of_providers = vec![unknown; numbers.len()];
        for source in &self.definitions.scope_sources {
            for (selector, at) in self.each_covered(&source.selectors) {
                let value = match self.definitions.scopes[source.scope].argument {
                    Some(_) => &mut placements[at].scopes[source.scope],
                    None => &mut of_providers[placements[at].provider][source.scope],
                };
                *value = value.take().or_else(|| self.read_scope(source, selector, at));
            }
        }
        for Placement { provider, scopes } in &mut placements {
            for (own, shared) in scopes.iter_mut().zip(&of_providers[*provider]) {
                *own = own.take().or_else(|| shared.clone());
            }
        }
        placements
    }

    fn read_scope(&self, source: &ScopeSource, selector: &Selector, at: usize) -> Option<Str> {
        let paths = selector.extractor.paths();
        let mut texts = [View::Planned, View::Prior].into_iter().flat_map(|view| {
            paths.iter().flat_map(move |it| attribute::texts(&self.subjects[at], view, it))
        });
        let text = texts.find(|text| placeholder::is_known(text))?;
        let Some(pattern) = &source.pattern else { return Some(text.into()) };
        Some(pattern.captures(&text)?.get(1)?.as_str().into())
    }

    pub fn placement(&self, at: usize) -> &Placement {
        &self.placements[at]
    }

    pub(crate) fn resource(&self, at: usize) -> &'a Resource {
        &self.subjects[at].address.resource
    }

    pub(crate) fn action(&self, at: usize) -> Action {
        self.subjects[at].action
    }

    pub(crate) fn grant(&self, at: usize) -> Option<&'a Grant> {
        self.definitions.grant(self.resource(at))
    }

    pub(crate) fn dialect(&self, at: usize) -> Option<&'static dyn PolicyDialect> {
        self.definitions.dialect(&self.resource(at).type_name)
    }

    pub(crate) fn with_origin(&self, origin: Origin) -> Option<usize> {
        self.by_origin.get(&origin).copied()
    }

    /// Pairs each selector with each subject of its types. Conditions are not tested.
    pub(crate) fn each_covered<'s>(
        &'s self,
        selectors: &'s [Selector],
    ) -> impl Iterator<Item = (&'s Selector, usize)> {
        selectors.iter().flat_map(|selector| {
            let covered =
                self.of_types(&selector.types).filter(|&at| selector.covers(self.resource(at)));
            covered.map(move |at| (selector, at))
        })
    }

    pub(crate) fn of_types<'s>(
        &'s self,
        types: &'s TypePattern,
    ) -> impl Iterator<Item = usize> + use<'s, 'a> {
        let prefix = types.name.split('*').next().unwrap_or_default();
        let by_type: &'s BTreeMap<(ResourceMode, &'s str), Vec<usize>> = &self.by_type;
        let near = by_type.range((types.mode, prefix)..);
        let near = near
            .take_while(move |((mode, name), _)| *mode == types.mode && name.starts_with(prefix));
        let matching = near.filter(|(_, all)| types.matches(self.resource(all[0])));
        matching.flat_map(|(_, all)| all.iter().copied())
    }

    /// The objects of `kind` that the selectors find in the `wanted` subjects, sorted and without
    /// repeats.
    pub(crate) fn select(
        &self,
        selectors: &[Selector],
        kind: &str,
        view: View,
        wanted: impl Fn(&RuleSubject<'_>) -> bool,
    ) -> Vec<Reference> {
        let mut all = Vec::new();
        for (selector, subject) in self.each_covered(selectors) {
            if wanted(&self.subjects[subject]) && self.may_apply(selector, subject, view) {
                all.extend(self.follow(selector, kind, subject, view));
            }
        }
        all.sort_unstable();
        all.dedup();
        all
    }

    /// Every reference that one selector finds, whatever the plan does to the subjects.
    pub(crate) fn select_all(&self, selector: &Selector, kind: &str, view: View) -> Vec<Reference> {
        self.select(std::slice::from_ref(selector), kind, view, |_| true)
    }

    /// Whether the selector's conditions may hold. A condition on an unknown value lets the subject
    /// through, because too much order is safer than too little.
    pub(crate) fn may_apply(&self, selector: &Selector, at: usize, view: View) -> bool {
        let subject = &self.subjects[at];
        !view.of(subject).is_null()
            && selector.conditions.iter().all(|condition| {
                let texts = attribute::texts(subject, view, &condition.path);
                let (known, mut unknown): (Vec<_>, Vec<_>) =
                    texts.iter().partition(|it| placeholder::is_known(it));
                let matches = known.iter().any(|text| condition.pattern.is_match(text));
                // What the provider will compute for an unset attribute is assumed not to match.
                unknown.retain(|it| placeholder::sole_origin(it) != subject.origin);
                // An audit's order ends up in `depends_on`, so there the known parts must match.
                let may_match =
                    unknown.iter().any(|it| !self.is_audit || condition.pattern.is_match(it));
                if condition.is_negated { !matches } else { matches || may_match }
            })
    }

    fn follow(
        &self,
        selector: &Selector,
        kind: &str,
        subject: usize,
        view: View,
    ) -> Vec<Reference> {
        let links = &self.definitions.links;
        let start = selector.links.first().map_or(kind, |name| &links[name].from);
        let objects = self.identify(&selector.extractor, start, subject, view).into_iter();
        let mut found =
            Vec::from_iter(objects.map(|object| Reference { object, subject, through: None }));
        for (name, link) in selector.links.iter().filter_map(|name| links.get_key_value(name)) {
            let (targets, mut next) = (self.link_targets(name, view), Vec::new());
            for from in &found {
                for &(object, by) in targets.get(&from.object).into_iter().flatten() {
                    next.push(Reference { object, subject, through: from.through.or(Some(by)) });
                }
            }
            // A link within one kind, such as from an alias to its key, keeps its starting points.
            next.extend(found.into_iter().filter(|_| link.from == link.to));
            next.sort_unstable();
            next.dedup();
            found = next;
        }
        found
    }

    pub(crate) fn link_targets(&self, name: &'a str, view: View) -> Rc<LinkTargets> {
        if let Some(known) = self.links.borrow().get(&(name, view)) {
            return known.clone();
        }
        let (link, mut all) = (&self.definitions.links[name], LinkTargets::new());
        for (selector, extractor) in &link.through {
            for from in self.select_all(selector, &link.from, view) {
                let targets = self.identify(extractor, &link.to, from.subject, view).into_iter();
                all.entry(from.object).or_default().extend(targets.map(|to| (to, from.subject)));
            }
        }
        self.links.borrow_mut().entry((name, view)).or_insert(Rc::new(all)).clone()
    }

    /// The objects that the extracted texts may name. An unknown that is not certainly one object
    /// may be any of the objects that it is computed from.
    fn identify(
        &self,
        extractor: &Extractor,
        kind: &str,
        at: usize,
        view: View,
    ) -> BTreeSet<ObjectId> {
        let mut found = BTreeSet::new();
        for text in self.texts(extractor, at, view) {
            let id = self.resolve(kind, &text, at);
            found.insert(id);
            if !self.is_certain(kind, id) {
                let objects = self.objects(kind).borrow();
                found.extend(self.sources(&text, at).filter_map(|it| objects.defined_by(it)));
            }
        }
        found
    }

    /// The origins of a text. A resource of another provider, such as `terraform_data`, may only
    /// pass a value on, so the origins of its arguments are included.
    fn sources(&self, text: &str, user: usize) -> impl Iterator<Item = Origin> {
        let source = &self.subjects[user].provider.source;
        placeholder::origins(text).into_iter().flat_map(move |origin| {
            let subject = self.with_origin(origin).map(|at| &self.subjects[at]);
            let foreign = subject.filter(|it| it.provider.source != *source);
            let passed_on = foreign.map(|it| it.config.deep_marks().origins.to_set());
            passed_on.into_iter().flatten().chain([origin])
        })
    }

    pub(crate) fn texts(&self, extractor: &Extractor, at: usize, view: View) -> Vec<String> {
        match extractor {
            Extractor::Attribute(path) => attribute::texts(&self.subjects[at], view, path),
            Extractor::Principals(path) => {
                let policies = self.policies(path, at, view).into_iter().flatten();
                let principals =
                    policies.filter_map(|it| Some(self.dialect(at)?.allowed_principals(&it)));
                principals.flatten().collect()
            }
            Extractor::Template(parts) => parts.iter().fold(vec![String::new()], |starts, part| {
                let ends = self.template_texts(part, at, view);
                let all =
                    starts.iter().flat_map(|start| ends.iter().map(|end| start.clone() + end));
                all.take(MAX_COMBINATIONS).collect()
            }),
        }
    }

    fn template_texts(&self, part: &TemplatePart, at: usize, view: View) -> Vec<String> {
        match part {
            TemplatePart::Text(text) => vec![text.clone()],
            TemplatePart::Attribute(path, None) => attribute::texts(&self.subjects[at], view, path),
            TemplatePart::Attribute(path, Some(kind)) => {
                let texts = attribute::texts(&self.subjects[at], view, path).into_iter();
                texts.map(|text| format!("<{kind}{}>", self.resolve(kind, &text, at).0)).collect()
            }
        }
    }

    /// The policy documents at `path` of a subject, with `None` for each one that cannot be read.
    pub(crate) fn policies(
        &self,
        path: &AttributePath,
        at: usize,
        view: View,
    ) -> Vec<Option<Policy>> {
        let (dialect, subjects) = (self.dialect(at), self.subjects);
        let lookup = |origin| self.with_origin(origin).map(|at| &subjects[at]);
        let documents = attribute::values(&subjects[at], view, path).into_iter();
        documents.map(|it| dialect?.parse(&it).or_else(|| dialect?.predict(&it, &lookup))).collect()
    }

    /// The object of `kind` that `text` names when the subject `user` uses it.
    pub fn resolve(&self, kind: &str, text: &str, user: usize) -> ObjectId {
        self.objects(kind).borrow_mut().resolve(text, &self.placements[user])
    }

    /// Whether the object cannot turn out to be another one once its name is known.
    pub(crate) fn is_certain(&self, kind: &str, id: ObjectId) -> bool {
        self.objects(kind).borrow().is_certain(id)
    }

    fn objects(&self, name: &str) -> &RefCell<ObjectTable<'a>> {
        self.objects[name].get_or_init(|| {
            let kind = &self.definitions.kinds[name];
            let mut objects = ObjectTable::new(kind, &self.definitions.scopes);
            for (types, paths) in &kind.defined_by {
                for (at, view) in self.of_types(types).flat_map(|at| View::BOTH.map(|it| (at, it)))
                {
                    let (subject, placement) = (&self.subjects[at], &self.placements[at]);
                    let texts = paths.iter().flat_map(|path| attribute::texts(subject, view, path));
                    let origin = subject.origin.filter(|_| view == View::Planned);
                    objects.define(
                        &Vec::from_iter(texts),
                        placement,
                        origin,
                        subject.address.is_managed(),
                    );
                }
            }
            RefCell::new(objects)
        })
    }
}
