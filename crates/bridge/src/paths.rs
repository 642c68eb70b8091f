//! The property paths of options such as `ignoreChanges`, as attribute paths.

use trueup_value::{Path, Step, Type, Value};

use crate::Mapping;
use crate::table::Shape;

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
        let mut paths = Vec::new();
        let place = Place {
            ty: &config.ty(),
            value: Some(config.clone()),
            shape: self.shape,
            path: Path::root(),
        };
        place.follow(&segments, &mut paths)?;
        let implied = paths.iter().filter_map(|path| self.companion(path)).collect::<Vec<_>>();
        Ok([paths, implied].concat())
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

    fn follow(&self, segments: &[Segment], found: &mut Vec<Path>) -> Result<(), String> {
        let (first, rest) = match (segments, self.ty) {
            ([] | [Segment::Every], _) | (_, Type::Set(_) | Type::Dynamic) => {
                found.push(self.path.clone());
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
