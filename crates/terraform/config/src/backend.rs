//! Evaluates the `backend` block, and reads `-backend-config` files. Which arguments each type of
//! backend takes is not known here.

use std::path::Path;

use trueup_diagnostic::{Diagnostic, Diagnostics, Sources, Span};
use trueup_hcl::{Attribute, Body, Expr, decode_source};
use trueup_value::{Str, Value};

use crate::BackendBlock;
use crate::files::{self, read_bounded};
use crate::static_scope::StaticScope;

/// A [`BackendBlock`] with its arguments evaluated.
#[derive(Clone, Debug)]
pub struct Backend {
    pub kind: Str,
    pub span: Span,
    /// The arguments, or the errors from evaluating them. The errors are reported only by commands
    /// that need the state.
    pub arguments: Result<Vec<BackendArgument>, Diagnostics>,
}

#[derive(Clone)]
pub struct BackendArgument {
    pub name: Str,
    pub value: Value,
    pub span: Span,
}

/// Shows only the name, because the value may be a password.
impl std::fmt::Debug for BackendArgument {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}

impl BackendBlock {
    pub(crate) fn evaluate(&self, scope: &StaticScope) -> Backend {
        let arguments = arguments(&self.body, |expr| storable(expr.evaluate(scope)?, expr));
        Backend { kind: self.kind.clone(), span: self.span, arguments }
    }
}

/// Reads a `-backend-config` file, which may contain only constants.
pub fn backend_file(path: &Path, sources: &Sources) -> Result<Vec<BackendArgument>, Diagnostics> {
    let name = path.display().to_string();
    let bytes = read_bounded(path).map_err(|error| {
        Diagnostic::error("Failed to read file", format!("{name}: {error}."))
            .hint("Give -backend-config a file, or NAME=VALUE.")
    })?;
    let (source, mut syntax) = (decode_source(sources, &name, &bytes)?, Diagnostics::new());
    let body = files::parse(&source, name.ends_with(".json"), &mut syntax);
    // Replace the parser's message, which quotes what it found and so may reveal part of a secret.
    if let Some(first) = syntax.iter().find(|it| it.is_error()) {
        let detail = "This line cannot be read. Its text is not shown, as it may be secret.";
        let problem = Diagnostic::error(first.summary.clone(), detail).at(first.span);
        return Err(problem.hiding_source().hint("Write NAME = \"VALUE\" on each line.").into());
    }
    arguments(&body, Expr::constant)
}

fn arguments(
    body: &Body,
    evaluate: impl Fn(&Expr) -> Result<Value, Diagnostics>,
) -> Result<Vec<BackendArgument>, Diagnostics> {
    let mut problems = Diagnostics::new();
    let attributes = body.just_attributes(&mut problems);
    let found = attributes.iter().filter_map(|attribute @ Attribute { name, expr, .. }| {
        let value = problems.keep(evaluate(expr))?;
        Some(BackendArgument { name: name.text.clone(), value, span: attribute.span() })
    });
    let found = found.collect();
    match problems.has_errors() {
        true => Err(problems.into_iter().map(Diagnostic::hiding_source).collect()),
        false => Ok(found),
    }
}

fn storable(value: Value, expr: &Expr) -> Result<Value, Diagnostics> {
    let marks = value.deep_marks();
    let sort = match value.is_wholly_known() {
        _ if marks.sensitive => "sensitive",
        _ if marks.ephemeral => "ephemeral",
        false => "unknown",
        true => return Ok(value.unmarked_deep()),
    };
    let detail = "A backend's settings are written to .terraform and to saved plans.";
    Err(Diagnostic::error(format!("Backend config contains {sort} values"), detail)
        .at(expr.span())
        .hint("Give credentials through the backend's environment variables.")
        .into())
}
