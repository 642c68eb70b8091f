//! A small JSON writer, and the forms that values take in the JSON of plans and state.
//!
//! It is hand-written because the output must equal OpenTofu's. `serde_json` sorts the members of a
//! dynamic object instead of keeping their order, and does not escape `<`, `>` and `&` as Go does.

use std::fmt::{Display, Write};

use trueup_diagnostic::Diagnostic;
use trueup_model::{InstanceKey, ObjectAddress, ResourceMode};
use trueup_value::json::write_string;
use trueup_value::{Data, Path, Step, Type, Value};

use crate::escape::is_control;

/// What is reported as `terraform_version`. Tools that read it want the version of the language,
/// and not trueup's release.
pub(crate) const LANGUAGE_LEVEL: &str = "1.11.0";

/// A JSON object that is being built. Members are written in the order in which they are added.
#[derive(Clone, Default)]
pub(crate) struct JsonObject(String);

impl JsonObject {
    /// Adds a member whose value is already JSON text.
    pub(crate) fn raw(mut self, name: &str, json: impl Display) -> Self {
        if !self.0.is_empty() {
            self.0.push(',');
        }
        write_string(name, &mut self.0);
        let _ = write!(self.0, ":{json}");
        self
    }

    pub(crate) fn text(self, name: &str, text: impl Display) -> Self {
        self.raw(name, string(text))
    }

    pub(crate) fn maybe(self, name: &str, json: Option<impl Display>) -> Self {
        match json {
            Some(json) => self.raw(name, json),
            None => self,
        }
    }

    /// Appends the members of another object. This object must not be empty.
    pub(crate) fn and(self, more: JsonObject) -> Self {
        if more.0.is_empty() { self } else { Self(format!("{},{}", self.0, more.0)) }
    }

    /// Adds the member only if it is true.
    pub(crate) fn flag(self, name: &str, flag: bool) -> Self {
        self.maybe(name, flag.then_some(true))
    }

    /// Adds the member unless it is an empty string, array or object.
    pub(crate) fn filled(self, name: &str, json: impl Display) -> Self {
        let json = json.to_string();
        self.maybe(name, (!matches!(&*json, "\"\"" | "[]" | "{}")).then_some(json))
    }
}

impl Display for JsonObject {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{{{}}}", self.0)
    }
}

impl<K: AsRef<str>, J: Display> FromIterator<(K, J)> for JsonObject {
    fn from_iter<I: IntoIterator<Item = (K, J)>>(members: I) -> Self {
        members.into_iter().fold(Self::default(), |all, (name, json)| all.raw(name.as_ref(), json))
    }
}

pub(crate) fn object() -> JsonObject {
    JsonObject::default()
}

pub(crate) fn array(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut out = String::from('[');
    for (position, item) in items.into_iter().enumerate() {
        let _ = write!(out, "{}{item}", if position > 0 { "," } else { "" });
    }
    out + "]"
}

pub(crate) fn string(text: impl Display) -> String {
    let mut out = String::new();
    write_string(&text.to_string(), &mut out);
    out
}

pub(crate) fn path(path: &Path) -> String {
    array(path.0.iter().map(|step| match step {
        Step::Attribute(name) | Step::Key(name) => string(name),
        Step::Index(index) => index.to_string(),
    }))
}

/// Finishes a document by escaping the control characters that JSON allows in strings but a
/// terminal would act on.
pub(crate) fn document(json: impl Display) -> String {
    let json = json.to_string();
    let mut out = String::with_capacity(json.len());
    for character in json.chars() {
        if character != '\n' && (is_control(character) || matches!(character, '<' | '>' | '&')) {
            let _ = write!(out, "\\u{:04x}", character as u32);
        } else {
            out.push(character);
        }
    }
    out
}

/// Like [`document`], but indented with one member on each line.
pub(crate) fn indented_document(json: impl Display) -> String {
    let json = document(json);
    let (mut out, mut depth, mut in_string) = (String::new(), 0, false);
    let new_line = |out: &mut String, depth: usize| out.extend(["\n", &"  ".repeat(depth)]);
    let mut characters = json.chars().peekable();
    while let Some(character) = characters.next() {
        if !in_string && matches!(character, '}' | ']') {
            depth -= 1;
            new_line(&mut out, depth);
        }
        out.push(character);
        match character {
            '"' => in_string = !in_string,
            '\\' => out.extend(characters.next()),
            _ if in_string => {}
            '{' | '[' if matches!(characters.peek(), Some('}' | ']')) => {
                out.extend(characters.next());
            }
            '{' | '[' => {
                depth += 1;
                new_line(&mut out, depth);
            }
            ',' => new_line(&mut out, depth),
            ':' => out.push(' '),
            _ => {}
        }
    }
    out
}

/// Encodes the known parts of a value. An unknown attribute is left out, and an unknown element
/// becomes null. `owner` names the value in an error.
pub(crate) fn known(value: &Value, owner: &dyn Display) -> Result<String, Diagnostic> {
    trueup_value::json::encode_plain(&without_unknowns(value)).map_err(|error| {
        Diagnostic::error("Value cannot be written as JSON", format!("In {owner}: {error}."))
    })
}

fn without_unknowns(value: &Value) -> Value {
    match (value.as_items(), value.as_entries()) {
        _ if value.is_wholly_known() => value.clone(),
        (Some(items), _) => Value::tuple(items.iter().map(without_unknowns)),
        (_, Some(entries)) => {
            let known = entries.iter().filter(|(_, entry)| entry.is_known());
            Value::object(known.map(|(key, entry)| (key.clone(), without_unknowns(entry))))
        }
        _ => Value::null(Type::Dynamic),
    }
    .with_marks(value.marks())
}

/// The structure of a value, with `true` wherever it is unknown.
pub(crate) fn unknown_mask(value: &Value) -> String {
    if value.is_known() { mask_inside(value, unknown_mask) } else { "true".into() }
}

/// The structure of a value, with `true` wherever it is sensitive.
pub(crate) fn sensitive_mask(value: &Value) -> String {
    match value.data() {
        _ if value.marks().is_secret() => "true".into(),
        Data::Unknown(unknown) => match unknown.ty {
            Type::List(_) | Type::Set(_) | Type::Tuple(_) => "[]".into(),
            Type::Map(_) | Type::Object(_) => "{}".into(),
            _ => "false".into(),
        },
        _ => mask_inside(value, sensitive_mask),
    }
}

fn mask_inside(value: &Value, mask: fn(&Value) -> String) -> String {
    match (value.as_items(), value.as_entries()) {
        (Some(items), _) => array(items.iter().map(mask)),
        (_, Some(entries)) => {
            let masks = entries.iter().map(|(key, entry)| (key, mask(entry)));
            masks.filter(|(_, mask)| mask != "false").collect::<JsonObject>().to_string()
        }
        _ => "false".into(),
    }
}

pub(crate) fn mode_name(mode: ResourceMode) -> &'static str {
    match mode {
        ResourceMode::Managed => "managed",
        ResourceMode::Data => "data",
        ResourceMode::Ephemeral => "ephemeral",
        ResourceMode::Action => "action",
    }
}

pub(crate) fn key_json(key: &InstanceKey) -> Option<String> {
    match key {
        InstanceKey::None => None,
        InstanceKey::Index(index) => Some(index.to_string()),
        InstanceKey::Name(name) => Some(string(name)),
    }
}

/// Starts an object with the `address` member, and `deposed` if the object is deposed.
pub(crate) fn addressed(address: &ObjectAddress) -> JsonObject {
    object()
        .text("address", &address.instance)
        .maybe("deposed", address.deposed.as_ref().map(string))
}
