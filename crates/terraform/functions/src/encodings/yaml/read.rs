//! Builds a value from the events of a YAML parser.

use std::collections::{BTreeMap, HashMap};

use saphyr_parser::{Event, Parser, ScalarStyle, StrInput, Tag};
use trueup_value::{Str, Type, Value, normalize};

use super::{leniency, scalar};

const MAX_DEPTH: usize = 256;

/// The limit on the size of a document. Aliases can expand a few lines into more values than memory
/// holds.
const MAX_VALUES: usize = 1 << 24;

pub(super) struct YamlError {
    pub(super) line: usize,
    pub(super) reason: String,
}

type Read<T = Value> = Result<T, String>;

pub(super) fn document(text: &str) -> Result<Value, YamlError> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    if let Some(at) = text.find(|c: char| c.is_control() && !"\t\n\r\u{85}".contains(c)) {
        let line = text[..at].matches('\n').count() + 1;
        return Err(YamlError { line, reason: "it has a control character".into() });
    }
    let text = &leniency::reindented(text);
    let parser = Parser::new_from_str(text);
    let mut reader = Reader { parser, text, line: 1, anchors: HashMap::new(), values: 0 };
    reader.document().map_err(|reason| YamlError { line: reader.line, reason })
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    text: &'a str,
    line: usize,
    /// The value of each completed anchor, and the number of values that it contains.
    anchors: HashMap<usize, (Value, usize)>,
    values: usize,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Read<Event<'a>> {
        let (event, line) = match self.parser.next() {
            Some(Ok((event, span))) => {
                (Ok(leniency::as_written(event, span, self.text)), span.start.line())
            }
            Some(Err(error)) => (Err(error.info().into()), error.marker().line()),
            None => (Ok(Event::StreamEnd), self.line),
        };
        self.line = line;
        event
    }

    fn document(&mut self) -> Read {
        let (Event::StreamStart, Event::DocumentStart(_)) = (self.next()?, self.next()?) else {
            return Err("there is no document".into());
        };
        let first = self.next()?;
        let value = self.node(first, 0)?;
        match (self.next()?, self.next()?) {
            (Event::DocumentEnd, Event::StreamEnd) => Ok(value),
            _ => Err("there is more than one document".into()),
        }
    }

    fn node(&mut self, event: Event, depth: usize) -> Read {
        let before = self.values;
        self.values += 1;
        let (anchor, value) = match event {
            _ if depth > MAX_DEPTH => return Err("it is nested too deeply".into()),
            Event::Alias(anchor) => return self.alias(anchor),
            Event::Scalar(text, style, anchor, tag) => {
                (anchor, scalar::resolve(&text, style, core_tag(tag.as_deref())?)?)
            }
            Event::SequenceStart(anchor, tag)
                if matches!(core_tag(tag.as_deref())?, "" | "seq") =>
            {
                (anchor, self.sequence(depth + 1)?)
            }
            Event::MappingStart(anchor, tag) if matches!(core_tag(tag.as_deref())?, "" | "map") => {
                (anchor, self.mapping(depth + 1)?)
            }
            _ => return Err("a collection has a tag that does not suit it".into()),
        };
        self.anchors.insert(anchor, (value.clone(), self.values - before));
        Ok(value)
    }

    fn alias(&mut self, anchor: usize) -> Read {
        let (value, count) =
            self.anchors.get(&anchor).ok_or("an alias is inside its own anchor")?;
        self.values += count;
        if self.values > MAX_VALUES {
            Err("its aliases expand to too many values".into())
        } else {
            Ok(value.clone())
        }
    }

    fn sequence(&mut self, depth: usize) -> Read {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd => return Ok(Value::tuple(items)),
                event => items.push(self.node(event, depth)?),
            }
        }
    }

    /// Reads a mapping. A later key replaces an earlier one, even if the later one comes from a
    /// `<<` merge. The same holds among the mappings of one merge, as in OpenTofu, although the
    /// YAML specification lets the first of them win.
    fn mapping(&mut self, depth: usize) -> Read {
        let mut entries = BTreeMap::new();
        loop {
            let key = match self.next()? {
                Event::MappingEnd => return Ok(Value::object(entries)),
                Event::Scalar(text, _, _, None) if text == "<<" => None,
                Event::Scalar(_, _, _, tag) if core_tag(tag.as_deref())? == "merge" => None,
                Event::Scalar(text, style, _, tag) => Some(key(&text, style, tag.as_deref())?),
                _ => return Err("a key must be a string".into()),
            };
            let event = self.next()?;
            let value = self.node(event, depth)?;
            match key {
                Some(key) => _ = entries.insert(key, value),
                None => {
                    for merged in value.as_items().unwrap_or(std::slice::from_ref(&value)) {
                        let refusal = "only a mapping or a sequence of mappings can be merged";
                        entries.extend(merged.as_entries().ok_or(refusal)?.clone());
                    }
                }
            }
        }
    }
}

fn key(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Read<Str> {
    let key = scalar::resolve(text, style, core_tag(tag)?)?.convert(&Type::String).ok();
    Ok(normalize(key.as_ref().and_then(Value::as_str).ok_or("a key must not be null")?))
}

/// The name that follows `!!` in a tag, or an empty string if there is no tag.
fn core_tag(tag: Option<&Tag>) -> Read<&str> {
    match tag {
        None => Ok(""),
        Some(tag) if tag.is_yaml_core_schema() => Ok(&tag.suffix),
        Some(tag) => tag
            .suffix
            .strip_prefix("tag:yaml.org,2002:")
            .ok_or_else(|| format!("the tag {tag} is not supported")),
    }
}
