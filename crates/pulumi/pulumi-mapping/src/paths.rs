//! Converts the property paths in options such as `ignoreChanges` to attribute paths.

use trueup_value::{Path, Step, Type, Value};

use crate::table::Layout;
use crate::{Mapping, Properties, Property};

#[derive(Debug, PartialEq)]
enum Segment {
    Name(String),
    Index(usize),
    Wildcard,
}

impl Mapping {
    /// Returns the attribute paths that the property path `text` covers in `config`. A path that
    /// leads into a set covers the whole set. An error completes a sentence that starts with the
    /// path.
    pub fn paths(&self, config: &Value, text: &str) -> Result<Vec<Path>, String> {
        let segments = parse(text).ok_or("is not a property path")?;
        let paths = Vec::from_iter(self.follow(config, &segments)?.into_iter().map(|it| it.path));
        let implied = paths.iter().filter_map(|path| self.linked_path(path)).collect::<Vec<_>>();
        Ok([paths, implied].concat())
    }

    /// Returns the inputs that the paths in `texts` cover without naming them, in no particular
    /// order. These are the remaining contents of each set that one of the paths leads into.
    pub fn implicitly_ignored(
        &self,
        config: &Value,
        inputs: &Properties,
        texts: &[String],
    ) -> Vec<Property> {
        let all = Vec::from_iter(texts.iter().filter_map(|text| parse(text)));
        let set_paths = all.iter().filter_map(|segments| {
            let found = self.follow(config, segments).ok()?;
            let remaining = found.iter().map(|it| it.remaining).find(|remaining| *remaining > 0)?;
            Some(&segments[..segments.len() - remaining])
        });
        let (set_paths, mut parts) = (Vec::from_iter(set_paths), Vec::new());
        if !set_paths.is_empty() {
            let mut rest = Property::Object(inputs.clone());
            all.iter().for_each(|it| visit(&mut rest, it, &mut |named| *named = Property::Null));
            drop_nulls(&mut rest);
            for set_path in set_paths {
                visit(&mut rest, set_path, &mut |set| match set {
                    Property::Array(elements) => parts.append(elements),
                    other => parts.push(std::mem::take(other)),
                });
            }
        }
        parts
    }

    fn follow(&self, config: &Value, segments: &[Segment]) -> Result<Vec<PathMatch>, String> {
        let (ty, mut found) = (config.ty(), Vec::new());
        let cursor = Cursor {
            ty: &ty,
            value: Some(config.clone()),
            layout: self.layout,
            path: Path::root(),
        };
        cursor.follow(segments, &mut found).map(|()| found)
    }

    /// Another path that must be covered together with `path`: the hash of a function's code, or
    /// the entry in `tags` for one in `tags_all`.
    fn linked_path(&self, path: &Path) -> Option<Path> {
        match &**path.0.first()?.name()? {
            "filename" if self.has_code() => Some(Path::attribute("source_code_hash")),
            "tags_all" => Some(Path([&[Step::Attribute("tags".into())], &path.0[1..]].concat())),
            _ => None,
        }
    }
}

/// Where a property path ends in the provider's value.
struct PathMatch {
    path: Path,
    /// The number of segments that were not followed, because they lead into a set, whose elements
    /// have no paths.
    remaining: usize,
}

/// A position in the provider's value, while a property path is being followed.
struct Cursor<'a> {
    ty: &'a Type,
    /// The configured value at this position, if there is one.
    value: Option<Value>,
    layout: Layout,
    path: Path,
}

impl Cursor<'_> {
    fn enter<'a>(&self, step: Step, ty: &'a Type, layout: Layout) -> Cursor<'a> {
        let value = self.value.as_ref().and_then(|value| value.step(&step));
        Cursor { ty, value, layout, path: self.path.join(step) }
    }

    fn follow(&self, segments: &[Segment], found: &mut Vec<PathMatch>) -> Result<(), String> {
        let (first, rest) = match (segments, self.ty) {
            ([] | [Segment::Wildcard], _) | (_, Type::Set(_) | Type::Dynamic) => {
                let remaining = if segments == [Segment::Wildcard] { 0 } else { segments.len() };
                found.push(PathMatch { path: self.path.clone(), remaining });
                return Ok(());
            }
            ([first, rest @ ..], _) => (first, rest),
        };
        match (first, self.ty) {
            (Segment::Name(property), Type::Object(object)) => {
                let names = object.attributes.keys().map(|name| &**name);
                let name = self.layout.attribute(property, names);
                let name =
                    name.ok_or_else(|| format!("names {property:?}, which is no property"))?;
                let (step, inner) = (Step::Attribute(name.into()), self.layout.field(name).inner);
                self.enter(step, &object.attributes[name], inner).follow(rest, found)
            }
            (Segment::Name(key), Type::Map(element)) => {
                self.enter(Step::Key((**key).into()), element, self.layout).follow(rest, found)
            }
            // Pulumi shows a list of at most one block as that block, so the path has no index.
            (Segment::Name(_), Type::List(element)) => {
                self.enter(Step::Index(0), element, self.layout).follow(segments, found)
            }
            (Segment::Index(index), Type::List(element)) => {
                self.enter(Step::Index(*index), element, self.layout).follow(rest, found)
            }
            (Segment::Wildcard, Type::List(element) | Type::Map(element)) => {
                let mut steps = self.value.iter().flat_map(Value::steps);
                steps.try_for_each(|(step, _)| {
                    self.enter(step, element, self.layout).follow(rest, found)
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
        (Segment::Wildcard, Property::Array(all)) => (all.iter_mut().collect(), rest),
        (Segment::Wildcard, Property::Object(all)) => (all.values_mut().collect(), rest),
        _ => return,
    };
    parts.into_iter().for_each(|part| visit(part, rest, act));
}

/// Removes null entries, so that a property that was set to null equals one that was never set.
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

/// Parses a path such as `a.b[0]["c.d"].*`.
fn parse(text: &str) -> Option<Vec<Segment>> {
    let (mut rest, mut segments) = (text, Vec::new());
    while !rest.is_empty() {
        rest = rest.strip_prefix('.').filter(|_| !segments.is_empty()).unwrap_or(rest);
        let (segment, after) = match rest.strip_prefix('[') {
            Some(inside) => bracketed(inside)?,
            None => match rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len())) {
                ("", _) => return None,
                ("*", after) => (Segment::Wildcard, after),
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
    let segment =
        if index == "*" { Segment::Wildcard } else { Segment::Index(index.parse().ok()?) };
    Some((segment, after))
}
