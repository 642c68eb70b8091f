//! The property paths of options such as `ignoreChanges`, as attribute paths.

use trueup_value::{Path, Step, Type, Value};

use crate::table::Shape;
use crate::{Mapping, Properties, Property};

#[derive(Debug, PartialEq)]
enum Segment {
    Name(String),
    Index(usize),
    Every,
}

impl Mapping {
    /// What `text` covers in `config`. A path inside a set covers the whole set. An error completes
    /// a sentence that starts with the path.
    pub fn paths(&self, config: &Value, text: &str) -> Result<Vec<Path>, String> {
        let segments = parse(text).ok_or("is not a property path")?;
        let paths = Vec::from_iter(self.follow(config, &segments)?.into_iter().map(|it| it.path));
        let implied = paths.iter().filter_map(|path| self.companion(path)).collect::<Vec<_>>();
        Ok([paths, implied].concat())
    }

    /// What `texts` cover without naming it: the rest of each set that one of them leads into. The
    /// parts are in no particular order.
    pub fn covered_in_passing(
        &self,
        config: &Value,
        inputs: &Properties,
        texts: &[String],
    ) -> Vec<Property> {
        let all = Vec::from_iter(texts.iter().filter_map(|text| parse(text)));
        let ways_to_sets = all.iter().filter_map(|segments| {
            let found = self.follow(config, segments).ok()?;
            let unused = found.iter().map(|it| it.unused).find(|unused| *unused > 0)?;
            Some(&segments[..segments.len() - unused])
        });
        let (ways_to_sets, mut parts) = (Vec::from_iter(ways_to_sets), Vec::new());
        if !ways_to_sets.is_empty() {
            let mut rest = Property::Object(inputs.clone());
            all.iter().for_each(|it| visit(&mut rest, it, &mut |named| *named = Property::Null));
            drop_nulls(&mut rest);
            for way in ways_to_sets {
                visit(&mut rest, way, &mut |set| match set {
                    Property::Array(elements) => parts.append(elements),
                    other => parts.push(std::mem::take(other)),
                });
            }
        }
        parts
    }

    fn follow(&self, config: &Value, segments: &[Segment]) -> Result<Vec<Found>, String> {
        let (ty, mut found) = (config.ty(), Vec::new());
        let place =
            Place { ty: &ty, value: Some(config.clone()), shape: self.shape, path: Path::root() };
        place.follow(segments, &mut found).map(|()| found)
    }

    /// Code comes with its hash, and a tag is repeated in `tags_all`.
    fn companion(&self, path: &Path) -> Option<Path> {
        match &**path.0.first()?.name()? {
            "filename" if self.has_code() => Some(Path::attribute("source_code_hash")),
            "tags_all" => Some(Path([&[Step::Attribute("tags".into())], &path.0[1..]].concat())),
            _ => None,
        }
    }
}

/// Where a property path ends in the provider's value.
struct Found {
    path: Path,
    /// How many segments lead further, into a set, whose elements have no paths.
    unused: usize,
}

struct Place<'a> {
    ty: &'a Type,
    /// What is configured here, if anything.
    value: Option<Value>,
    shape: Shape,
    path: Path,
}

impl Place<'_> {
    fn enter<'a>(&self, step: Step, ty: &'a Type, shape: Shape) -> Place<'a> {
        let value = self.value.as_ref().and_then(|value| value.step(&step));
        Place { ty, value, shape, path: self.path.join(step) }
    }

    fn follow(&self, segments: &[Segment], found: &mut Vec<Found>) -> Result<(), String> {
        let (first, rest) = match (segments, self.ty) {
            ([] | [Segment::Every], _) | (_, Type::Set(_) | Type::Dynamic) => {
                let unused = if segments == [Segment::Every] { 0 } else { segments.len() };
                found.push(Found { path: self.path.clone(), unused });
                return Ok(());
            }
            ([first, rest @ ..], _) => (first, rest),
        };
        match (first, self.ty) {
            (Segment::Name(property), Type::Object(object)) => {
                let names = object.attributes.keys().map(|name| &**name);
                let name = self.shape.attribute(property, names);
                let name =
                    name.ok_or_else(|| format!("names {property:?}, which is no property"))?;
                let (step, inner) = (Step::Attribute(name.into()), self.shape.field(name).inner);
                self.enter(step, &object.attributes[name], inner).follow(rest, found)
            }
            (Segment::Name(key), Type::Map(element)) => {
                self.enter(Step::Key((**key).into()), element, self.shape).follow(rest, found)
            }
            // The list appears as its only element.
            (Segment::Name(_), Type::List(element)) => {
                self.enter(Step::Index(0), element, self.shape).follow(segments, found)
            }
            (Segment::Index(index), Type::List(element)) => {
                self.enter(Step::Index(*index), element, self.shape).follow(rest, found)
            }
            (Segment::Every, Type::List(element) | Type::Map(element)) => {
                let mut steps = self.value.iter().flat_map(Value::steps);
                steps.try_for_each(|(step, _)| {
                    self.enter(step, element, self.shape).follow(rest, found)
                })
            }
            _ => Err("goes further than the property does".into()),
        }
    }
}

/// Calls `act` on each part of `property` that the segments name.
fn visit(property: &mut Property, segments: &[Segment], act: &mut impl FnMut(&mut Property)) {
    let Some((first, rest)) = segments.split_first() else { return act(property) };
    let (parts, rest): (Vec<&mut Property>, _) = match (first, property) {
        (_, Property::Secret(inner)) => (vec![inner], segments),
        (Segment::Name(name), Property::Object(all)) => (Vec::from_iter(all.get_mut(name)), rest),
        (Segment::Name(_), Property::Array(all)) => (all.iter_mut().collect(), segments),
        (Segment::Index(at), Property::Array(all)) => (Vec::from_iter(all.get_mut(*at)), rest),
        (Segment::Every, Property::Array(all)) => (all.iter_mut().collect(), rest),
        (Segment::Every, Property::Object(all)) => (all.values_mut().collect(), rest),
        _ => return,
    };
    parts.into_iter().for_each(|part| visit(part, rest, act));
}

/// So that a property which was blanked looks like one that was never set.
fn drop_nulls(property: &mut Property) {
    match property {
        Property::Secret(inner) => drop_nulls(inner),
        Property::Array(items) => items.iter_mut().for_each(drop_nulls),
        Property::Object(entries) => {
            entries.retain(|_, entry| !entry.is_null());
            entries.values_mut().for_each(drop_nulls);
        }
        _ => {}
    }
}

/// Reads such paths as `a.b[0]["c.d"].*`.
fn parse(text: &str) -> Option<Vec<Segment>> {
    let (mut rest, mut segments) = (text, Vec::new());
    while !rest.is_empty() {
        rest = rest.strip_prefix('.').filter(|_| !segments.is_empty()).unwrap_or(rest);
        let (segment, after) = match rest.strip_prefix('[') {
            Some(inside) => bracketed(inside)?,
            None => match rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len())) {
                ("", _) => return None,
                ("*", after) => (Segment::Every, after),
                (name, after) => (Segment::Name(name.into()), after),
            },
        };
        segments.push(segment);
        rest = after;
    }
    (!segments.is_empty()).then_some(segments)
}

fn bracketed(inside: &str) -> Option<(Segment, &str)> {
    if inside.starts_with('"') {
        let mut strings = serde_json::Deserializer::from_str(inside).into_iter::<String>();
        let key = strings.next()?.ok()?;
        return Some((Segment::Name(key), inside[strings.byte_offset()..].strip_prefix(']')?));
    }
    let (index, after) = inside.split_once(']')?;
    Some((if index == "*" { Segment::Every } else { Segment::Index(index.parse().ok()?) }, after))
}
