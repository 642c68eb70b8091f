//! `templatefile` and `templatestring`.

use std::sync::PoisonError;

use trueup_diagnostic::{Diagnostic, did_you_mean};
use trueup_hcl::{Failure, Scope, Traversal, is_identifier, parse_template};
use trueup_value::{Fields, Shape, Str, Type, Unknown, Value, normalize};

use crate::call::{Call, CallResult, Error, TemplateNesting, invalid};
use crate::context::ParsedTemplate;
use crate::signature::{any, string};
use crate::{Function, files, lookup, no_such_function};

const MAX_DEPTH: usize = 1024;

pub(crate) fn functions() -> Vec<Function> {
    let from_file = |call: &Call| {
        let name = if call.is_secret(0) { "(sensitive path)" } else { call.text(0) };
        render(call, name, &normalize(files::read_text(call)?))
    };
    let from_string = |call: &Call| render(call, "<templatestring>", call.text(0));
    let of_file = [string("path").per_element(), any("vars")];
    let of_string = [string("data").per_element(), any("vars").per_element()];
    let functions = [
        Function::new("templatefile", of_file, Type::Dynamic, from_file),
        Function::new("templatestring", of_string, Type::Dynamic, from_string),
    ];
    functions.map(|function| function.nullable().reading_files()).into()
}

fn parsed(call: &Call, name: &str, text: &str) -> ParsedTemplate {
    let mut cache = call.context.templates.lock().unwrap_or_else(PoisonError::into_inner);
    let parse = |(name, text): &(Str, Str)| {
        parse_template(&call.context.sources.add(&**name, text.clone())).into()
    };
    cache.entry((name.into(), text.into())).or_insert_with_key(parse).clone()
}

fn render(call: &Call, name: &str, text: &str) -> CallResult {
    let Some(variables) = call[1].as_entries() else {
        return invalid(1, "a map or object is required");
    };
    if let Some(name) = variables.keys().find(|name| !is_identifier(name)) {
        return invalid(1, format_args!("{} is not a valid name for a variable", call.quote(name)));
    }
    let parsed = parsed(call, name, text);
    let template = parsed.as_ref().as_ref().map_err(|problems| inner_error(call, problems))?;
    let scope = TemplateScope { call, variables };
    // Every variable must be defined, even one in a branch that is not taken.
    for reference in template.variables() {
        scope.variable(reference).map_err(|problem| inner_error(call, &[problem]))?;
    }
    let TemplateNesting { depth, exceeded } = call.nesting;
    exceeded.set(exceeded.get() || depth.get() > MAX_DEPTH);
    if !exceeded.get() {
        depth.set(depth.get() + 1);
        let result = template.evaluate(&scope);
        depth.set(depth.get() - 1);
        if !exceeded.get() {
            let result = result.map_err(|problems| inner_error(call, &problems))?;
            return Ok(if call.has_secret() { without_shape(result) } else { result });
        }
    }
    let detail = format!("Templates include one another more than {MAX_DEPTH} levels deep.");
    let hint = "Look for a template that includes itself without end.";
    Err(Error::Other(Diagnostic::error("Template recursion too deep", detail).hint(hint).into()))
}

/// Removes the shape of an unknown result. Its parts could contain a secret whose mark was removed
/// when it was passed to the template.
fn without_shape(value: Value) -> Value {
    match value.as_unknown() {
        Some(unknown) => Value::from(Unknown { shape: Shape::Opaque, ..unknown.clone() })
            .with_marks(value.marks()),
        None => value,
    }
}

/// Reports the first of a template's errors, at its location in the template. The evaluator did not
/// see which variables are secret, so if any argument is, the details are left out.
fn inner_error(call: &Call, problems: &[Diagnostic]) -> Error {
    let Some(mut problem) = problems.first().cloned() else {
        return Error::Call("the template is invalid".into());
    };
    if call.has_secret() {
        problem.detail =
            "The details are hidden, because the template was given sensitive values.".into();
        problem.hint = Some("To see them, call it with placeholders for those values.".into());
        problem.values.clear();
        problem.hides_source |= call.is_secret(0);
    }
    Error::Other(problem.into())
}

struct TemplateScope<'a> {
    call: &'a Call<'a>,
    variables: &'a Fields,
}

impl TemplateScope<'_> {
    fn variable(&self, reference: &Traversal) -> Result<&Value, Diagnostic> {
        let name: &str = &reference.root.text;
        self.variables.get(name).ok_or_else(|| {
            Diagnostic::error(
                "Unknown template variable",
                format!("The template was given no variable {name:?}."),
            )
            .at(reference.root.span)
            .hint("Add it to the second argument of the call.")
            .maybe_hint(did_you_mean(name, self.variables.keys()))
        })
    }
}

impl Scope for TemplateScope<'_> {
    fn resolve(&self, reference: &Traversal) -> Result<(Value, usize), Failure> {
        Ok((self.variable(reference)?.clone(), 0))
    }

    fn call(&self, name: &str, arguments: Vec<Value>) -> Result<Value, Failure> {
        let function = lookup(name).ok_or_else(|| no_such_function(name))?;
        function.call_nested(arguments, self.call.context, self.call.nesting)
    }
}
