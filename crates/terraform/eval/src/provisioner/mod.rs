//! The `local-exec` provisioner.

mod process;

use std::path::Path;

use trueup_config::Provisioner;
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_hcl::Scope;
use trueup_model::{Event, InstanceAddress, Provisioning};
use trueup_value::{Marks, Type, Value};

use crate::program::Shared;

const NAME: &str = "local-exec";

/// How much of a failed command's last output its error repeats.
const KEPT_OUTPUT_BYTES: usize = 8 * 1024;

/// A provisioner with its arguments evaluated.
pub(crate) struct Script {
    /// The interpreter and its arguments, and then the command.
    words: Vec<String>,
    working_dir: String,
    environment: Vec<(String, String)>,
    quiet: bool,
    marks: Marks,
}

/// Runs provisioners in turn, until one fails that may not.
pub(crate) async fn provision(
    shared: &Shared,
    address: &InstanceAddress,
    provisioners: impl Iterator<Item = &Provisioner>,
    scope: &dyn Scope,
) -> Diagnostics {
    for provisioner in provisioners {
        let script = match Script::evaluate(provisioner, scope) {
            Ok(script) => script,
            Err(problems) => return problems,
        };
        if let Err(problem) = script.run(shared, address).await
            && (!provisioner.continue_on_failure || *shared.interrupted.borrow())
        {
            return problem.at(provisioner.span).about(address).into();
        }
    }
    Diagnostics::new()
}

impl Script {
    /// The arguments as one object, each of its proper type. They may be unknown.
    pub(crate) fn check(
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
            let value = problems.keep(expr.evaluate(scope))?.convert(&ty).map_err(|error| {
                let detail = format!("Inappropriate value for attribute {name:?}: {error}.");
                let problem = Diagnostic::error("Incorrect attribute value type", detail);
                problem.at(expr.span()).hint(format!("Give a value of the type {ty}."))
            });
            Some((name, problems.keep(value)?))
        });
        let arguments = Value::object(arguments);
        if problems.has_errors() { Err(problems) } else { Ok(arguments) }
    }

    fn evaluate(provisioner: &Provisioner, scope: &dyn Scope) -> Result<Self, Diagnostics> {
        let arguments = Self::check(provisioner, scope)?;
        let get = |name| arguments.get(name).unwrap_or(Value::null(Type::Dynamic));
        let text = |value: &Value| value.as_str().map(String::from);
        let command =
            text(&get("command")).filter(|it| !it.is_empty() && arguments.is_wholly_known());
        let command = command.ok_or_else(|| {
            let detail =
                "The command must be a string that is not empty, and every argument must be known.";
            Diagnostic::error("Invalid local-exec provisioner command", detail)
                .at(provisioner.command.span())
                .hint("For nothing to happen, give the command \"true\".")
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

    async fn run(&self, shared: &Shared, address: &InstanceAddress) -> Result<(), Diagnostic> {
        let say = |line: String| {
            let (instance, label) = (address.clone(), NAME.into());
            shared.observer.notify(Event::CommandOutput { instance, label, line });
        };
        let reach = |stage| {
            let (instance, name) = (address.clone(), NAME.into());
            shared.observer.notify(Event::Provisioner { instance, name, stage });
        };
        reach(Provisioning::Started);
        say(self.heading());
        let mut output = String::new();
        let mut hear = |line: String| {
            if !self.marks.is_secret() {
                keep_last(&mut output, &line);
                say(line);
            }
        };
        let command = self.command(&shared.options.working_dir);
        let result = process::run(command, shared.interrupted.subscribe(), &mut hear).await;
        reach(if result.is_ok() { Provisioning::Finished } else { Provisioning::Failed });
        result.map_err(|reason| {
            let detail = match self.words.last().filter(|_| !self.marks.is_secret()) {
                Some(command) => {
                    format!("Error running command '{command}': {reason}. Output: {output}")
                }
                None => format!(
                    "The command failed: {reason}. It uses a secret, so nothing of it is shown."
                ),
            };
            Diagnostic::error("local-exec provisioner error", detail)
        })
    }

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

fn keep_last(output: &mut String, line: &str) {
    output.extend([line, "\n"]);
    let excess = output.len().saturating_sub(KEPT_OUTPUT_BYTES);
    let start = (excess..).find(|at| output.is_char_boundary(*at)).unwrap_or_default();
    output.drain(..start);
}
