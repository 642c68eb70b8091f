//! The remote objects of one kind, and which of them a name or identifier refers to.

use std::collections::HashMap;

use trueup_value::{Origin, Str};

use crate::conventions::Scope;
use crate::definitions::ObjectKind;
use crate::placeholder;

/// One remote object among those of its kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ObjectId(pub(crate) u32);

/// Where in the cloud a resource or an object is, as far as the plan shows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement {
    /// The number of the provider configuration. It breaks ties when scopes are not known.
    pub provider: usize,
    /// The value of each scope, if it is known. A resource has an entry for every scope of every
    /// cloud. An object has one for each scope of its kind.
    pub(crate) scopes: Vec<Option<Str>>,
}

pub(super) struct ObjectTable<'a> {
    kind: &'a ObjectKind,
    scopes: &'a [&'static Scope],
    objects: Vec<Object>,
    by_name: HashMap<String, Vec<ObjectId>>,
    by_origin: HashMap<Origin, ObjectId>,
}

struct Object {
    placement: Placement,
    /// A managed resource of the plan stands for this object.
    is_managed: bool,
    /// The object cannot turn out to be one of the others once its name is known.
    is_certain: bool,
}

impl<'a> ObjectTable<'a> {
    pub(super) fn new(kind: &'a ObjectKind, scopes: &'a [&'static Scope]) -> Self {
        let (objects, by_name, by_origin) = Default::default();
        Self { kind, scopes, objects, by_name, by_origin }
    }

    /// Records that a resource stands for one object, and that all of `texts` name that object.
    pub(super) fn define(
        &mut self,
        texts: &[String],
        of_resource: &Placement,
        origin: Option<Origin>,
        is_managed: bool,
    ) {
        let Some((first, others)) = texts.split_first() else { return };
        let (name, placement) = self.normalize(first, of_resource);
        // If the plan leaves it open, two managed resources are assumed to manage different
        // objects. That is so if their outermost scope is unknown, or if their names are computed.
        let is_another = |object: &Object| {
            let lacks_scope = |it: &Placement| it.scopes.first() == Some(&None);
            let is_elsewhere = object.placement.provider != placement.provider
                && (lacks_scope(&object.placement) || lacks_scope(&placement));
            is_managed && object.is_managed && (is_elsewhere || !placeholder::is_exact(&name))
        };
        let found = self.find(&name, &placement).filter(|id| !is_another(self.object(*id)));
        let is_generated = is_managed && placeholder::sole_origin(&name) == origin;
        let id = found.unwrap_or_else(|| self.add(name, placement));
        let object = &mut self.objects[id.0 as usize];
        object.is_managed |= is_managed;
        object.is_certain |= is_generated;
        for other in others {
            let (name, _) = self.normalize(other, of_resource);
            let named = self.by_name.entry(name).or_default();
            named.extend((!named.contains(&id)).then_some(id));
        }
        self.by_origin.extend(origin.map(|origin| (origin, id)));
    }

    /// The object that `text` names when a resource with the given placement uses it. The object is
    /// added if it is new.
    pub(super) fn resolve(&mut self, text: &str, of_user: &Placement) -> ObjectId {
        let (name, placement) = self.normalize(text, of_user);
        self.find(&name, &placement).unwrap_or_else(|| self.add(name, placement))
    }

    pub(super) fn defined_by(&self, origin: Origin) -> Option<ObjectId> {
        self.by_origin.get(&origin).copied()
    }

    pub(super) fn is_certain(&self, id: ObjectId) -> bool {
        self.object(id).is_certain
    }

    fn object(&self, id: ObjectId) -> &Object {
        &self.objects[id.0 as usize]
    }

    /// A scope whose value is unknown matches any value.
    fn find(&self, name: &str, wanted: &Placement) -> Option<ObjectId> {
        if let Some(id) = placeholder::sole_origin(name).and_then(|it| self.defined_by(it)) {
            return Some(id);
        }
        let matching = self.by_name.get(name)?.iter().filter(|id| {
            let mut scopes = self.object(**id).placement.scopes.iter().zip(&wanted.scopes);
            scopes.all(|(a, b)| a.is_none() || b.is_none() || a == b)
        });
        matching.min_by_key(|id| self.object(**id).placement.provider != wanted.provider).copied()
    }

    fn add(&mut self, name: String, placement: Placement) -> ObjectId {
        let (id, is_certain) = (ObjectId(self.objects.len() as u32), placeholder::is_known(&name));
        self.objects.push(Object { placement, is_managed: false, is_certain });
        self.by_name.entry(name).or_default().push(id);
        id
    }

    /// Splits an identifier into a name and scopes. A scope that the identifier does not state is
    /// taken from the resource that uses it.
    fn normalize(&self, text: &str, of_user: &Placement) -> (String, Placement) {
        let captures = self.kind.patterns.iter().find_map(|pattern| pattern.captures(text));
        let part = |name| Some(captures.as_ref()?.name(name)?.as_str()).filter(|it| !it.is_empty());
        let scopes = self.kind.scopes.iter().map(|&scope| match part(self.scopes[scope].name) {
            Some(text) => placeholder::is_known(text).then(|| text.into()),
            None => of_user.scopes[scope].clone(),
        });
        let name = part("name").unwrap_or(text);
        let name = if self.kind.ignore_case { name.to_lowercase() } else { name.to_owned() };
        (name, Placement { provider: of_user.provider, scopes: scopes.collect() })
    }
}
