//! Finds the user's CLI configuration files and plugin folders, in the places where OpenTofu looks.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

/// The environment variables and starting folder that those places depend on.
#[derive(Clone, Default)]
pub struct Environment {
    pub variables: BTreeMap<OsString, OsString>,
    /// The working directory before `-chdir`.
    pub launch_dir: PathBuf,
}

impl Environment {
    pub fn of_process(launch_dir: impl Into<PathBuf>) -> Self {
        let mut variables: BTreeMap<_, _> = std::env::vars_os().collect();
        variables.extend(std::env::home_dir().map(|home| ("HOME".into(), home.into())));
        Self { variables, launch_dir: launch_dir.into() }
    }

    /// An empty variable counts as unset.
    pub(crate) fn path(&self, name: &str) -> Option<PathBuf> {
        self.variables.get(&OsString::from(name)).filter(|it| !it.is_empty()).map(PathBuf::from)
    }

    fn under(&self, name: &str, path: &str) -> Option<PathBuf> {
        Some(self.path(name)?.join(path))
    }

    /// The CLI configuration file that the user has named in place of the usual ones.
    pub(crate) fn named_config_file(&self) -> Option<PathBuf> {
        let path = self.path("TF_CLI_CONFIG_FILE").or_else(|| self.path("TERRAFORM_CONFIG"))?;
        Some(self.launch_dir.join(path))
    }

    /// The main CLI configuration file, followed by the `.tfrc` files in the settings folder.
    pub(crate) fn usual_config_files(&self) -> Vec<PathBuf> {
        let first_existing = |places: &[(&str, &str)]| {
            places.iter().filter_map(|(name, path)| self.under(name, path)).find(|it| it.exists())
        };
        let xdg = "XDG_CONFIG_HOME";
        let main = first_existing(&[
            ("HOME", ".tofurc"),
            ("HOME", ".terraformrc"),
            (xdg, "opentofu/tofurc"),
        ]);
        let folder = first_existing(&[("HOME", ".terraform.d"), (xdg, "opentofu")]);
        let names = folder.iter().flat_map(|folder| {
            let names = crate::layout::names_in(folder).unwrap_or_default().into_iter();
            let names = names.filter(|it| it.ends_with(".tfrc") || it.ends_with(".tfrc.json"));
            names.map(|name| folder.join(name))
        });
        main.into_iter().chain(names).collect()
    }

    /// The folders that act as mirrors when no installation method is configured.
    pub(crate) fn implied_mirrors(&self) -> Vec<PathBuf> {
        let mut folders = vec![self.launch_dir.join("terraform.d")];
        folders.extend(self.under("HOME", ".terraform.d"));
        folders.extend(self.under("XDG_DATA_HOME", "opentofu"));
        if cfg!(target_os = "macos") {
            folders.extend(self.under("HOME", "Library/Application Support/io.terraform"));
            folders.push("/Library/Application Support/io.terraform".into());
        } else {
            let own = self.path("XDG_DATA_HOME").or_else(|| self.under("HOME", ".local/share"));
            let shared = self.path("XDG_DATA_DIRS").unwrap_or("/usr/local/share:/usr/share".into());
            let data_dirs = own.into_iter().chain(std::env::split_paths(&shared));
            folders.extend(data_dirs.filter(|it| it.is_absolute()).map(|it| it.join("terraform")));
        }
        folders.into_iter().map(|it| it.join("plugins")).filter(|it| it.is_dir()).collect()
    }

    /// Expands `$NAME` and `${NAME}`. An unset variable expands to nothing.
    pub(crate) fn expand(&self, text: &str) -> PathBuf {
        let value = |name: &str| Some(self.path(name).unwrap_or_default().display().to_string());
        shellexpand::env_with_context_no_errors(text, value).into_owned().into()
    }
}
