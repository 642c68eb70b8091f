//! Clones with the `git` program, so that the user's keys and credential helpers apply.

use std::io::Write;
use std::path::Path;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use tempfile::NamedTempFile;
use trueup_http::Error;

/// Git sets these for a hook. If the hook runs trueup, they would point the clone at the hook's
/// repository.
const REPOSITORY_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"];

#[derive(Default)]
struct Git {
    may_prompt: bool,
    reference: Option<String>,
    depth: Option<String>,
    key: Option<NamedTempFile>,
}

pub(crate) fn clone(
    url: &str,
    arguments: &[(String, String)],
    target: &Path,
    may_prompt: bool,
) -> Result<(), Error> {
    check_address(url)?;
    let mut git = Git { may_prompt, ..Git::default() };
    arguments.iter().try_for_each(|(name, value)| git.read_argument(name, value))?;
    std::fs::create_dir(target)?;
    let depth = git.depth.as_deref();
    let branch = depth.and(git.reference.as_ref()).map(|it| format!("--branch={it}"));
    let options = depth.into_iter().chain(branch.as_deref());
    git.run(target, "clone", options.chain(["--", url, "."]))?;
    if let Some(reference) = git.reference.as_deref().filter(|_| depth.is_none()) {
        git.run(target, "checkout", [reference, "--"])?;
    }
    if target.join(".gitmodules").exists() {
        git.run(target, "submodule", ["update", "--init", "--recursive"].into_iter().chain(depth))?;
    }
    Ok(())
}

/// Refuses an address in which git, or the ssh that it starts, could read an option or a command.
fn check_address(url: &str) -> Result<(), Error> {
    let after_scheme = url.split_once("://").map_or(url, |(_, rest)| rest);
    let authority = after_scheme.split('/').next().unwrap_or_default();
    let is_option = authority.split('@').chain([url]).any(|it| it.starts_with('-'));
    match is_option || url.starts_with("ext::") || url.starts_with("fd::") {
        true => Err(Error::new("this is not the address of a git repository")),
        false => Ok(()),
    }
}

impl Git {
    fn read_argument(&mut self, name: &str, value: &str) -> Result<(), Error> {
        let invalid = |what| Error::new(format!("its {name} argument must be {what}"));
        match name {
            _ if value.is_empty() => {}
            "ref" if value.starts_with('-') => return Err(invalid("a branch, tag or commit")),
            "ref" => self.reference = Some(value.into()),
            "depth" => {
                let depth: u32 = value.parse().map_err(|_| invalid("a whole number"))?;
                self.depth = (depth > 0).then(|| format!("--depth={depth}"));
            }
            "sshkey" => {
                let key = BASE64_STANDARD.decode(value).map_err(|_| invalid("in base 64"))?;
                self.key.insert(NamedTempFile::new()?).write_all(&key)?;
            }
            _ => return Err(Error::new(format!("a git source has no argument {name:?}"))),
        }
        Ok(())
    }

    fn run<'a>(
        &self,
        dir: &Path,
        subcommand: &str,
        words: impl IntoIterator<Item = &'a str>,
    ) -> Result<(), Error> {
        let mut command = Command::new("git");
        command.args([subcommand, "--quiet"]).args(words).current_dir(dir);
        for name in REPOSITORY_VARIABLES {
            command.env_remove(name);
        }
        if !self.may_prompt {
            command.env("GIT_TERMINAL_PROMPT", "0");
        }
        if let Some(key) = &self.key {
            let ssh = std::env::var("GIT_SSH_COMMAND").unwrap_or_else(|_| "ssh".into());
            command.env("GIT_SSH_COMMAND", format!("{ssh} -i \"$TRUEUP_SSH_KEY\""));
            command.env("TRUEUP_SSH_KEY", key.path());
        }
        let output = trueup_os::output(command)
            .map_err(|it| Error::new(format!("git cannot be run: {it}")))?;
        if output.status.success() {
            return Ok(());
        }
        let words = String::from_utf8_lossy(&output.stderr);
        Err(Error::new(format!("git {subcommand} failed: {}", words.trim().trim_end_matches('.'))))
    }
}
