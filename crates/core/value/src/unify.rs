//! Relations between types: which type converts to which, and the common type of several.

use std::collections::HashSet;
use std::sync::Arc;

use crate::Type;

impl Type {
    /// Whether a conversion from this type to `to` exists. It may still fail for a particular
    /// value.
    pub fn converts_to(&self, to: &Type) -> bool {
        let all = |element: &Type| self.parts().all(|part| part.converts_to(element));
        match (self, to) {
            (_, Type::Dynamic) | (Type::Dynamic, _) => true,
            _ if self == to => true,
            (Type::String, Type::Bool | Type::Number) => true,
            (Type::Bool | Type::Number, Type::String) => true,
            (Type::List(_) | Type::Set(_), Type::List(element) | Type::Set(element))
            | (Type::Map(_), Type::Map(element)) => all(element),
            (Type::Tuple(_), Type::List(element) | Type::Set(element))
            | (Type::Object(_), Type::Map(element)) => {
                self.element_for(element).is_some_and(|element| all(&element))
            }
            (Type::Tuple(from), Type::Tuple(to)) => {
                from.len() == to.len() && from.iter().zip(&**to).all(|(a, b)| a.converts_to(b))
            }
            (Type::Object(from), Type::Object(to)) => to.attributes.iter().all(|(name, ty)| {
                from.attributes.get(name).map_or(to.optional.contains(name), |a| a.converts_to(ty))
            }),
            (Type::Map(from), Type::Object(to)) => to
                .attributes
                .iter()
                .all(|(name, ty)| to.optional.contains(name) || from.converts_to(ty)),
            _ => false,
        }
    }

    /// Whether this type matches `constraint`. A dynamic part of the constraint matches any type.
    pub fn conforms(&self, constraint: &Type) -> bool {
        let same_structure = match (self, constraint) {
            (_, Type::Dynamic) => return true,
            _ if self == constraint => return true,
            (Type::List(_), Type::List(_))
            | (Type::Set(_), Type::Set(_))
            | (Type::Map(_), Type::Map(_)) => true,
            _ => self.has_fields_of(constraint),
        };
        same_structure && self.parts().zip(constraint.parts()).all(|(a, b)| a.conforms(b))
    }

    /// The type that all of `types` convert to, if there is one.
    pub fn unify(types: &[Type]) -> Option<Type> {
        unify(types.iter())
    }

    /// The types directly inside this one.
    pub fn parts(&self) -> impl Iterator<Item = &Type> {
        let elements = if let Type::Tuple(elements) = self { &**elements } else { &[] };
        let object = if let Type::Object(object) = self { Some(object) } else { None };
        let attributes = object.into_iter().flat_map(|object| object.attributes.values());
        self.element().into_iter().chain(elements).chain(attributes)
    }

    /// Whether both are tuples of one length, or objects with the same attribute names.
    fn has_fields_of(&self, other: &Type) -> bool {
        match (self, other) {
            (Type::Tuple(a), Type::Tuple(b)) => a.len() == b.len(),
            (Type::Object(a), Type::Object(b)) => a.attributes.keys().eq(b.attributes.keys()),
            _ => false,
        }
    }

    /// The element type that results from converting this tuple or object to a collection of
    /// `wanted`.
    pub(crate) fn element_for(&self, wanted: &Type) -> Option<Type> {
        if *wanted != Type::Dynamic || self.parts().next().is_none() {
            return Some(wanted.clone());
        }
        let element = unify(self.parts())?;
        let undecided = element == Type::Dynamic && self.parts().any(|ty| *ty != Type::Dynamic);
        (!undecided || matches!(self, Type::Object(_))).then_some(element)
    }

    /// Replaces the dynamic parts of this constraint with the matching parts of `source`, where
    /// `source` has them.
    pub(crate) fn filled_from(&self, source: &Type) -> Type {
        let element = |element: &Type| match unify(source.parts()) {
            Some(common) => Arc::new(element.filled_from(&common)),
            None => Arc::new(element.clone()),
        };
        match self {
            Type::Dynamic => source.clone(),
            _ if *source == Type::Dynamic || !self.has_dynamic() => self.clone(),
            Type::List(inner) => Type::List(element(inner)),
            Type::Set(inner) => Type::Set(element(inner)),
            Type::Map(inner) => Type::Map(element(inner)),
            Type::Tuple(_) if self.has_fields_of(source) => {
                Type::tuple(self.parts().zip(source.parts()).map(|(a, b)| a.filled_from(b)))
            }
            Type::Object(object) => Type::object(object.attributes.iter().map(|(name, ty)| {
                let from = source.attribute(name).or(source.element());
                (name.clone(), ty.filled_from(from.unwrap_or(&Type::Dynamic)))
            })),
            _ => self.clone(),
        }
    }
}

fn unify<'a>(types: impl Iterator<Item = &'a Type>) -> Option<Type> {
    let mut types: Vec<&Type> = types.collect();
    types.dedup();
    if let [only] = types[..] {
        return Some(only.clone());
    }
    let mut seen = HashSet::new();
    types.retain(|ty| seen.insert(*ty));

    let typed: Vec<&Type> = types.iter().copied().filter(|ty| **ty != Type::Dynamic).collect();
    let first = *typed.first()?;
    let one_kind = typed.iter().all(|ty| Kind::of(ty) == Kind::of(first));
    match first {
        _ if !one_kind || first.is_primitive() => unify_mixed(&types),
        _ if typed.len() < types.len() => Some(Type::Dynamic),
        Type::List(_) => as_collection(&types, Type::list),
        Type::Set(_) => as_collection(&types, Type::set),
        Type::Map(_) => as_collection(&types, Type::map),
        _ => unify_structures(&types),
    }
}

fn accepts_all(target: &Type, types: &[&Type]) -> bool {
    types.iter().all(|ty| ty.converts_to(target))
}

fn as_collection(types: &[&Type], collection: fn(Type) -> Type) -> Option<Type> {
    let unified = collection(unify(types.iter().flat_map(|ty| ty.parts()))?);
    accepts_all(&unified, types).then_some(unified)
}

/// Unifies types that are either all tuples or all objects.
fn unify_structures(types: &[&Type]) -> Option<Type> {
    let first = types[0];
    if types.iter().all(|ty| ty.has_fields_of(first)) {
        let mut rows: Vec<_> = types.iter().map(|ty| ty.parts()).collect();
        let columns = first.parts().map(|_| unify(rows.iter_mut().filter_map(Iterator::next)));
        let fields = columns.collect::<Option<Vec<Type>>>()?;
        let unified = match first {
            Type::Object(object) => Type::object(object.attributes.keys().cloned().zip(fields)),
            _ => Type::tuple(fields),
        };
        if accepts_all(&unified, types) {
            return Some(unified);
        }
    }
    as_collection(types, if matches!(first, Type::Object(_)) { Type::map } else { Type::list })
}

fn unify_mixed(types: &[&Type]) -> Option<Type> {
    let has = |kind: Kind| types.iter().any(|ty| Kind::of(ty) == kind);
    let only = |kinds: [Kind; 2]| {
        types.iter().all(|ty| **ty == Type::Dynamic || kinds.contains(&Kind::of(ty)))
    };
    let merged = if has(Kind::Object) && has(Kind::Tuple) {
        return None;
    } else if only([Kind::List, Kind::Tuple]) {
        merge_structures(types, Type::list)
    } else if only([Kind::Map, Kind::Object]) {
        merge_structures(types, Type::map)
    } else {
        None
    };
    merged.or_else(|| {
        let mut preferred = types.to_vec();
        preferred.sort_by_cached_key(|ty| preference(ty));
        preferred.into_iter().find(|ty| accepts_all(ty, types)).cloned()
    })
}

/// Unifies the tuples or objects among `types` into one collection type, and then unifies that with
/// the other types.
fn merge_structures(types: &[&Type], collection: fn(Type) -> Type) -> Option<Type> {
    let (structures, rest): (Vec<&Type>, Vec<&Type>) =
        types.iter().partition(|ty| matches!(ty, Type::Tuple(_) | Type::Object(_)));
    let merged = as_collection(&structures, collection)?;
    unify(rest.into_iter().chain([&merged])).filter(|ty| ty.element().is_some())
}

/// The kinds of type, in order of preference as a common type. More general kinds come first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    String,
    OtherPrimitive,
    List,
    Tuple,
    Set,
    Map,
    Object,
    Dynamic,
}

impl Kind {
    fn of(ty: &Type) -> Kind {
        match ty {
            Type::String => Kind::String,
            Type::Bool | Type::Number => Kind::OtherPrimitive,
            Type::List(_) => Kind::List,
            Type::Tuple(_) => Kind::Tuple,
            Type::Set(_) => Kind::Set,
            Type::Map(_) => Kind::Map,
            Type::Object(_) => Kind::Object,
            Type::Dynamic => Kind::Dynamic,
        }
    }
}

fn preference(ty: &Type) -> Vec<Kind> {
    [Kind::of(ty)].into_iter().chain(ty.parts().flat_map(preference)).collect()
}
