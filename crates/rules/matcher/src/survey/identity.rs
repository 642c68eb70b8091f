//! The remote objects of one kind, and which of them a text names.

use std::collections::HashMap;

use trueup_value::Origin;

use super::text;
use crate::pack::{Kind, Scope};

/// One remote object among those of its kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Id(pub u32);

/// Where a resource or an object is, as far as the plan shows.
#[derive(Clone, Debug, Default)]
pub(crate) struct Place {
    /// The provider configuration, which settles a tie when accounts are not known.
    pub provider: usize,
    pub account: Option<String>,
    pub region: Option<String>,
}

pub(super) struct Objects<'a> {
    kind: &'a Kind,
    objects: Vec<Object>,
    by_name: HashMap<String, Vec<Id>>,
    by_origin: HashMap<Origin, Id>,
}

struct Object {
    place: Place,
    /// A managed resource stands for it.
    is_managed: bool,
    /// It cannot turn out to be one of the others.
    is_certain: bool,
}

/// A resource that stands for an object.
pub(super) struct Definer<'a> {
    pub place: &'a Place,
    pub origin: Option<Origin>,
    pub is_managed: bool,
}

impl<'a> Objects<'a> {
    pub(super) fn new(kind: &'a Kind) -> Self {
        Self { kind, objects: Vec::new(), by_name: HashMap::new(), by_origin: HashMap::new() }
    }

    /// Records that all of `texts` name one object.
    pub(super) fn define(&mut self, texts: &[String], definer: &Definer<'_>) {
        let Some((first, others)) = texts.split_first() else { return };
        let (name, place) = self.normalise(first, definer.place);
        // Two resources that each manage an object are taken to be in different places, or to get
        // different names, wherever the plan leaves that open.
        let is_rival = |object: &Object| {
            let is_elsewhere = object.place.provider != place.provider
                && self.kind.scope != Scope::Global
                && (object.place.account.is_none() || place.account.is_none());
            definer.is_managed && object.is_managed && (is_elsewhere || text::is_opaque(&name))
        };
        let found = self.find(&name, &place).filter(|id| !is_rival(&self.objects[id.0 as usize]));
        let is_generated = definer.is_managed && text::sole_origin(&name) == definer.origin;
        let id = found.unwrap_or_else(|| self.add(name, place));
        let object = &mut self.objects[id.0 as usize];
        object.is_managed |= definer.is_managed;
        object.is_certain |= is_generated;
        for other in others {
            let (name, _) = self.normalise(other, definer.place);
            let named = self.by_name.entry(name).or_default();
            named.extend((!named.contains(&id)).then_some(id));
        }
        self.by_origin.extend(definer.origin.map(|origin| (origin, id)));
    }

    /// The object that `text` names when a resource at `place` uses it.
    pub(super) fn resolve(&mut self, text: &str, place: &Place) -> Id {
        let (name, place) = self.normalise(text, place);
        self.find(&name, &place).unwrap_or_else(|| self.add(name, place))
    }

    pub(super) fn defined_by(&self, origin: Origin) -> Option<Id> {
        self.by_origin.get(&origin).copied()
    }

    pub(super) fn is_certain(&self, id: Id) -> bool {
        self.objects[id.0 as usize].is_certain
    }

    fn find(&self, name: &str, place: &Place) -> Option<Id> {
        if let Some(id) = text::sole_origin(name).and_then(|origin| self.defined_by(origin)) {
            return Some(id);
        }
        let place_of = |id: &Id| &self.objects[id.0 as usize].place;
        let agree = |a: &Option<String>, b: &Option<String>| a.is_none() || b.is_none() || a == b;
        let fitting = self.by_name.get(name)?.iter().filter(|id| {
            agree(&place_of(id).account, &place.account)
                && agree(&place_of(id).region, &place.region)
        });
        fitting.min_by_key(|id| place_of(id).provider != place.provider).copied()
    }

    fn add(&mut self, name: String, place: Place) -> Id {
        let id = Id(self.objects.len() as u32);
        self.objects.push(Object { place, is_managed: false, is_certain: text::is_known(&name) });
        self.by_name.entry(name).or_default().push(id);
        id
    }

    /// The name in `text`, and the object's place: what the text says, or else where its user is.
    fn normalise(&self, text: &str, user: &Place) -> (String, Place) {
        let captures = self.kind.patterns.iter().find_map(|pattern| pattern.captures(text));
        let part = |name| Some(captures.as_ref()?.name(name)?.as_str()).filter(|it| !it.is_empty());
        let stated = |name, usual: &Option<String>| match part(name) {
            Some(text) => text::is_known(text).then(|| text.to_owned()),
            None => usual.clone(),
        };
        let scope = self.kind.scope;
        let place = Place {
            provider: user.provider,
            account: stated("account", &user.account).filter(|_| scope != Scope::Global),
            region: stated("region", &user.region).filter(|_| scope == Scope::Region),
        };
        let name = part("name").unwrap_or(text);
        let name = if self.kind.ignore_case { name.to_lowercase() } else { name.to_owned() };
        (name, place)
    }
}
