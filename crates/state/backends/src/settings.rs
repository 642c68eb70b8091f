//! The schema of a backend block, and typed access to the values given for it.

use std::collections::BTreeMap;
use std::fmt::Display;

use serde_json::{Map, Value};
use trueup_diagnostic::{Diagnostic, did_you_mean};
use trueup_value::Type;

const INVALID: &str = "Invalid backend configuration";

/// Looks up an environment variable.
pub type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// One attribute of a backend block.
#[derive(Clone, Debug)]
pub struct Setting {
    pub name: &'static str,
    /// For an object, the type marks the attributes that may be left out as optional.
    pub ty: Type,
    /// Whether the value may contain a secret, and so must not be shown.
    pub is_secret: bool,
    /// Whether either the setting or its environment variable must be given.
    pub is_required: bool,
    /// The environment variable that supplies the value when the setting is null.
    pub variable: Option<&'static str>,
    /// Whether OpenTofu 1.11 lacks the setting. Unless it is set, it must then be left out of the
    /// record in `.terraform`, and of the hash.
    pub is_extension: bool,
}

impl Setting {
    pub(crate) fn new(name: &'static str, ty: Type) -> Self {
        Self { name, ty, is_secret: false, is_required: false, variable: None, is_extension: false }
    }

    pub(crate) fn secret(self) -> Self {
        Self { is_secret: true, ..self }
    }

    pub(crate) fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    pub(crate) fn extension(self) -> Self {
        Self { is_extension: true, ..self }
    }

    pub(crate) fn or_variable(self, variable: &'static str) -> Self {
        Self { variable: Some(variable), ..self }
    }
}

/// One backend's settings, with values from the environment filled in. It has no `Debug`, because
/// it holds secrets.
pub(crate) struct Settings<'a> {
    kind: &'a str,
    /// A setting that is null has no entry here.
    pub(crate) values: Map<String, Value>,
    pub(crate) env: Environment<'a>,
}

impl<'a> Settings<'a> {
    /// Checks the names, the types of top-level values, and that every required setting is given.
    pub(crate) fn read(
        kind: &'a str,
        schema: &[Setting],
        given: &Map<String, Value>,
        env: Environment<'a>,
    ) -> Result<Self, Diagnostic> {
        let mut settings = Self { kind, values: Map::new(), env };
        let is_known = |name: &str| schema.iter().any(|it| it.name == name);
        // A record that another release wrote in `.terraform` may have nulls for unknown settings.
        if let Some((name, _)) = given.iter().find(|(name, it)| !it.is_null() && !is_known(name)) {
            let hint = did_you_mean(name, schema.iter().map(|it| it.name));
            return Err(settings.invalid(name, "does not exist").maybe_hint(hint));
        }
        for setting in schema {
            if let Some(value) = settings.value_of(setting, given)? {
                settings.values.insert(setting.name.into(), value);
            }
        }
        Ok(settings)
    }

    fn value_of(
        &self,
        setting: &Setting,
        given: &Map<String, Value>,
    ) -> Result<Option<Value>, Diagnostic> {
        let written = given.get(setting.name).filter(|it| !it.is_null());
        let variable = setting.variable.filter(|_| written.is_none());
        let inherited = || self.variable(variable?).map(Value::String);
        match written.cloned().or_else(inherited) {
            Some(value) => converted(value, &setting.ty).map(Some).map_err(|expected| {
                let source = variable.map(|it| format!(", which {it} gives,")).unwrap_or_default();
                self.problem(format!("\"{}\"{source} must be {expected}", setting.name))
            }),
            None if setting.is_required => {
                let or = variable.map(|it| format!(", or set {it}")).unwrap_or_default();
                let hint = format!("Write it in the backend block or give -backend-config{or}.");
                Err(self.invalid(setting.name, "is required").hint(hint))
            }
            None => Ok(None),
        }
    }

    /// An empty variable counts as not set.
    pub(crate) fn variable(&self, name: &str) -> Option<String> {
        (self.env)(name).filter(|it| !it.is_empty())
    }

    /// An empty string counts as not set.
    pub(crate) fn text(&self, name: &str) -> Option<&str> {
        self.values.get(name)?.as_str().filter(|it| !it.is_empty())
    }

    pub(crate) fn flag(&self, name: &str) -> bool {
        self.values.get(name).and_then(Value::as_bool).unwrap_or(false)
    }

    pub(crate) fn whole_number(&self, name: &str) -> Result<Option<u32>, Diagnostic> {
        let read = |value: &Value| u32::try_from(value.as_u64()?).ok();
        let wrong = || self.invalid(name, "must be a whole number that is not negative");
        self.values.get(name).map(|value| read(value).ok_or_else(wrong)).transpose()
    }

    /// Reads a map of strings, leaving out the entries that are null.
    pub(crate) fn map(&self, name: &str) -> BTreeMap<String, String> {
        let entries = self.values.get(name).and_then(Value::as_object).into_iter().flatten();
        entries.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.into()))).collect()
    }

    /// `complaint` follows the setting's name, as in "must not be empty". It must not quote a
    /// secret.
    pub(crate) fn invalid(&self, name: &str, complaint: impl Display) -> Diagnostic {
        self.problem(format!("\"{name}\" {complaint}"))
    }

    /// Reports a problem that cannot be traced to one setting or variable. `why` must not quote a
    /// secret.
    pub(crate) fn unusable(&self, what: &str, why: impl Display) -> Diagnostic {
        let detail = format!("The {} backend's {what} cannot be used: {why}.", self.kind);
        Diagnostic::error(INVALID, detail)
    }

    fn problem(&self, rest: String) -> Diagnostic {
        let detail = format!("The {} backend's setting {rest}.", self.kind);
        Diagnostic::error(INVALID, detail)
    }
}

/// Converts a value to the setting's type. The error describes the type that was expected.
fn converted(value: Value, ty: &Type) -> Result<Value, &'static str> {
    match (ty, value) {
        (_, Value::Null) => Ok(Value::Null),
        (Type::String, value @ Value::String(_))
        | (Type::Bool, value @ Value::Bool(_))
        | (Type::Number, value @ Value::Number(_))
        | (Type::Object(_), value @ Value::Object(_))
        | (Type::List(_) | Type::Set(_) | Type::Tuple(_), value @ Value::Array(_))
        | (Type::Dynamic, value) => Ok(value),
        (Type::String, value @ (Value::Bool(_) | Value::Number(_))) => Ok(value.to_string().into()),
        (Type::String, _) => Err("a string"),
        // These are the spellings that Go reads from the environment.
        (Type::Bool, value) => match value.as_str() {
            Some("1" | "t" | "T" | "true" | "TRUE" | "True") => Ok(true.into()),
            Some("0" | "f" | "F" | "false" | "FALSE" | "False") => Ok(false.into()),
            _ => Err("true or false"),
        },
        (Type::Number, value) => {
            value.as_str().and_then(|it| it.parse::<i64>().ok()).map(Value::from).ok_or("a number")
        }
        (Type::Map(element), Value::Object(entries)) => entries
            .into_iter()
            .map(|(key, value)| Ok((key, converted(value, element)?)))
            .collect::<Result<_, &str>>()
            .map_err(|_| "a map of strings"),
        (Type::Map(_), _) => Err("a map"),
        (Type::Object(_), _) => Err("an object"),
        (Type::List(_) | Type::Set(_) | Type::Tuple(_), _) => Err("a list"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(given: Value, variables: &[(&str, &str)]) -> Result<Value, String> {
        let schema = [
            Setting::new("address", Type::String).required().or_variable("ADDRESS"),
            Setting::new("skip", Type::Bool).or_variable("SKIP"),
            Setting::new("tries", Type::Number).or_variable("TRIES"),
        ];
        let env = |name: &str| variables.iter().find(|it| it.0 == name).map(|it| it.1.to_owned());
        let settings = Settings::read("x", &schema, given.as_object().unwrap(), &env);
        settings.map(|it| it.values.into()).map_err(|it| it.detail.clone())
    }

    #[test]
    fn a_variable_stands_in_for_null_only() {
        let variables = [("ADDRESS", "a"), ("SKIP", "1"), ("TRIES", "7")];
        let given = json!({"address": null, "skip": false, "newer": null});
        assert_eq!(read(given, &variables), Ok(json!({"address": "a", "skip": false, "tries": 7})));
    }

    #[test]
    fn a_mistake_is_named_without_its_value() {
        let complaint = |given, variables| read(given, variables).unwrap_err();
        assert!(complaint(json!({}), &[("ADDRESS", "")]).ends_with("\"address\" is required."));
        assert!(complaint(json!({"adress": "a"}), &[]).ends_with("\"adress\" does not exist."));
        assert_eq!(
            complaint(json!({"address": "a"}), &[("SKIP", "hunter2")]),
            "The x backend's setting \"skip\", which SKIP gives, must be true or false."
        );
    }
}
