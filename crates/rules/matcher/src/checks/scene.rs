//! How the subjects of a plan name each other, and how sure that is.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use trueup_model::rules::RuleSubject;
use trueup_model::{CheckStage, InstanceAddress, Resource};
use trueup_value::Origin;

use super::leaves;
use super::names::is_exact;
use crate::pack::{AttributePath, Reading, Selector};
use crate::survey::{Id, Survey, View, read, text};

pub(super) type Index = HashMap<Id, Vec<usize>>;

pub(super) struct Scene<'a> {
    pub survey: &'a Survey<'a>,
    pub moment: CheckStage,
    by_origin: HashMap<Origin, usize>,
    indexes: RefCell<HashMap<String, Rc<Index>>>,
    companions: RefCell<BTreeMap<usize, BTreeSet<usize>>>,
    /// What operators work out once for a whole plan.
    pub may_build_files: OnceCell<bool>,
    pub node_roles: OnceCell<BTreeSet<Id>>,
    pub inline_sizes: OnceCell<HashMap<(usize, String), usize>>,
    pub grants: RefCell<HashMap<usize, Rc<super::source_access::Grants>>>,
}

/// One subject naming the object that another stands for.
#[derive(Clone)]
pub(super) struct Use {
    pub user: usize,
    /// The subjects on the way, such as the function between a distribution and a role.
    pub via: Vec<usize>,
    pub target: usize,
    /// It cannot be an object of the same name elsewhere, or another version.
    pub is_sure: bool,
    /// The user starts to name it with this plan.
    pub is_new: bool,
}

impl<'a> Scene<'a> {
    pub(super) fn new(survey: &'a Survey<'a>, moment: CheckStage) -> Self {
        let origins = survey.subjects.iter().enumerate();
        Self {
            survey,
            moment,
            by_origin: origins.filter_map(|(at, it)| Some((it.origin?, at))).collect(),
            indexes: RefCell::default(),
            companions: RefCell::default(),
            may_build_files: OnceCell::new(),
            node_roles: OnceCell::new(),
            inline_sizes: OnceCell::new(),
            grants: RefCell::default(),
        }
    }

    pub(super) fn subject(&self, at: usize) -> &'a RuleSubject<'a> {
        &self.survey.subjects[at]
    }

    pub(super) fn is_in_focus(&self, at: usize) -> bool {
        self.moment != CheckStage::Call || at == 0
    }

    pub(super) fn has_type(&self, at: usize, type_name: &str) -> bool {
        let address = self.subject(at).address;
        address.is_managed() && *address.resource.type_name == *type_name
    }

    pub(super) fn of_type(&self, type_name: &str) -> impl Iterator<Item = usize> {
        (0..self.survey.subjects.len()).filter(move |&at| self.has_type(at, type_name))
    }

    pub(super) fn with_origin(&self, origin: Origin) -> Option<usize> {
        self.by_origin.get(&origin).copied()
    }

    /// The subject and the attribute whose unknown value the whole of `text` is.
    pub(super) fn source_of<'t>(&self, text: &'t str) -> Option<(usize, &'t str)> {
        let at = self.with_origin(text::sole_origin(text)?)?;
        Some((at, super::tree::unknown_attributes(text).next()?))
    }

    /// Unlike an order, a check does not apply where a condition is unknown.
    pub(super) fn surely_applies(&self, selector: &Selector, at: usize) -> bool {
        let subject = self.subject(at);
        let is_settled = |path: &AttributePath| {
            leaves::planned(subject, path).iter().all(|leaf| {
                let is_filled_in = |it: String| text::sole_origin(&it) == subject.origin;
                leaf.value.is_known()
                    || subject.origin.is_some() && leaf.text().is_some_and(is_filled_in)
            })
        };
        self.survey.applies(selector, at, View::Planned)
            && selector.conditions.iter().all(|condition| is_settled(&condition.path))
    }

    /// Has the checks of `user` run again with the final values of `others`.
    pub(super) fn await_values<'o>(
        &self,
        user: usize,
        others: impl IntoIterator<Item = &'o usize>,
    ) {
        self.companions.borrow_mut().entry(user).or_default().extend(others);
    }

    pub(super) fn companions(&self) -> BTreeMap<InstanceAddress, Vec<InstanceAddress>> {
        let address = |at: usize| self.subject(at).address.clone();
        let all = self.companions.take().into_iter();
        all.map(|(user, others)| (address(user), others.into_iter().map(address).collect()))
            .collect()
    }

    pub(super) fn uses(&self, selector: &Selector, kind: &str, user: usize) -> Vec<Use> {
        let paths = selector.reading.paths().into_iter();
        let named = paths.flat_map(|path| leaves::planned(self.subject(user), path));
        let start = |is_new| Use { user, via: Vec::new(), target: user, is_sure: true, is_new };
        let mut open: Vec<(Use, String)> =
            named.filter_map(|leaf| Some((start(leaf.is_new), leaf.text()?))).collect();
        for name in &selector.hops {
            open = open.iter().flat_map(|(so_far, text)| self.cross(name, so_far, text)).collect();
        }
        open.iter().flat_map(|(so_far, text)| self.ends(kind, so_far, text)).collect()
    }

    /// The managed resource of `type_name` that an attribute of `user` names.
    pub(super) fn find(
        &self,
        user: usize,
        attribute: &str,
        kind: &str,
        type_name: &str,
    ) -> Option<Use> {
        let leaf = leaves::single(self.subject(user), attribute)?;
        let start = Use { user, via: Vec::new(), target: user, is_sure: true, is_new: leaf.is_new };
        let all = self.ends(kind, &start, &leaf.text()?);
        all.into_iter().find(|it| self.has_type(it.target, type_name))
    }

    fn cross(&self, name: &str, so_far: &Use, text: &str) -> Vec<(Use, String)> {
        let (link, mut onward) = (&self.survey.library.links[name], Vec::new());
        for (number, (selector, reading)) in link.through.iter().enumerate() {
            let index = self.index(format!("link {name} {number}"), || {
                let selectors = std::slice::from_ref(selector);
                let all = self.survey.select(selectors, &link.from, View::Planned, |_| true);
                all.into_iter().map(|it| (it.object, it.subject)).collect()
            });
            for mut next in self.among(&index, &link.from, so_far, text, |it| selector.covers(it)) {
                next.via.push(next.target);
                let texts = self.survey.texts(reading, next.target, View::Planned);
                onward.extend(texts.into_iter().map(|text| (next.clone(), text)));
            }
        }
        onward
    }

    fn ends(&self, kind: &str, so_far: &Use, text: &str) -> Vec<Use> {
        self.among(&self.definers(kind), kind, so_far, text, |it| self.defines(it, kind))
    }

    /// Whether the resource stands for an object of that kind.
    pub(super) fn defines(&self, resource: &Resource, kind: &str) -> bool {
        self.survey.library.kinds[kind].defined_by.iter().any(|(types, _)| types.has(resource))
    }

    /// A survey takes objects whose names are computed from the same unknowns to be one, so a
    /// reference to a subject of the types that `index` holds is followed directly.
    fn among(
        &self,
        index: &Index,
        kind: &str,
        so_far: &Use,
        text: &str,
        is_indexed: impl Fn(&Resource) -> bool,
    ) -> Vec<Use> {
        let resource = |at: usize| &self.subject(at).address.resource;
        let object = self.survey.resolve(kind, text, so_far.target);
        let source = self.source_of(text).map(|(at, _)| at).filter(|&at| is_indexed(resource(at)));
        let is_clear = self.survey.is_certain(kind, object) || source.is_none() && is_exact(text);
        let others = index.get(&object).filter(|_| is_clear).into_iter().flatten().copied();
        let targets = source.into_iter().chain(others.filter(|&at| Some(at) != source));
        let uses = targets.map(|target| Use {
            target,
            is_sure: so_far.is_sure && self.surely_names(so_far.target, text, target),
            ..so_far.clone()
        });
        uses.collect()
    }

    fn surely_names(&self, user: usize, text: &str, target: usize) -> bool {
        let (named, places) =
            (self.subject(target), [user, target].map(|it| self.survey.place(it)));
        if named.origin.is_some_and(|origin| text::origins(text) == [origin].into()) {
            return true;
        }
        if text.contains(':') {
            let is = |name, it: &str| leaves::known_text(named, name).as_deref() == Some(it);
            // Once publishing is off, the last version may have other settings than the function.
            return is("arn", text) || is("qualified_arn", text) && is("publish", "true");
        }
        text::sole_origin(text).is_none()
            && (places[0].provider, &places[0].region) == (places[1].provider, &places[1].region)
    }

    /// One subject of each type for each object, since many aliases may stand for one function.
    fn definers(&self, kind: &str) -> Rc<Index> {
        self.index(format!("kind {kind}"), || {
            let mut all = BTreeMap::new();
            for (number, (types, paths)) in
                self.survey.library.kinds[kind].defined_by.iter().enumerate()
            {
                for (at, subject) in self.survey.subjects.iter().enumerate() {
                    let paths = paths.iter().filter(|_| types.has(&subject.address.resource));
                    let mut texts =
                        paths.flat_map(|path| read::texts(subject, View::Planned, path));
                    if let Some(text) = texts.next() {
                        all.entry((self.survey.resolve(kind, &text, at), number)).or_insert(at);
                    }
                }
            }
            all.into_iter().map(|((object, _), at)| (object, at)).collect()
        })
    }

    /// The resources of `type_name`, by the objects of `kind` that their `attribute` may name.
    pub(super) fn naming(&self, type_name: &str, attribute: &str, kind: &str) -> Rc<Index> {
        self.index(format!("naming {type_name} {attribute}"), || {
            let Ok(mut selector) = Selector::parse(type_name) else { return Vec::new() };
            selector.reading = Reading::Attribute(leaves::own(attribute));
            let all = self.survey.select(&[selector], kind, View::Planned, |_| true);
            all.into_iter().map(|it| (it.object, it.subject)).collect()
        })
    }

    fn index(&self, key: String, pairs: impl FnOnce() -> Vec<(Id, usize)>) -> Rc<Index> {
        if let Some(known) = self.indexes.borrow().get(&key) {
            return known.clone();
        }
        let mut index = Index::new();
        pairs().into_iter().for_each(|(object, at)| index.entry(object).or_default().push(at));
        self.indexes.borrow_mut().entry(key).or_insert(Rc::new(index)).clone()
    }
}
