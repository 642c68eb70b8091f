//! Starts a program in its language's runtime, which is the job of a language host in Pulumi.

mod process;

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use tokio::process::Command;
use trueup_diagnostic::Diagnostic;

use crate::Stack;
use crate::project::{Config, Project, Runtime};
pub(crate) use process::{Process, ProcessEvent};

const PYTHON_LAUNCHER: &str = include_str!("launch.py");
/// The exit code of `launch.py` if it cannot import the SDK.
const NO_PYTHON_SDK: i32 = 33;
/// The engine limits the calls to providers, so the SDK need not limit registrations.
const PARALLEL: &str = "2147483647";

/// Starts the program for each run of one command.
#[derive(Default)]
pub(crate) struct Host {
    /// The folder of a compiled Go program, so that the preview and the apply share one build.
    built: RefCell<Option<TempDir>>,
}

/// What one run of the program is told.
pub(crate) struct Launch<'a> {
    pub(crate) stack: &'a Stack,
    pub(crate) config: &'a Config,
    /// The address of the resource monitor.
    pub(crate) address: &'a str,
    pub(crate) is_preview: bool,
}

impl Host {
    pub(crate) async fn launch(&self, launch: &Launch<'_>) -> Result<Process, Diagnostic> {
        let Launch { stack, config, .. } = launch;
        let (project, runtime) = (&stack.project, stack.project.runtime()?);
        let (dir, entry) = project.entry();
        if !dir.is_dir() {
            let detail =
                format!("The project's `main` is in {}, which does not exist.", dir.display());
            return Err(Diagnostic::error("Invalid Pulumi project", detail));
        }
        let root = std::path::absolute(&project.dir).unwrap_or_else(|_| dir.clone());
        let mut command = match runtime {
            Runtime::Node => node(launch, &root, &dir, &entry)?,
            Runtime::Python => python(project, &root, &entry).await?,
            Runtime::Go => Command::new(self.go_binary(project, &root, &dir).await?),
        };
        command.current_dir(&dir).env("PULUMI_ROOT_DIRECTORY", root).envs([
            ("PULUMI_ORGANIZATION", &*stack.organization),
            ("PULUMI_PROJECT", &project.name),
            ("PULUMI_STACK", &stack.name),
            ("PULUMI_MONITOR", launch.address),
            ("PULUMI_ENGINE", launch.address),
            ("PULUMI_PARALLEL", PARALLEL),
            ("PULUMI_DRY_RUN", &launch.is_preview.to_string()),
            ("PULUMI_CONFIG", &serde_json::json!(config.values).to_string()),
            ("PULUMI_CONFIG_SECRET_KEYS", &serde_json::json!(config.secret_keys).to_string()),
        ]);
        start(command, runtime)
    }

    async fn go_binary(
        &self,
        project: &Project,
        root: &Path,
        dir: &Path,
    ) -> Result<PathBuf, Diagnostic> {
        if let Some(binary) = project.option("binary") {
            return Ok(root.join(binary));
        }
        if let Some(folder) = &*self.built.borrow() {
            return Ok(folder.path().join("program"));
        }
        let folder = tempfile::tempdir().map_err(|error| {
            let detail = format!("There is no temporary folder: {error}.");
            Diagnostic::error("Cannot compile the program", detail)
        })?;
        let (binary, mut command) = (folder.path().join("program"), Command::new("go"));
        command.current_dir(dir).args(["build", "-buildvcs=false", "-o"]).arg(&binary);
        if let (false, _, errors) = start(command, Runtime::Go)?.run_to_end().await {
            let problem = Diagnostic::error("Cannot compile the program", indented(&errors));
            return Err(problem.hint("If a module is missing, run `go mod tidy`."));
        }
        self.built.replace(Some(folder));
        Ok(binary)
    }

    /// Returns an error with advice, if the exit `code` means that the SDK is not installed.
    pub(crate) fn missing_sdk(project: &Project, code: Option<i32>) -> Option<Diagnostic> {
        let is_missing = project.runtime() == Ok(Runtime::Python) && code == Some(NO_PYTHON_SDK);
        is_missing
            .then(|| no_sdk("The Python that runs the program has no pulumi package.", project))
    }

    /// The command that installs a project's libraries.
    pub(crate) fn install_command(project: &Project) -> String {
        match (project.runtime(), project.option("toolchain"), project.option("virtualenv")) {
            (Ok(Runtime::Node), ..) => {
                format!("{} install", project.option("packagemanager").unwrap_or("npm"))
            }
            (Ok(Runtime::Go), ..) => "go mod tidy".into(),
            (_, Some("poetry"), _) => "poetry install".into(),
            (_, Some("uv"), _) => "uv sync".into(),
            (.., Some(env)) => {
                format!("python3 -m venv {env} && {env}/bin/pip install -r requirements.txt")
            }
            _ => "python3 -m pip install -r requirements.txt".into(),
        }
    }
}

fn node(launch: &Launch<'_>, root: &Path, dir: &Path, entry: &Path) -> Result<Command, Diagnostic> {
    let (stack, project) = (launch.stack, &launch.stack.project);
    let mut runners =
        dir.ancestors().map(|it| it.join("node_modules/@pulumi/pulumi/cmd/run/index.js"));
    let runner = runners.find(|it| it.exists());
    let runner =
        runner.ok_or_else(|| no_sdk("No node_modules folder holds @pulumi/pulumi.", project))?;
    let mut command = Command::new("node");
    command.args(project.option("nodeargs").unwrap_or_default().split_whitespace()).arg(runner);
    command.args(["--monitor", launch.address, "--engine", launch.address, "--parallel", PARALLEL]);
    command.args(["--organization", &stack.organization, "--project", &project.name]);
    command.args(["--stack", &stack.name]).arg("--root-directory").arg(root).arg("--pwd").arg(dir);
    command.args(launch.is_preview.then_some("--dry-run=true")).arg(entry);
    if project.option("typescript") != Some("false") {
        command.env("PULUMI_NODEJS_TYPESCRIPT", "true");
    }
    if !launch.is_preview {
        // Skip type checking, which the preview has done and which takes most of a program's time.
        command.env("PULUMI_NODEJS_TRANSPILE_ONLY", "true");
    }
    command.envs(project.option("tsconfig").map(|path| ("PULUMI_NODEJS_TSCONFIG_PATH", path)));
    Ok(command)
}

async fn python(project: &Project, root: &Path, entry: &Path) -> Result<Command, Diagnostic> {
    let environment = match (project.option("virtualenv"), project.option("toolchain")) {
        (Some(folder), _) => Some(root.join(folder)),
        (None, Some("poetry" | "uv")) if root.join(".venv").is_dir() => Some(root.join(".venv")),
        (None, Some("poetry")) => poetry_environment(root).await,
        (None, _) => None,
    };
    let mut command = match &environment {
        Some(folder) if !folder.join("bin/python").exists() => {
            return Err(no_sdk(
                &format!("There is no virtual environment in {}.", folder.display()),
                project,
            ));
        }
        Some(folder) => Command::new(folder.join("bin/python")),
        None => Command::new(std::env::var_os("PULUMI_PYTHON_CMD").unwrap_or("python3".into())),
    };
    if let Some(folder) = environment {
        let outer = std::env::var_os("PATH").unwrap_or_default();
        let path = std::env::join_paths(
            [folder.join("bin")].into_iter().chain(std::env::split_paths(&outer)),
        );
        command.env("PATH", path.unwrap_or(outer)).env("VIRTUAL_ENV", folder);
    }
    command.args(["-u", "-c", PYTHON_LAUNCHER]).arg(entry);
    Ok(command)
}

async fn poetry_environment(root: &Path) -> Option<PathBuf> {
    let mut command = Command::new("poetry");
    command.current_dir(root).args(["env", "info", "--path"]);
    let (succeeded, path, _) = Process::start(command).ok()?.run_to_end().await;
    succeeded.then(|| path.trim().into())
}

fn start(command: Command, runtime: Runtime) -> Result<Process, Diagnostic> {
    let program = command.as_std().get_program().display().to_string();
    let (name, packages) = match runtime {
        Runtime::Node => ("Node.js", ["nodejs npm", "node"]),
        Runtime::Python => ("Python", ["python3-venv", "python"]),
        Runtime::Go => ("Go", ["golang", "go"]),
    };
    Process::start(command).map_err(|error| {
        let [apt, brew] = packages;
        Diagnostic::error("Cannot start the program", format!("Cannot run {program}: {error}."))
            .hint(format!("Install {name}, as with `apt install {apt}` or `brew install {brew}`."))
    })
}

fn no_sdk(detail: &str, project: &Project) -> Diagnostic {
    Diagnostic::error("Pulumi SDK not installed", detail)
        .hint(format!("Run `{}`.", Host::install_command(project)))
}

/// Indents a program's output, so that a diagnostic shows it without rewrapping its lines.
pub(crate) fn indented(text: &str) -> String {
    text.trim_end().lines().map(|line| format!("  {line}")).collect::<Vec<_>>().join("\n")
}
