//! What can be learnt from the program's source files without running it.

use std::fs;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use trueup_pulumi_mapping::{PACKAGES, Package};

use super::{Project, entries_of};

const CODE: [&str; 9] = ["ts", "mts", "cts", "js", "mjs", "cjs", "py", "go", "lock"];
const MANIFESTS: [&str; 6] = [
    "package.json",
    "package-lock.json",
    "pnpm-lock.yaml",
    "requirements.txt",
    "pyproject.toml",
    "go.mod",
];

impl Project {
    /// The packages that the program's code, manifests and lock files mention.
    pub fn packages(&self) -> Vec<&'static Package> {
        let (mut unseen, mut found): (Vec<_>, _) = (PACKAGES.iter().collect(), Vec::new());
        for file in self.files() {
            let text = fs::read_to_string(file).unwrap_or_default().replace('_', "-");
            found.extend(unseen.extract_if(.., |package| mentions(&text, package.name)));
        }
        found
    }

    /// A hash of the program's code and settings.
    pub fn fingerprint(&self) -> String {
        let mut hash = Sha256::new();
        for file in self.files() {
            hash.update(file.file_name().unwrap_or_default().as_encoded_bytes());
            hash.update(Sha256::digest(fs::read(&file).unwrap_or_default()));
        }
        hex::encode(hash.finalize())
    }

    fn files(&self) -> Vec<PathBuf> {
        let (mut pending, mut files) = (vec![self.dir.clone()], Vec::new());
        let (main, _) = self.entry();
        let resolved = |dir: &Path| dir.canonicalize().unwrap_or_default();
        pending.extend((!resolved(&main).starts_with(resolved(&self.dir))).then_some(main));
        while let Some(dir) = pending.pop() {
            for path in entries_of(&dir) {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                let is_code =
                    path.extension().is_some_and(|it| CODE.iter().any(|code| it == *code));
                let is_installed = || name == "node_modules" || path.join("pyvenv.cfg").exists();
                match path.symlink_metadata() {
                    _ if name.starts_with('.') => {}
                    Ok(found) if found.is_dir() && !is_installed() => pending.push(path),
                    // Skip pipes and devices, since reading one may never end.
                    _ if trueup_diagnostic::not_special(&path).is_err() => {}
                    _ if is_code || MANIFESTS.contains(&&*name) || name.starts_with("Pulumi.") => {
                        files.push(path)
                    }
                    _ => {}
                }
            }
        }
        files
    }
}

/// Whether `text` names the Pulumi package in the way that npm, PyPI or Go does.
fn mentions(text: &str, package: &str) -> bool {
    ["@pulumi/", "pulumi-"].iter().any(|prefix| text.contains(&format!("{prefix}{package}")))
}
