//! Typed access to settings that arrive as JSON. No error shows a value, since it may be a secret.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::{Error, Result};

/// Looks up an environment variable.
pub(crate) type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The settings of one block. Null, an empty string and an empty list all count as unset.
#[derive(Clone)]
pub(crate) struct Settings<'a> {
    values: &'a Map<String, Value>,
    /// What errors put before a name, such as `assume_role.` in a nested block.
    prefix: String,
    pub(crate) env: Env<'a>,
}

impl<'a> Settings<'a> {
    pub(crate) fn new(values: &'a Map<String, Value>, env: Env<'a>) -> Self {
        Self { values, prefix: String::new(), env }
    }

    pub(crate) fn invalid(&self, name: &str, must: &str) -> Error {
        Error::setting(format!("`{}{name}` {must}.", self.prefix))
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// Whether the setting is given as an empty string, as opposed to being left out.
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
    ) -> Result<Option<T>> {
        self.get(name).map(|it| convert(it).ok_or_else(|| self.invalid(name, must))).transpose()
    }

    pub(crate) fn text(&self, name: &str) -> Result<Option<String>> {
        self.read(name, "must be a string", text)
    }

    /// Reads the setting, or else the first of `variables` that is set.
    pub(crate) fn text_or(&self, name: &str, variables: &[&str]) -> Result<Option<String>> {
        Ok(self.text(name)?.or_else(|| self.variable(variables)))
    }

    pub(crate) fn variable(&self, names: &[&str]) -> Option<String> {
        names.iter().find_map(|name| (self.env)(name).filter(|it| !it.is_empty()))
    }

    pub(crate) fn flag(&self, name: &str) -> Result<bool> {
        Ok(self.read(name, "must be true or false", Value::as_bool)?.unwrap_or_default())
    }

    pub(crate) fn count(&self, name: &str) -> Result<Option<u32>> {
        self.read(name, "must be a whole number, 0 or more", |it| it.as_u64()?.try_into().ok())
    }

    pub(crate) fn list(&self, name: &str) -> Result<Vec<String>> {
        let convert = |it: &Value| it.as_array()?.iter().map(text).collect();
        Ok(self.read(name, "must be a list of strings", convert)?.unwrap_or_default())
    }

    pub(crate) fn map(&self, name: &str) -> Result<BTreeMap<String, String>> {
        let convert = |it: &Value| {
            it.as_object()?.iter().map(|(key, it)| Some((key.clone(), text(it)?))).collect()
        };
        Ok(self.read(name, "must be a map of strings", convert)?.unwrap_or_default())
    }

    /// Reads a nested object, which may also be written as a single block.
    pub(crate) fn nested(&self, name: &str) -> Result<Option<Self>> {
        let values = self.read(name, "must be a single object", |it| match it {
            Value::Array(blocks) if blocks.len() == 1 => blocks[0].as_object(),
            other => other.as_object(),
        })?;
        Ok(values.map(|values| Self { values, prefix: format!("{name}."), env: self.env }))
    }

    pub(crate) fn at_most_one(&self, first: &str, second: &str) -> Result<()> {
        if self.has(first) && self.has(second) {
            return Err(self.invalid(first, &format!("cannot be set beside `{second}`")));
        }
        Ok(())
    }

    /// Expands a leading `~` and each `$NAME` or `${NAME}`. An unset variable expands to nothing.
    pub(crate) fn expand_path(&self, path: &str) -> String {
        let value = |name: &str| Some(self.variable(&[name]).unwrap_or_default());
        shellexpand::full_with_context_no_errors(path, || value("HOME"), value).into()
    }
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(Into::into)
}
