mod analysis;
mod bodies;
mod evaluation;

mod generate;
mod memo;
mod origins;
mod properties;
mod syntax;
mod tofu;

use std::collections::HashMap;

use trueup_diagnostic::{Diagnostic, Diagnostics, Sources};
use trueup_value::Value;

use crate::{Body, Expr, Failure, Scope, Traversal};

fn try_expression(text: &str) -> Result<Expr, Diagnostics> {
    crate::parse_expression(&Sources::default().add("test.tf", text))
}

fn expression(text: &str) -> Expr {
    try_expression(text).unwrap()
}

/// Parses JSON if `text` starts with a brace, and otherwise native syntax.
fn try_body(text: &str, problems: &mut Diagnostics) -> Body {
    let parse = if text.starts_with('{') { crate::parse_json_file } else { crate::parse_file };
    parse(&Sources::default().add("test.tf", text), problems)
}

fn body(text: &str) -> Body {
    without_problems(|problems| try_body(text, problems))
}

fn without_problems<T>(work: impl FnOnce(&mut Diagnostics) -> T) -> T {
    let mut problems = Diagnostics::new();
    let result = work(&mut problems);
    assert_eq!(problems, Diagnostics::new());
    result
}

fn json_expression(text: &str) -> Expr {
    body(&format!("{{\"a\": {text}}}")).expressions()[0].clone()
}

fn summaries(problems: &Diagnostics) -> Vec<&str> {
    problems.iter().map(|problem| problem.summary.as_str()).collect()
}

/// Resolves `var.NAME`. The function `echo` gives its arguments, and `refuse` quotes its first.
#[derive(Default)]
struct Variables(HashMap<String, Value>);

impl Variables {
    fn of<const N: usize>(values: [(&str, Value); N]) -> Self {
        Self(values.into_iter().map(|(name, value)| (name.into(), value)).collect())
    }

    fn evaluate(&self, text: &str) -> Result<Value, Diagnostics> {
        try_expression(text)?.evaluate(self)
    }
}

impl Scope for Variables {
    fn resolve(&self, reference: &Traversal) -> Result<(Value, usize), Failure> {
        let name = reference.attribute(0).filter(|_| reference.root.as_str() == "var");
        let found = name.and_then(|name| self.0.get(name));
        Ok((
            found.ok_or_else(|| Diagnostic::error("Undeclared", reference.to_string()))?.clone(),
            1,
        ))
    }

    fn call(&self, name: &str, arguments: Vec<Value>) -> Result<Value, Failure> {
        match name {
            "echo" | "provider::test::echo" => Ok(Value::tuple(arguments)),
            "refuse" => {
                Err(Failure::from(Diagnostic::error("Refused", format!("{:?}", arguments[0])))
                    .in_argument(0))
            }
            "abort" => Err(Failure::from(Diagnostic::error("Aborted", "")).fatal()),
            "unspeakable" => Err(Failure::lazy(|| panic!("a caught failure was rendered"))),
            _ => Err(Diagnostic::error("Unknown function", name).into()),
        }
    }
}
