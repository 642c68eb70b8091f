//! The `local-exec` provisioner.

use std::path::Path;

use trueup_diagnostic::Diagnostic;
use trueup_value::{Type, Value};

use super::job::Job;
use super::process;

/// How much of the end of a failed command's output is repeated in its error.
const ERROR_OUTPUT_BYTES: usize = 8 * 1024;

/// A `local-exec` provisioner whose arguments have been evaluated.
pub(super) struct LocalExec {
    /// The interpreter and its arguments, followed by the command.
    words: Vec<String>,
    working_dir: String,
    environment: Vec<(String, String)>,
    quiet: bool,
}

impl LocalExec {
    pub(super) fn new(job: &Job) -> Result<Self, Diagnostic> {
        let get = |name| job.arguments.get(name).unwrap_or(Value::null(Type::Dynamic));
        let text = |value: &Value| value.as_str().map(String::from);
        let command =
            text(&get("command")).filter(|it| !it.is_empty() && job.arguments.is_wholly_known());
        let command = command.ok_or_else(|| {
            let detail =
                "The command must be a string that is not empty, and every argument must be known.";
            let argument = job.provisioner.arguments().find(|(name, _)| *name == "command");
            Diagnostic::error("Invalid local-exec provisioner command", detail)
                .at(argument.map(|(_, expr)| expr.span()))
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
        })
    }

    pub(super) async fn run(&self, job: &Job<'_>) -> Result<(), Diagnostic> {
        job.print(job.suppression_notice().unwrap_or_else(|| self.heading()));
        let mut output = String::new();
        let mut on_line = |line: String| {
            if !job.is_secret() {
                append_to_tail(&mut output, &line);
                job.print(line);
            }
        };
        let command = self.command(&job.context.options.working_dir);
        let result = process::run(command, job.context.interrupted.subscribe(), &mut on_line).await;
        result.map_err(|reason| {
            job.error(match self.words.last().filter(|_| !job.is_secret()) {
                Some(command) => {
                    format!("Error running command '{command}': {reason}. Output: {output}")
                }
                None => format!(
                    "The command failed: {reason}. It uses a secret, so the command and its output are not shown."
                ),
            })
        })
    }

    /// The line that is printed before the command's output, in the same words as OpenTofu's.
    fn heading(&self) -> String {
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
