//! Evaluates and validates the arguments of provisioners and of their `connection` blocks. The
//! values may be unknown.

use trueup_config::{Provisioner, ProvisionerKind};
use trueup_diagnostic::{Diagnostic, Diagnostics, did_you_mean};
use trueup_hcl::{Attribute, Expr, FixedSchema, Scope};
use trueup_value::{Type, Value};

use crate::bound_body::convert_argument;

/// The arguments of all connection types. The last four are WinRM's.
const CONNECTION: FixedSchema = FixedSchema {
    required: &["host"],
    optional: &[
        "type",
        "port",
        "user",
        "password",
        "private_key",
        "certificate",
        "agent",
        "agent_identity",
        "host_key",
        "timeout",
        "script_path",
        "target_platform",
        "bastion_host",
        "bastion_port",
        "bastion_user",
        "bastion_password",
        "bastion_private_key",
        "bastion_certificate",
        "bastion_host_key",
        "proxy_scheme",
        "proxy_host",
        "proxy_port",
        "proxy_user_name",
        "proxy_user_password",
        "https",
        "insecure",
        "cacert",
        "use_ntlm",
    ],
    blocks: &[],
};

/// Finds the errors that OpenTofu's validation finds.
pub(crate) fn validate(provisioner: &Provisioner, scope: &dyn Scope) -> Diagnostics {
    if let ProvisionerKind::Plugin(name) = &provisioner.kind {
        return missing_plugin(name).at(provisioner.span).into();
    }
    let mut problems = Diagnostics::new();
    if let Some(arguments) = problems.keep(own(provisioner, scope)) {
        let problem = check_alternatives(&provisioner.kind, &arguments);
        problems.extend(problem.map(|it| it.at(provisioner.span)));
    }
    problems.keep(connection(provisioner, scope));
    problems
}

fn missing_plugin(name: &str) -> Diagnostic {
    let detail = format!(
        "trueup does not support the {name:?} provisioner, or any other provisioner plugin."
    );
    Diagnostic::error("Missing required provisioner plugin", detail)
        .hint("Use local-exec, remote-exec or file.")
        .maybe_hint(did_you_mean(name, ["local-exec", "remote-exec", "file"]))
}

/// As in OpenTofu, an unknown value counts as set.
fn check_alternatives(kind: &ProvisionerKind, arguments: &Value) -> Option<Diagnostic> {
    let is_set = |name: &&&str| arguments.get(name).is_some_and(|it| !it.is_null());
    let count = |names: &[&str]| names.iter().filter(is_set).count();
    let (summary, detail) = match (kind, count(&["source", "content"])) {
        (ProvisionerKind::RemoteExec, _) if count(&["inline", "script", "scripts"]) != 1 => (
            "Invalid remote-exec provisioner configuration",
            "A remote-exec provisioner takes exactly one of inline, script and scripts.",
        ),
        (ProvisionerKind::File, 0) => {
            ("Must provide one of 'source' or 'content'", "This provisioner has nothing to upload.")
        }
        (ProvisionerKind::File, 2) => {
            ("Cannot set both 'source' and 'content'", "A file provisioner uploads one thing.")
        }
        _ => return None,
    };
    Some(Diagnostic::error(summary, detail).hint("Set one of them, and leave out the rest."))
}

/// The provisioner's own arguments, as one object.
pub(super) fn own(provisioner: &Provisioner, scope: &dyn Scope) -> Result<Value, Diagnostics> {
    evaluate(provisioner.arguments(), scope, provisioner.argument_errors.clone())
}

/// The arguments of the `connection` blocks as one object, or `None` if there is no such block.
pub(super) fn connection(
    provisioner: &Provisioner,
    scope: &dyn Scope,
) -> Result<Option<Value>, Diagnostics> {
    let mut problems = Diagnostics::new();
    let Some(merged) = merged_connection(provisioner, &mut problems) else { return Ok(None) };
    evaluate(merged.iter().map(|it| (it.name.as_str(), &it.expr)), scope, problems).map(Some)
}

/// The connection's `type` alone, or `None` if it is not written or has an error.
pub(super) fn connection_type(provisioner: &Provisioner, scope: &dyn Scope) -> Option<Value> {
    let merged = merged_connection(provisioner, &mut Diagnostics::new())?;
    merged.iter().find(|it| it.name.as_str() == "type")?.expr.evaluate(scope).ok()
}

/// Each argument in the provisioner's block replaces the one in the resource's. As in OpenTofu, the
/// resource's block must have a `host` even so, and unknown names are ignored if both blocks exist.
fn merged_connection(of: &Provisioner, problems: &mut Diagnostics) -> Option<Vec<Attribute>> {
    let content = match (&of.inherited_connection, &of.connection) {
        (None, None) => return None,
        (Some(only), None) | (None, Some(only)) => only.content(&CONNECTION, problems),
        (Some(inherited), Some(own)) => {
            inherited.partial_content(&CONNECTION, problems);
            inherited.overridden_by(own).partial_content(&CONNECTION, problems).0
        }
    };
    Some(content.attributes)
}

fn evaluate<'a>(
    arguments: impl Iterator<Item = (&'a str, &'a Expr)>,
    scope: &dyn Scope,
    mut problems: Diagnostics,
) -> Result<Value, Diagnostics> {
    let object = Value::object(arguments.filter_map(|(name, expr)| {
        let value = problems.keep(expr.evaluate(scope))?;
        Some((name, problems.keep(convert_argument(name, expr, &value, &type_of(name)))?))
    }));
    if problems.has_errors() { Err(problems) } else { Ok(object) }
}

/// No name has different types in different blocks.
fn type_of(argument: &str) -> Type {
    match argument {
        "interpreter" | "inline" | "scripts" => Type::list(Type::String),
        "environment" => Type::map(Type::String),
        "quiet" | "agent" | "https" | "insecure" | "use_ntlm" => Type::Bool,
        "port" | "bastion_port" | "proxy_port" => Type::Number,
        _ => Type::String,
    }
}
