//! Typed access to settings that arrive as JSON. No error shows a value, which may be a secret.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::Error;

pub(crate) type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Null and the empty string count as unset.
#[derive(Clone)]
pub(crate) struct Fields<'a> {
    values: &'a Map<String, Value>,
    /// The enclosing setting and a dot, or nothing.
    within: String,
    env: Env<'a>,
}

impl<'a> Fields<'a> {
    pub(crate) fn new(values: &'a Map<String, Value>, env: Env<'a>) -> Self {
        Self { values, within: String::new(), env }
    }

    pub(crate) fn invalid(&self, name: &str, must: &str) -> Error {
        Error::setting(format!("`{}{name}` {must}.", self.within))
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    pub(crate) fn is_blank(&self, name: &str) -> bool {
        self.values.get(name).is_some_and(|it| it == "")
    }

    fn get(&self, name: &str) -> Option<&'a Value> {
        let is_empty = |it: &Value| it == "" || it.as_array().is_some_and(Vec::is_empty);
        self.values.get(name).filter(|it| !it.is_null() && !is_empty(it))
    }

    fn read<T>(
        &self,
        name: &str,
        must: &str,
        convert: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Result<Option<T>, Error> {
        self.get(name).map(|it| convert(it).ok_or_else(|| self.invalid(name, must))).transpose()
    }

    pub(crate) fn text(&self, name: &str) -> Result<Option<String>, Error> {
        self.read(name, "must be a string", text)
    }

    /// The setting, or else the first of `variables` that is set.
    pub(crate) fn text_or(&self, name: &str, variables: &[&str]) -> Result<Option<String>, Error> {
        Ok(self.text(name)?.or_else(|| self.variable(variables)))
    }

    pub(crate) fn variable(&self, names: &[&str]) -> Option<String> {
        names.iter().find_map(|name| (self.env)(name).filter(|it| !it.is_empty()))
    }

    pub(crate) fn flag(&self, name: &str) -> Result<bool, Error> {
        Ok(self.read(name, "must be true or false", Value::as_bool)?.unwrap_or_default())
    }

    pub(crate) fn count(&self, name: &str) -> Result<Option<u32>, Error> {
        self.read(name, "must be a whole number, 0 or more", |it| it.as_u64()?.try_into().ok())
    }

    pub(crate) fn list(&self, name: &str) -> Result<Vec<String>, Error> {
        let convert = |it: &Value| it.as_array()?.iter().map(text).collect();
        Ok(self.read(name, "must be a list of strings", convert)?.unwrap_or_default())
    }

    pub(crate) fn map(&self, name: &str) -> Result<BTreeMap<String, String>, Error> {
        let convert = |it: &Value| {
            it.as_object()?.iter().map(|(key, it)| Some((key.clone(), text(it)?))).collect()
        };
        Ok(self.read(name, "must be a map of strings", convert)?.unwrap_or_default())
    }

    /// An object, or a block that is written once.
    pub(crate) fn nested(&self, name: &str) -> Result<Option<Self>, Error> {
        let values = self.read(name, "must be a single object", |it| match it {
            Value::Array(blocks) if blocks.len() == 1 => blocks[0].as_object(),
            other => other.as_object(),
        })?;
        Ok(values.map(|values| Self { values, within: format!("{name}."), env: self.env }))
    }

    pub(crate) fn at_most_one(&self, first: &str, second: &str) -> Result<(), Error> {
        if self.has(first) && self.has(second) {
            return Err(self.invalid(first, &format!("cannot be set beside `{second}`")));
        }
        Ok(())
    }

    /// `path`, with a leading `~` and each `$NAME` or `${NAME}` replaced.
    pub(crate) fn expanded(&self, path: &str) -> String {
        let path = match path.strip_prefix('~') {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => format!("${{HOME}}{rest}"),
            _ => path.into(),
        };
        let mut pieces = path.split('$');
        let mut whole = String::from(pieces.next().unwrap_or_default());
        for piece in pieces {
            let end = piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            let braced = piece.strip_prefix('{').and_then(|it| it.split_once('}'));
            let (name, rest) = braced.unwrap_or(piece.split_at(end.unwrap_or(piece.len())));
            let value = if name.is_empty() { Some("$".into()) } else { self.variable(&[name]) };
            whole.extend([&value.unwrap_or_default(), rest]);
        }
        whole
    }
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(Into::into)
}
