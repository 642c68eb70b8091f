//! A plan as rules see it: which remote objects each resource names, before and after.

pub(crate) mod documents;
mod identity;
pub(crate) mod read;
pub(crate) mod text;

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use trueup_model::rules::RuleSubject;
use trueup_model::{ProviderAddress, ResourceMode};
use trueup_value::{Origin, Value};

use crate::pack::{Library, Part, Reading, Selector, Types};
use identity::{Definer, Objects};
pub(crate) use identity::{Id, Place};

/// A template with several lists in it gives at most this many texts.
const MAX_COMBINATIONS: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum View {
    Prior,
    Planned,
}

impl View {
    pub(crate) fn of<'s>(self, subject: &RuleSubject<'s>) -> &'s Value {
        match self {
            Self::Prior => subject.prior,
            Self::Planned => subject.planned,
        }
    }
}

/// An object that a subject names.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Named {
    pub object: Id,
    pub subject: usize,
    /// The subject that supplied the first link on the way, if there was one.
    pub through: Option<usize>,
}

/// For each object that a link starts from, the objects that it leads to, and through which subject.
pub(crate) type Crossings = HashMap<Id, Vec<(Id, usize)>>;

pub(crate) struct Survey<'a> {
    pub library: &'a Library,
    pub subjects: &'a [RuleSubject<'a>],
    /// An unknown is more often an input than a result.
    pub is_audit: bool,
    by_type: BTreeMap<(ResourceMode, &'a str), Vec<usize>>,
    by_origin: HashMap<Origin, usize>,
    places: Vec<Place>,
    objects: HashMap<&'a str, OnceCell<RefCell<Objects<'a>>>>,
    links: RefCell<HashMap<(&'a str, View), Rc<Crossings>>>,
}

impl<'a> Survey<'a> {
    pub(crate) fn new(library: &'a Library, subjects: &'a [RuleSubject<'a>]) -> Self {
        let mut by_type = BTreeMap::<_, Vec<usize>>::new();
        for (at, subject) in subjects.iter().enumerate() {
            let resource = &subject.address.resource;
            by_type.entry((resource.mode, &*resource.type_name)).or_default().push(at);
        }
        let origins = subjects.iter().enumerate().filter_map(|(at, it)| Some((it.origin?, at)));
        let mut survey = Self {
            library,
            subjects,
            is_audit: false,
            by_type,
            by_origin: origins.collect(),
            places: Vec::new(),
            objects: library.kinds.keys().map(|name| (&**name, OnceCell::new())).collect(),
            links: RefCell::default(),
        };
        survey.places = survey.find_places();
        survey
    }

    fn find_places(&self) -> Vec<Place> {
        let mut numbers = HashMap::<&ProviderAddress, usize>::new();
        let mut places = Vec::new();
        for subject in self.subjects {
            let next = numbers.len();
            let provider = *numbers.entry(subject.provider).or_insert(next);
            places.push(Place { provider, ..Place::default() });
        }
        let known = |selector: &Selector, at: usize| {
            let paths = selector.reading.paths();
            let texts = [View::Planned, View::Prior].into_iter().flat_map(|view| {
                paths.iter().flat_map(move |it| read::texts(&self.subjects[at], view, it))
            });
            texts.into_iter().find(|text| text::is_known(text))
        };
        let mut accounts = vec![None; numbers.len()];
        for sources in &self.library.places {
            for (selector, at) in self.each_covered(&sources.account) {
                let account = &mut accounts[places[at].provider];
                *account = account.take().or_else(|| match &sources.account_pattern {
                    Some(pattern) => {
                        Some(pattern.captures(&known(selector, at)?)?.get(1)?.as_str().to_owned())
                    }
                    None => known(selector, at),
                });
            }
            for (selector, at) in self.each_covered(&sources.region) {
                places[at].region = places[at].region.take().or_else(|| known(selector, at));
            }
        }
        places.iter_mut().for_each(|place| place.account = accounts[place.provider].clone());
        places
    }

    pub(crate) fn place(&self, at: usize) -> &Place {
        &self.places[at]
    }

    /// Each selector, with each subject of its types.
    pub(crate) fn each_covered<'s>(
        &'s self,
        selectors: &'s [Selector],
    ) -> impl Iterator<Item = (&'s Selector, usize)> {
        selectors.iter().flat_map(|selector| {
            let covers = |at: &usize| selector.covers(&self.subjects[*at].address.resource);
            self.of_types(&selector.types).filter(covers).map(move |at| (selector, at))
        })
    }

    fn of_types<'s>(&'s self, types: &'s Types) -> impl Iterator<Item = usize> + use<'s, 'a> {
        let prefix = types.name.split('*').next().unwrap_or_default();
        let by_type: &'s BTreeMap<(ResourceMode, &'s str), Vec<usize>> = &self.by_type;
        let near = by_type.range((types.mode, prefix)..);
        let near = near
            .take_while(move |((mode, name), _)| *mode == types.mode && name.starts_with(prefix));
        let fitting = near.filter(|(_, all)| types.has(&self.subjects[all[0]].address.resource));
        fitting.flat_map(|(_, all)| all.iter().copied())
    }

    /// The objects of `kind` that the `wanted` subjects name, sorted and without repeats.
    pub(crate) fn select(
        &self,
        selectors: &[Selector],
        kind: &str,
        view: View,
        wanted: impl Fn(&RuleSubject<'_>) -> bool,
    ) -> Vec<Named> {
        let mut all = Vec::new();
        for (selector, subject) in self.each_covered(selectors) {
            if wanted(&self.subjects[subject]) && self.applies(selector, subject, view) {
                all.extend(self.follow(selector, kind, subject, view));
            }
        }
        all.sort_unstable();
        all.dedup();
        all
    }

    /// A condition on an unknown value lets the subject through: too much order is the safe side.
    pub(crate) fn applies(&self, selector: &Selector, at: usize, view: View) -> bool {
        let subject = &self.subjects[at];
        !view.of(subject).is_null()
            && selector.conditions.iter().all(|condition| {
                let texts = read::texts(subject, view, &condition.path);
                let (known, unknown): (Vec<_>, Vec<_>) =
                    texts.iter().partition(|it| text::is_known(it));
                let matches = known.iter().any(|text| condition.pattern.is_match(text));
                // What the provider will fill in for an unset attribute is taken not to match.
                let mut open = unknown.iter().filter(|it| text::sole_origin(it) != subject.origin);
                // An audit's order is written down, so there the known parts must bear it out.
                let is_open = open.any(|text| !self.is_audit || condition.pattern.is_match(text));
                if condition.is_negated { !matches } else { matches || is_open }
            })
    }

    fn follow(&self, selector: &Selector, kind: &str, subject: usize, view: View) -> Vec<Named> {
        let links = &self.library.links;
        let start = selector.hops.first().map_or(kind, |name| &links[name].from);
        let objects = self.identify(&selector.reading, start, subject, view).into_iter();
        let mut named: Vec<Named> =
            objects.map(|object| Named { object, subject, through: None }).collect();
        for (name, link) in selector.hops.iter().filter_map(|name| links.get_key_value(name)) {
            let crossings = self.crossings(name, view);
            let onward = named.iter().flat_map(|from| {
                crossings.get(&from.object).into_iter().flatten().map(|&(object, by)| Named {
                    object,
                    subject,
                    through: from.through.or(Some(by)),
                })
            });
            let mut onward: Vec<Named> = onward.collect();
            // A link within one kind only adds other names for it.
            onward.extend(named.into_iter().filter(|_| link.from == link.to));
            onward.sort_unstable();
            onward.dedup();
            named = onward;
        }
        named
    }

    pub(crate) fn crossings(&self, name: &'a str, view: View) -> Rc<Crossings> {
        if let Some(known) = self.links.borrow().get(&(name, view)) {
            return known.clone();
        }
        let (link, mut crossings) = (&self.library.links[name], Crossings::new());
        for (selector, onward) in &link.through {
            for from in self.select(std::slice::from_ref(selector), &link.from, view, |_| true) {
                let targets = self.identify(onward, &link.to, from.subject, view).into_iter();
                crossings
                    .entry(from.object)
                    .or_default()
                    .extend(targets.map(|to| (to, from.subject)));
            }
        }
        self.links.borrow_mut().entry((name, view)).or_insert(Rc::new(crossings)).clone()
    }

    /// An unknown that is not plainly one object may be any of those that it is made from.
    fn identify(&self, reading: &Reading, kind: &str, at: usize, view: View) -> BTreeSet<Id> {
        let mut found = BTreeSet::new();
        for text in self.texts(reading, at, view) {
            let id = self.resolve(kind, &text, at);
            found.insert(id);
            if !self.is_certain(kind, id) {
                let objects = self.objects(kind).borrow();
                found.extend(self.behind(&text, at).filter_map(|it| objects.defined_by(it)));
            }
        }
        found
    }

    /// The origins of a text, and of what other providers' resources among them only pass on.
    fn behind(&self, text: &str, user: usize) -> impl Iterator<Item = Origin> {
        let source = &self.subjects[user].provider.source;
        text::origins(text).into_iter().flat_map(move |origin| {
            let subject = self.by_origin.get(&origin).map(|&at| &self.subjects[at]);
            let relay = subject.filter(|it| it.provider.source != *source);
            let passed = relay.map(|it| it.config.deep_marks().origins.to_set());
            passed.into_iter().flatten().chain([origin])
        })
    }

    pub(crate) fn texts(&self, reading: &Reading, at: usize, view: View) -> Vec<String> {
        let subject = &self.subjects[at];
        match reading {
            Reading::Attribute(path) => read::texts(subject, view, path),
            Reading::Principals(path) => {
                let policies = self.policies(path, at, view).into_iter().flatten();
                policies.flat_map(|policy| policy.principals()).collect()
            }
            Reading::Template(parts) => parts.iter().fold(vec![String::new()], |starts, part| {
                let ends = self.fill(part, at, view);
                let all = starts
                    .iter()
                    .flat_map(|start| ends.iter().map(move |end| format!("{start}{end}")));
                all.take(MAX_COMBINATIONS).collect()
            }),
        }
    }

    fn fill(&self, part: &Part, at: usize, view: View) -> Vec<String> {
        match part {
            Part::Text(text) => vec![text.clone()],
            Part::Hole(path, None) => read::texts(&self.subjects[at], view, path),
            Part::Hole(path, Some(kind)) => {
                let texts = read::texts(&self.subjects[at], view, path).into_iter();
                texts.map(|text| format!("<{kind}{}>", self.resolve(kind, &text, at).0)).collect()
            }
        }
    }

    pub(crate) fn resolve(&self, kind: &str, text: &str, user: usize) -> Id {
        self.objects(kind).borrow_mut().resolve(text, &self.places[user])
    }

    /// Whether the object cannot turn out to be another one once its name is known.
    pub(crate) fn is_certain(&self, kind: &str, id: Id) -> bool {
        self.objects(kind).borrow().is_certain(id)
    }

    fn objects(&self, name: &str) -> &RefCell<Objects<'a>> {
        self.objects[name].get_or_init(|| {
            let kind = &self.library.kinds[name];
            let mut objects = Objects::new(kind);
            for (types, paths) in &kind.defined_by {
                for (at, view) in
                    self.of_types(types).flat_map(|at| [(at, View::Prior), (at, View::Planned)])
                {
                    let subject = &self.subjects[at];
                    let texts = paths.iter().flat_map(|path| read::texts(subject, view, path));
                    let definer = Definer {
                        place: &self.places[at],
                        origin: subject.origin.filter(|_| view == View::Planned),
                        is_managed: subject.address.is_managed(),
                    };
                    objects.define(&texts.collect::<Vec<_>>(), &definer);
                }
            }
            RefCell::new(objects)
        })
    }
}
