//! Runs `local-exec` provisioners, which are the only kind that trueup supports.

mod process;

use std::path::Path;

use trueup_config::Provisioner;
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_hcl::Scope;
use trueup_model::{Event, InstanceAddress, Provisioning};
use trueup_value::{Marks, Type, Value};

use crate::bound_body::convert_argument;
use crate::context::CommandContext;

const NAME: &str = "local-exec";

/// How much of the end of a failed command's output is repeated in its error.
const ERROR_OUTPUT_BYTES: usize = 8 * 1024;

/// A `local-exec` provisioner whose arguments have been evaluated.
struct LocalExec {
    /// The interpreter and its arguments, followed by the command.
    words: Vec<String>,
    working_dir: String,
    environment: Vec<(String, String)>,
    quiet: bool,
    /// The marks of all the arguments. If one is secret, the command and its output are hidden.
    marks: Marks,
}

/// Runs provisioners in order. A failure stops the rest, unless that provisioner has `on_failure =
/// continue` and the user has not interrupted the run.
pub(crate) async fn provision(
    context: &CommandContext,
    address: &InstanceAddress,
    provisioners: impl Iterator<Item = &Provisioner>,
    scope: &dyn Scope,
) -> Diagnostics {
    for provisioner in provisioners {
        let script = match LocalExec::evaluate(provisioner, scope) {
            Ok(script) => script,
            Err(problems) => return problems,
        };
        if let Err(problem) = script.run(context, address).await
            && (!provisioner.continue_on_failure || *context.interrupted.borrow())
        {
            return problem.at(provisioner.span).about(address).into();
        }
    }
    Diagnostics::new()
}

/// Evaluates a provisioner's arguments into one object, converting each to its type. They may be
/// unknown, so validation uses this too.
pub(crate) fn arguments(
    provisioner: &Provisioner,
    scope: &dyn Scope,
) -> Result<Value, Diagnostics> {
    let mut problems = Diagnostics::new();
    let arguments = provisioner.arguments().filter_map(|(name, expr)| {
        let ty = match name {
            "interpreter" => Type::list(Type::String),
            "environment" => Type::map(Type::String),
            "quiet" => Type::Bool,
            _ => Type::String,
        };
        let value = problems.keep(expr.evaluate(scope))?;
        Some((name, problems.keep(convert_argument(name, expr, &value, &ty))?))
    });
    let arguments = Value::object(arguments);
    if problems.has_errors() { Err(problems) } else { Ok(arguments) }
}

impl LocalExec {
    fn evaluate(provisioner: &Provisioner, scope: &dyn Scope) -> Result<Self, Diagnostics> {
        let arguments = arguments(provisioner, scope)?;
        let get = |name| arguments.get(name).unwrap_or(Value::null(Type::Dynamic));
        let text = |value: &Value| value.as_str().map(String::from);
        let command =
            text(&get("command")).filter(|it| !it.is_empty() && arguments.is_wholly_known());
        let command = command.ok_or_else(|| {
            let detail =
                "The command must be a string that is not empty, and every argument must be known.";
            Diagnostic::error("Invalid local-exec provisioner command", detail)
                .at(provisioner.command.span())
                .hint("To do nothing, use the command \"true\".")
        })?;
        let mut words: Vec<String> = get("interpreter").children().filter_map(text).collect();
        if words.is_empty() {
            words = vec!["/bin/sh".into(), "-c".into()];
        }
        words.push(command);
        let environment = get("environment");
        let environment = environment.as_entries().into_iter().flatten();
        Ok(Self {
            words,
            working_dir: text(&get("working_dir")).unwrap_or_default(),
            environment: environment
                .filter_map(|(name, it)| Some((name.to_string(), text(it)?)))
                .collect(),
            quiet: get("quiet").as_bool() == Some(true),
            marks: arguments.deep_marks(),
        })
    }

    async fn run(
        &self,
        context: &CommandContext,
        address: &InstanceAddress,
    ) -> Result<(), Diagnostic> {
        let print = |line: String| {
            let (instance, label) = (address.clone(), NAME.into());
            context.observer.notify(Event::CommandOutput { instance, label, line });
        };
        let report = |stage| {
            let (instance, name) = (address.clone(), NAME.into());
            context.observer.notify(Event::Provisioner { instance, name, stage });
        };
        report(Provisioning::Started);
        print(self.heading());
        let mut output = String::new();
        let mut on_line = |line: String| {
            if !self.marks.is_secret() {
                append_to_tail(&mut output, &line);
                print(line);
            }
        };
        let command = self.command(&context.options.working_dir);
        let result = process::run(command, context.interrupted.subscribe(), &mut on_line).await;
        report(if result.is_ok() { Provisioning::Finished } else { Provisioning::Failed });
        result.map_err(|reason| {
            let detail = match self.words.last().filter(|_| !self.marks.is_secret()) {
                Some(command) => {
                    format!("Error running command '{command}': {reason}. Output: {output}")
                }
                None => format!(
                    "The command failed: {reason}. It uses a secret, so the command and its output are not shown."
                ),
            };
            Diagnostic::error("local-exec provisioner error", detail)
        })
    }

    /// The line that is printed before the command's output, in the same words as OpenTofu's.
    fn heading(&self) -> String {
        if self.marks.is_secret() {
            let kind = if self.marks.sensitive { "sensitive" } else { "ephemeral" };
            return format!("(output suppressed due to {kind} value in config)");
        }
        if self.quiet {
            return "local-exec: Executing: Suppressed by quiet=true".into();
        }
        let words: Vec<String> = self.words.iter().map(|word| format!("{word:?}")).collect();
        format!("Executing: [{}]", words.join(" "))
    }

    fn command(&self, base: &Path) -> tokio::process::Command {
        let mut command = tokio::process::Command::new(&self.words[0]);
        command.args(&self.words[1..]).envs(self.environment.iter().cloned());
        command.current_dir(Path::new(".").join(base).join(&self.working_dir));
        command
    }
}

/// Appends a line, and drops text from the start to stay within [`ERROR_OUTPUT_BYTES`].
fn append_to_tail(output: &mut String, line: &str) {
    output.extend([line, "\n"]);
    let excess = output.len().saturating_sub(ERROR_OUTPUT_BYTES);
    let start = (excess..).find(|at| output.is_char_boundary(*at)).unwrap_or_default();
    output.drain(..start);
}
