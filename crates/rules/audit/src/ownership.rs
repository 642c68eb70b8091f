//! Decides which files belong to the user, and so may be edited by `-fix`.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use trueup_config::{Config, ModuleId};
use trueup_diagnostic::{Sources, Span};

pub(crate) struct FileOwnership<'a> {
    config: &'a Config,
    sources: &'a Sources,
    /// Whether each module, by its [`ModuleId`], was downloaded or lies inside one that was.
    is_fetched: Vec<bool>,
    /// Symbolic links are resolved in this path and in those below.
    root: PathBuf,
    data_dir: PathBuf,
    fetched_dirs: HashSet<PathBuf>,
    /// For each file, the folders of the modules that read it.
    readers: HashMap<PathBuf, HashSet<&'a str>>,
}

impl<'a> FileOwnership<'a> {
    pub(crate) fn new(config: &'a Config, sources: &'a Sources, data_dir: &Path) -> Self {
        let (mut is_fetched, mut fetched_dirs) = (Vec::<bool>::new(), HashSet::new());
        let mut readers = HashMap::<_, HashSet<_>>::new();
        for node in &config.modules {
            let is_local =
                ["./", "../", ".\\", "..\\"].iter().any(|it| node.source.starts_with(it));
            let fetched = node.parent.is_some_and(|parent| is_fetched[parent.0] || !is_local);
            is_fetched.push(fetched);
            fetched_dirs.extend(fetched.then(|| real(&*node.module.dir)));
            for file in &node.module.files {
                readers.entry(real(file)).or_default().insert(&*node.module.dir);
            }
        }
        let (root, data_dir) = (real("."), real(data_dir));
        Self { config, sources, is_fetched, root, data_dir, fetched_dirs, readers }
    }

    pub(crate) fn is_own(&self, module: ModuleId) -> bool {
        !self.is_fetched[module.0] && !self.is_downloaded(&real(&*self.config[module].module.dir))
    }

    /// The modules that another root module has downloaded count too, unless this root is itself
    /// one of them.
    fn is_downloaded(&self, dir: &Path) -> bool {
        let is_store = |it: &Path| it.ends_with(".terraform") && !self.root.starts_with(it);
        dir.starts_with(self.data_dir.join("modules"))
            || self.fetched_dirs.contains(dir)
            || dir.ancestors().any(is_store)
    }

    /// Returns a clause that says why the block at `holder` must not be edited to depend on the
    /// block at `target`, if there is a reason.
    pub(crate) fn reason_not_to_edit(
        &self,
        module: ModuleId,
        holder: Span,
        target: Span,
    ) -> Option<String> {
        let name = &self.sources.get(holder.file)?.name;
        let file = real(name);
        let is_link = fs::symlink_metadata(name).is_ok_and(|it| it.is_symlink());
        let is_shared = self.readers.get(&file).is_some_and(|it| it.len() > 1);
        if !self.is_own(module) || file.parent().is_some_and(|it| self.is_downloaded(it)) {
            Some(format!(
                "{name} belongs to a downloaded module, so that is a change for its authors"
            ))
        } else if name.ends_with(".json") {
            Some(format!("{name} is JSON, which a program usually writes"))
        } else if is_shared || is_link && holder.file != target.file {
            Some(format!(
                "{name} is shared through a symbolic link, and the change may not suit its other users"
            ))
        } else if fs::metadata(name).is_ok_and(|it| trueup_os::has_other_hard_links(&it)) {
            Some(format!("{name} has a hard link, which would keep the old content"))
        } else {
            None
        }
    }
}

fn real(path: impl AsRef<Path>) -> PathBuf {
    fs::canonicalize(&path).unwrap_or_else(|_| path.as_ref().into())
}
