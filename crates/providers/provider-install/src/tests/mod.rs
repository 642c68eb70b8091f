mod bad_input;
mod hosts;
mod opentofu;
mod settings;
mod signatures;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use trueup_diagnostic::{Diagnostic, Diagnostics, Sources};
use zip::write::SimpleFileOptions;

use crate::layout::platform;
use crate::{
    CliConfig, Environment, InstallOptions, LockChange, ProviderSetup, Requirement, Requirements,
    ResolvedProvider, lock_file,
};

const TOFU_TOY: &str = "registry.opentofu.org/acme/toy";
const TERRAFORM_TOY: &str = "registry.terraform.io/acme/toy";
const BINARY: &str = "terraform-provider-toy";
const TOY: Needs = &[("acme/toy", "")];

/// Each provider's source and constraint.
type Needs<'a> = &'a [(&'a str, &'a str)];

/// A home folder with a working directory and a mirror in it.
struct Fixture {
    home: TempDir,
    environment: Environment,
    options: InstallOptions,
}

impl Fixture {
    fn new() -> Self {
        let home = tempfile::Builder::new().prefix("tr üp").tempdir().unwrap();
        let environment =
            Environment { launch_dir: home.path().join("work"), ..Default::default() };
        fs::create_dir(&environment.launch_dir).unwrap();
        let mut fixture = Self { home, environment, options: InstallOptions::default() };
        fixture.set("HOME", "");
        fixture.set("XDG_DATA_DIRS", "share");
        fixture.use_methods(r#"filesystem_mirror { path = "../mirror" }"#);
        fixture
    }

    fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    fn set(&mut self, variable: &str, path: &str) {
        self.environment.variables.insert(variable.into(), self.path(path).into());
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    fn remove(&self, name: &str) {
        let path = self.path(name);
        if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }.unwrap();
    }

    fn use_methods(&self, methods: &str) {
        self.write(".tofurc", format!("provider_installation {{\n{methods}\n}}\n"));
    }

    /// Adds an unpacked package. Its binary's first line says where it came from, and it is large
    /// enough for its hash to be cached.
    fn unpacked(&self, mirror: &str, source: &str, version: &str) -> PathBuf {
        let content = format!("{mirror} {source} {version}\n{}", " ".repeat(100_000));
        self.write(&format!("{mirror}/{source}/{version}/{}/{BINARY}", platform()), content)
    }

    fn zipped(&self, version: &str, names: &[&str]) -> PathBuf {
        let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
        for name in names {
            zip.start_file(*name, SimpleFileOptions::default().unix_permissions(0o755)).unwrap();
            zip.write_all(name.as_bytes()).unwrap();
        }
        let name = format!("mirror/{TOFU_TOY}/{BINARY}_{version}_{}.zip", platform());
        self.write(&name, zip.finish().unwrap().into_inner())
    }

    fn run<T>(
        &self,
        act: impl FnOnce(ProviderSetup, &mut Diagnostics) -> Option<T>,
    ) -> (Option<T>, Diagnostics) {
        let (sources, mut problems) = (Sources::default(), Diagnostics::new());
        let config = CliConfig::load(&self.environment, &sources, &mut problems);
        let (root, cache_dir) = (self.path("work"), self.path("cache"));
        let setup = ProviderSetup {
            root,
            data_dir: ".terraform".into(),
            cache_dir,
            config,
            sources,
            follows_terraform: false,
        };
        let result = if problems.has_errors() { None } else { act(setup, &mut problems) };
        assert_eq!(result.is_none(), problems.has_errors());
        (result, problems)
    }

    fn init_with_warnings(&self, needs: Needs) -> (Option<LockChange>, Diagnostics) {
        self.run(|setup, problems| {
            setup.install(&requirements(needs), &self.options, &mut drop, problems)
        })
    }

    fn init(&self, needs: Needs) -> Result<LockChange, Diagnostic> {
        first_error(self.init_with_warnings(needs))
    }

    fn resolve(&self, needs: Needs) -> Result<Vec<ResolvedProvider>, Diagnostic> {
        first_error(self.run(|setup, problems| setup.resolve(&requirements(needs), problems)))
    }

    /// Installs from nothing, and returns the first line of the binary that would run.
    fn selects(&self, needs: Needs) -> String {
        _ = fs::remove_file(self.lock_path());
        self.init(needs).unwrap();
        first_line(&self.resolve(needs).unwrap()[0].path)
    }

    fn lock_path(&self) -> PathBuf {
        self.path("work").join(lock_file::NAME)
    }

    fn lock(&self) -> String {
        fs::read_to_string(self.lock_path()).unwrap()
    }

    fn set_lock(&self, text: &str) {
        fs::write(self.lock_path(), text).unwrap();
    }

    /// Locks version 1.0.0 of the toy provider.
    fn lock_hash(&self, hash: &str) {
        self.set_lock(&format!(
            "provider {TOFU_TOY:?} {{\nversion = \"1.0.0\"\nhashes = [{hash:?}]\n}}\n"
        ));
    }
}

fn requirements(needs: Needs) -> Requirements {
    let requirement =
        |text: &str| Requirement { constraints: text.parse().unwrap(), ..Default::default() };
    needs.iter().map(|(source, text)| (source.parse().unwrap(), requirement(text))).collect()
}

fn first_error<T>((result, problems): (Option<T>, Diagnostics)) -> Result<T, Diagnostic> {
    result.ok_or_else(|| problems.into_iter().find(Diagnostic::is_error).unwrap())
}

fn first_line(path: &Path) -> String {
    fs::read_to_string(path).unwrap().lines().next().unwrap().into()
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, Diagnostic>, words: &str) -> Diagnostic {
    let error = result.unwrap_err();
    assert!(error.to_string().contains(words) && error.hint.is_some(), "{error}");
    error
}
