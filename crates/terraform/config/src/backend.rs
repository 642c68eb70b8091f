//! The `backend` block, and the files that complete it. What each type takes is not known here.

use std::path::Path;

use trueup_diagnostic::{Diagnostic, Diagnostics, Sources, Span};
use trueup_hcl::{Attribute, Body, Expr, decode_source};
use trueup_value::{Str, Value};

use crate::files;
use crate::snapshot::read_bounded;
use crate::static_scope::StaticScope;

/// `backend "TYPE"`, or `cloud`, whose type is that word.
#[derive(Clone, Debug)]
pub struct BackendBlock {
    pub kind: Str,
    pub span: Span,
    pub(crate) body: Body,
}

/// That block, evaluated.
#[derive(Clone, Debug)]
pub struct Backend {
    pub kind: Str,
    pub span: Span,
    /// An error here stops only the commands that need the state.
    pub arguments: Result<Vec<BackendArgument>, Diagnostics>,
}

#[derive(Clone)]
pub struct BackendArgument {
    pub name: Str,
    pub value: Value,
    pub span: Span,
}

/// The value may be a password.
impl std::fmt::Debug for BackendArgument {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}

impl BackendBlock {
    pub(crate) fn evaluate(&self, scope: &StaticScope) -> Backend {
        let arguments = arguments(&self.body, |expr| recordable(expr.evaluate(scope)?, expr));
        Backend { kind: self.kind.clone(), span: self.span, arguments }
    }
}

/// A file for `-backend-config`, which holds only constants.
pub fn backend_file(path: &Path, sources: &Sources) -> Result<Vec<BackendArgument>, Diagnostics> {
    let name = path.display().to_string();
    let bytes = read_bounded(path).map_err(|error| {
        Diagnostic::error("Failed to read file", format!("{name}: {error}."))
            .hint("Give -backend-config a file, or NAME=VALUE.")
    })?;
    let (source, mut syntax) = (decode_source(sources, &name, &bytes)?, Diagnostics::new());
    let body = files::parse(&source, name.ends_with(".json"), &mut syntax);
    // The parser quotes what it found, which may be part of a secret.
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

fn recordable(value: Value, expr: &Expr) -> Result<Value, Diagnostics> {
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
