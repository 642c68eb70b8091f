//! Converts the value given for a variable into the value that expressions see.

use trueup_diagnostic::Diagnostic;
use trueup_value::{Marks, Type, Value, ValueError};

use crate::Variable;

impl Variable {
    pub fn ty(&self) -> &Type {
        self.constraint.as_ref().map_or(&Type::Dynamic, |constraint| &constraint.ty)
    }

    pub fn is_secret(&self) -> bool {
        self.sensitive || self.ephemeral
    }

    /// Applies defaults to the given value, converts it and marks it. The error is a phrase that
    /// gives the reason, and contains no secret.
    pub fn prepare(&self, given: Option<Value>) -> Result<Value, String> {
        let value = match given {
            Some(null) if null.is_null() && !self.nullable => {
                self.default.clone().ok_or("it must not be null")?
            }
            Some(value) => value,
            None => self.default.clone().ok_or("it has no default, and no value is given")?,
        };
        self.convert(value).map_err(|error| error.to_string())
    }

    pub(crate) fn convert(&self, value: Value) -> Result<Value, ValueError> {
        let marks =
            Marks { sensitive: self.sensitive, ephemeral: self.ephemeral, ..Marks::default() };
        let value = match &self.constraint {
            Some(constraint) if !value.is_null() => constraint.apply_defaults(value),
            _ => value,
        };
        // Mark the value before converting it, so that an error does not name the keys of a secret.
        value.with_marks(&marks).convert(self.ty())
    }

    /// If the variable is secret, removes everything that might quote its value from a diagnostic
    /// about that value.
    pub(crate) fn conceal(&self, mut problem: Diagnostic) -> Diagnostic {
        if !self.is_secret() {
            return problem;
        }
        problem.detail = format!("The value of var.{} is secret, so it is not shown.", self.name);
        problem.hiding_source().hint("Write a literal value, with any text in double quotes.")
    }
}
