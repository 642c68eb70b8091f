//! Typed access to the backend's settings, and to the files and variables that they refer to.

use std::fmt::Display;
use std::path::Path;

use serde_json::{Map, Value};

use crate::{Error, Result};

/// It has no `Debug`, because it holds secrets.
pub struct Settings<'a> {
    /// The settings by name, with the values of their `ARM_*` variables filled in.
    pub values: &'a Map<String, Value>,
    /// Looks up the variables that Azure's hosts and CI services set.
    pub env: &'a dyn Fn(&str) -> Option<String>,
}

impl Settings<'_> {
    /// An empty string counts as not set.
    pub(crate) fn text(&self, name: &str) -> Option<String> {
        self.values.get(name)?.as_str().filter(|it| !it.is_empty()).map(Into::into)
    }

    pub(crate) fn flag(&self, name: &str) -> bool {
        self.values.get(name).and_then(Value::as_bool).unwrap_or(false)
    }

    /// An empty variable counts as not set.
    pub(crate) fn variable(&self, name: &str) -> Option<String> {
        (self.env)(name).filter(|it| !it.is_empty())
    }

    /// The setting, or else the first of the variables that is set.
    pub(crate) fn text_or(&self, name: &str, variables: &[&str]) -> Option<String> {
        self.text(name).or_else(|| variables.iter().find_map(|it| self.variable(it)))
    }

    /// The setting `name`, or the content of the file that `NAME_file_path` names.
    pub(crate) fn text_or_file(&self, name: &str) -> Result<Option<String>> {
        let file = format!("{name}_file_path");
        let stored = self.text(&file).map(|path| read_text(&path)).transpose()?;
        match (self.text(name), stored.filter(|it| !it.is_empty())) {
            (Some(given), Some(stored)) if given.trim() != stored => {
                Err(invalid(name, format!("differs from the content of \"{file}\"")))
            }
            (given, stored) => Ok(stored.or(given)),
        }
    }
}

/// `complaint` follows the setting's name, and must not quote a secret.
pub(crate) fn invalid(name: &str, complaint: impl Display) -> Error {
    let detail = format!("The azurerm backend's setting \"{name}\" {complaint}.");
    Error::new("Invalid backend configuration", detail)
}

pub(crate) fn read_file(path: &str) -> Result<Vec<u8>> {
    let bytes = trueup_diagnostic::not_special(Path::new(path)).and_then(std::fs::read);
    bytes.map_err(|why| Error::login(format!("The file {path} cannot be read: {why}.")))
}

/// Reads a file that holds one value, without the white space around it.
pub(crate) fn read_text(path: &str) -> Result<String> {
    Ok(String::from_utf8_lossy(&read_file(path)?).trim().into())
}
