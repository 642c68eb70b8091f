//! The `remote-exec` and `file` provisioners, which work over SSH.

use std::path::PathBuf;

use trueup_config::ProvisionerKind;
use trueup_diagnostic::Diagnostic;
use trueup_ssh::{Client, Error, Exit, Progress, Source};
use trueup_value::Value;

use super::connection::Connection;
use super::job::Job;

/// The exit status of a shell that found its command but could not start it.
const CANNOT_EXECUTE: Exit = Exit::Status(126);

/// An interrupt closes the connection, which makes the server end the script.
pub(super) async fn run(job: &Job<'_>) -> Result<(), Diagnostic> {
    let Some(arguments) = &job.connection else {
        let problem = job.error("This provisioner needs a connection block, and has none.");
        return Err(problem.hint("Add connection { host = ... } to it, or to its resource."));
    };
    if !arguments.is_wholly_known() || !job.arguments.is_wholly_known() {
        return Err(
            job.error("Every argument of the provisioner and its connection must be known.")
        );
    }
    let connection = Connection::new(arguments, &job.context.options.working_dir)
        .map_err(|error| failure(job, "Cannot connect", error, false))?;
    let remote = Remote { job, connection };
    let work = async {
        match job.provisioner.kind {
            ProvisionerKind::File => remote.upload().await,
            _ => remote.run_scripts().await,
        }
    };
    let mut interrupted = job.context.interrupted.subscribe();
    tokio::select! {
        biased;
        _ = interrupted.wait_for(|raised| *raised) => {
            Err(job.error("The provisioner was interrupted, and its connection was closed."))
        }
        result = work => result,
    }
}

struct Remote<'a> {
    job: &'a Job<'a>,
    connection: Connection<'a>,
}

impl Remote<'_> {
    async fn run_scripts(&self) -> Result<(), Diagnostic> {
        let Self { job, connection } = self;
        let scripts = self.scripts().await;
        let scripts =
            scripts.map_err(|it| failure(job, "Cannot run the script", it, job.is_secret()))?;
        let heading =
            job.suppression_notice().map_or_else(|| connection.description(), |it| vec![it]);
        heading.into_iter().for_each(|line| job.print(line));
        let report = |progress: Progress<'_>| self.report(progress);
        let mut client = self.connect(&report).await?;
        self.report(Progress::Output("Connected!".into()));
        let mut result = Ok(());
        for script in scripts {
            result = self.run_script(&mut client, script).await;
            if result.is_err() {
                break;
            }
        }
        client.close().await;
        result
    }

    async fn run_script(&self, client: &mut Client<'_>, script: Vec<u8>) -> Result<(), Diagnostic> {
        let Self { job, connection } = self;
        let (path, hides_path) =
            (connection.new_script_path(), connection.is_secret("script_path"));
        let exit = client.run_script(script, &path).await.map_err(|error| {
            let doing = format!("Cannot run the script on {}", connection.target());
            failure(job, &doing, error, hides_path || job.is_secret())
        })?;
        if exit.is_success() {
            return Ok(());
        }
        let script = if hides_path { "The script".into() } else { format!("The script {path:?}") };
        let hint = match exit {
            CANNOT_EXECUTE => "If its folder is mounted with noexec, set script_path to another.",
            _ if job.is_secret() => {
                "It uses a secret, so its output is hidden. Run it on the host."
            }
            _ => "Its output is shown above, and its file is still on the host.",
        };
        Err(job.error(format!("{script} on {} ended with {exit}.", connection.target())).hint(hint))
    }

    /// The text of each script. The lines of `inline` make one script.
    async fn scripts(&self) -> Result<Vec<Vec<u8>>, Error> {
        let mut scripts = Vec::new();
        if let Some(lines) = self.strings("inline")? {
            scripts.push(lines.iter().flat_map(|it| [it, "\n"]).collect::<String>().into_bytes());
        } else {
            for path in
                [self.strings("script")?, self.strings("scripts")?].into_iter().flatten().flatten()
            {
                scripts.push(Source::read_file(&self.local_path(&path)).await?);
            }
        }
        if scripts.iter().any(Vec::is_empty) {
            return Err(Error::new("it is empty").hint("To do nothing, run the command \"true\"."));
        }
        Ok(scripts)
    }

    async fn upload(&self) -> Result<(), Diagnostic> {
        let Self { job, connection } = self;
        let failed = |error| {
            let doing = format!("Cannot upload to {}", connection.target());
            failure(job, &doing, error, job.is_secret())
        };
        let destination = self.strings("destination").map_err(failed)?.and_then(|mut it| it.pop());
        let destination = destination.ok_or_else(|| failed(blank("destination")))?;
        let source = self.source().await.map_err(failed)?;
        let report = |progress: Progress<'_>| self.report(progress);
        let mut client = self.connect(&report).await?;
        let result = client.upload(&source, &destination).await;
        client.close().await;
        result.map_err(failed)
    }

    async fn source(&self) -> Result<Source, Error> {
        if let Some(content) = self.job.arguments.get("content").as_ref().and_then(Value::as_str) {
            return Ok(Source::bytes(content.into()));
        }
        let path = self.strings("source")?.and_then(|mut it| it.pop()).ok_or(blank("source"))?;
        let home = || std::env::var("HOME").ok();
        Source::at(self.local_path(&shellexpand::tilde_with_context(&path, home))).await
    }

    async fn connect<'c>(&'c self, report: &'c dyn Fn(Progress)) -> Result<Client<'c>, Diagnostic> {
        let Self { job, connection } = self;
        connection.timeout_notice().into_iter().for_each(|line| job.print(line));
        Client::connect(&connection.settings, report).await.map_err(|error| {
            failure(job, &format!("Cannot connect to {}", connection.target()), error, false)
        })
    }

    /// Only the scripts' own output can repeat a secret argument, so the rest is always shown.
    fn report(&self, progress: Progress) {
        self.job.print(match progress {
            Progress::Output(_) if self.job.is_secret() => return,
            Progress::Output(line) => line,
            Progress::Retrying { attempt, error, pause } => format!(
                "Attempt {attempt} to connect to {} failed: {}. Trying again in {}s...",
                self.connection.target(),
                error.reason,
                pause.as_secs_f64().ceil()
            ),
            Progress::Reconnecting => "The connection was lost. Connecting again...".into(),
            Progress::ScriptRemains(error) => {
                format!("The script's file on the host could not be emptied: {}.", error.reason)
            }
        });
    }

    /// The strings of an argument that is one string or a list of them, or `None` if it is not set.
    fn strings(&self, name: &str) -> Result<Option<Vec<String>>, Error> {
        let value = self.job.arguments.get(name).filter(|it| !it.is_null());
        let Some(value) = value else { return Ok(None) };
        let items = value.as_items().unwrap_or(std::slice::from_ref(&value));
        let text = |it: &Value| it.as_str().filter(|it| !it.is_empty()).map(String::from);
        items.iter().map(text).collect::<Option<_>>().map(Some).ok_or_else(|| blank(name))
    }

    fn local_path(&self, path: &str) -> PathBuf {
        self.job.context.options.working_dir.join(path)
    }
}

fn blank(argument: &str) -> Error {
    Error::new(format!("{argument} holds an empty or null string"))
        .hint("Give it a value. compact() removes such strings from a list.")
}

fn failure(job: &Job, doing: &str, error: Error, hides_quotation: bool) -> Diagnostic {
    let quotation = match error.quotation {
        Some(_) if hides_quotation => {
            " The details may hold a secret, so they are not shown.".into()
        }
        Some(text) => format!("\n\n{text}"),
        None => String::new(),
    };
    let problem = job.error(format!("{doing}: {}.{quotation}", error.reason));
    problem.maybe_hint(error.hint.map(String::from))
}
