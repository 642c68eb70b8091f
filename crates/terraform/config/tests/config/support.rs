use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use trueup_config::{Config, Loader, RootValues, Snapshot, VariableArgument, VariableSources};
use trueup_diagnostic::{Diagnostics, Sources};

/// Files on disk, and the arguments and environment of a run.
pub(crate) struct Project {
    dir: TempDir,
    pub arguments: Vec<String>,
    pub environment: Vec<(String, String)>,
}

pub(crate) struct Loaded {
    pub config: Option<Config>,
    pub values: RootValues,
    pub problems: Diagnostics,
    pub sources: Sources,
    pub snapshot: Snapshot,
}

impl Project {
    pub(crate) fn new<B: AsRef<[u8]>>(files: &[(&str, B)]) -> Self {
        let dir = tempfile::Builder::new().prefix("a projé").tempdir().unwrap();
        let project = Self { dir, arguments: Vec::new(), environment: Vec::new() };
        files.iter().for_each(|(path, bytes)| project.write(path, bytes));
        project
    }

    pub(crate) fn path(&self) -> &Path {
        self.dir.path()
    }

    pub(crate) fn write(&self, path: &str, bytes: impl AsRef<[u8]>) {
        let path = self.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    /// Loads as a plan does.
    pub(crate) fn load(&self) -> Loaded {
        let mut snapshot = Snapshot::of_directory(self.path());
        if let Some((_, dir)) = self.environment.iter().find(|(name, _)| name == "TF_DATA_DIR") {
            snapshot = snapshot.with_data_dir(dir);
        }
        let (sources, mut problems) = (Sources::default(), Diagnostics::new());
        let (mut loader, mut values) = (Loader::new(snapshot, &sources), RootValues::default());
        let root = loader.root(&mut problems);
        let config = root.and_then(|root| {
            let arguments: Vec<_> = self.arguments.iter().map(|it| argument(it)).collect();
            let from = VariableSources {
                dir: self.path(),
                environment: &self.environment,
                arguments: &arguments,
            };
            values = RootValues::gather(&root, &from, &sources, &mut problems);
            if !problems.has_errors() {
                values.report_missing(&root, &mut problems);
            }
            loader.load(&values, "default", &mut problems)
        });
        problems.extend(config.iter().flat_map(|config| config.validation_errors.clone()));
        problems.extend(config.iter().flat_map(|config| config.plan_errors.clone()));
        Loaded { config, values, problems, sources, snapshot: loader.into_snapshot() }
    }

    /// Runs OpenTofu with providers from the local mirror only. Returns its success and output.
    pub(crate) fn try_tofu(&self, arguments: &[&str]) -> (bool, String) {
        let tools = PathBuf::from(std::env::var_os("TRUEUP_TOOLS").expect("TRUEUP_TOOLS is set"));
        let output = Command::new(tools.join("env/bin/tofu"))
            .args(arguments)
            .current_dir(self.path())
            .env_clear()
            .envs(["PATH", "HOME"].into_iter().filter_map(|it| Some((it, std::env::var_os(it)?))))
            .env("TF_CLI_CONFIG_FILE", tools.join("mirror.tfrc"))
            .envs(self.environment.iter().cloned())
            .output()
            .unwrap();
        (
            output.status.success(),
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into(),
        )
    }

    pub(crate) fn tofu(&self, arguments: &[&str]) -> String {
        let (succeeded, output) = self.try_tofu(arguments);
        assert!(succeeded, "{output}");
        output
    }
}

fn argument(text: &str) -> VariableArgument {
    match text.split_once('=').unwrap() {
        ("-var", assignment) => VariableArgument::Assignment(assignment.into()),
        (_, path) => VariableArgument::File(path.into()),
    }
}

impl Loaded {
    #[track_caller]
    pub(crate) fn config(&self) -> &Config {
        assert!(!self.problems.has_errors(), "{:#?}", self.problems);
        self.config.as_ref().unwrap()
    }

    pub(crate) fn summaries(&self) -> Vec<&str> {
        self.problems.iter().map(|problem| problem.summary.as_str()).collect()
    }
}
