//! The file that `plan -out` writes. Its first line has the format version and a checksum, and JSON
//! follows. An encrypted plan wraps that JSON in the same envelope as an encrypted state.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::plan::Plan;
use trueup_pulumi_host::SecretsManager;
use trueup_store::{Cipher, SnapshotId};

use crate::project::SavedProject;
use crate::providers::ProviderHashes;
use crate::{Context, Result, cannot};

const MAGIC: &str = "trueup-plan ";
/// Every later release must be able to read this format, so a new field needs a default.
const FORMAT: &str = "2";
/// Format 1 is still read. It lacks assumptions, postponed replacements and some purposes of
/// inferred order.
const READABLE_FORMATS: [&str; 2] = ["1", FORMAT];
/// Follows the format's number if the plan is encrypted.
const ENCRYPTED: &str = "-encrypted";
const RELEASE: &str = env!("CARGO_PKG_VERSION");
const ZIP: &[u8] = b"PK\x03\x04";

#[derive(Serialize, Deserialize)]
pub struct SavedPlan {
    pub plan: Plan,
    pub project: SavedProject,
    pub(crate) providers: ProviderHashes,
    #[serde(rename = "basis")]
    pub(crate) snapshot_id: SnapshotId,
    /// This is `None` for a Pulumi program, whose stack is named in `project`.
    pub(crate) workspace: Option<String>,
    #[serde(default)]
    pub(crate) backend: Option<crate::backend::SavedBackend>,
}

impl SavedPlan {
    /// Writes the plan, encrypted if the configuration asks for that. The plan of a Pulumi stack
    /// that has a passphrase is also encrypted with that passphrase.
    pub(crate) fn write(&self, context: &Context, path: &Path) -> Result<()> {
        let failed = cannot("write the plan", path);
        let clear = serde_json::to_string(self).map_err(|error| failed(error.into()))?;
        let sealed =
            context.stack()?.map(|stack| stack.secrets.encrypt_text(&clear)).transpose()?;
        let body = sealed.flatten().unwrap_or(clear).into_bytes();
        let encryption = context.encryption()?;
        let cipher = encryption.plan()?;
        let (suffix, body) = match cipher.as_ref().filter(|it| it.encrypts()) {
            Some(cipher) => (ENCRYPTED, cipher.encrypt(&body)?),
            None => ("", body),
        };
        let is_plain = suffix.is_empty();
        context.check(Diagnostics::from_iter(
            cipher.filter(|_| is_plain).and_then(|it| it.warning()),
        ))?;
        if is_plain && encryption.passphrases().iter().any(|it| self.project.mentions(it)) {
            let detail = "The plan is not encrypted, and holds a file or value with a passphrase.";
            let hint = "Encrypt plans, or give the passphrase in a variable of its own.";
            context.check(Diagnostic::warning("Passphrase in a saved plan", detail).hint(hint))?;
        }
        let write = || -> io::Result<()> {
            // Write in place, because the path may be a link or a device such as /dev/null.
            let mut file = trueup_os::private_file().create(true).truncate(true).open(path)?;
            if file.metadata()?.is_file() {
                trueup_os::make_private(&file)?;
            }
            writeln!(file, "{MAGIC}{FORMAT}{suffix} {RELEASE} {}", checksum(&body))?;
            file.write_all(&body)
        };
        Ok(write().map_err(failed)?)
    }

    /// Whether the file is a saved plan of trueup, OpenTofu or Terraform, as opposed to a state.
    pub fn is_at(path: &Path) -> Result<bool, Diagnostic> {
        let mut start = Vec::new();
        let read =
            File::open(path).and_then(|it| it.take(MAGIC.len() as u64).read_to_end(&mut start));
        read.map_err(cannot("read", path))?;
        Ok(start == MAGIC.as_bytes() || start.starts_with(ZIP))
    }

    pub fn read(context: &Context, path: &Path) -> Result<Self> {
        let (is_encrypted, mut body) = Self::read_body(path)?;
        let encryption = context.encryption()?;
        if is_encrypted {
            let target = encryption.plan()?.ok_or_else(|| {
                cannot_load(path, "is encrypted, and no encryption is configured")
                    .hint("Run this where the plan's encryption block is, or set TF_ENCRYPTION.")
            })?;
            body = target.open(&body)?.plain;
        } else {
            encryption.admit_plain_plan()?;
        }
        let opened = SecretsManager::default().decrypt_text(&String::from_utf8_lossy(&body))?;
        // The JSON parser's message is not shown, because it could quote a secret.
        let parsed = serde_json::from_slice(opened.as_ref().map_or(&body[..], String::as_bytes));
        let mut saved: Self = parsed.map_err(|_| {
            cannot_load(path, "contains data that this version of trueup cannot read")
        })?;
        saved.plan.fill_in_dependencies();
        Ok(saved)
    }

    /// Checks the first line. Returns whether the plan is encrypted, and the bytes after that line.
    fn read_body(path: &Path) -> Result<(bool, Vec<u8>), Diagnostic> {
        let refuse = |reason: &str| cannot_load(path, reason);
        if path.is_dir() {
            let hint = "To work in that directory, put -chdir=DIR before the command.";
            return Err(refuse("is a directory").hint(hint));
        }
        let bytes = fs::read(path).map_err(cannot("read the plan", path))?;
        if bytes.starts_with(ZIP) {
            return Err(refuse("is a zip file, as the plans of OpenTofu and Terraform are"));
        }
        let rest =
            bytes.strip_prefix(MAGIC.as_bytes()).ok_or_else(|| refuse("is not a saved plan"))?;
        let mut parts = rest.splitn(2, |byte| *byte == b'\n');
        let header = String::from_utf8_lossy(parts.next().unwrap_or_default());
        let body = parts.next().unwrap_or_default();
        let number = |format: &str| format.strip_suffix(ENCRYPTED).unwrap_or(format).to_owned();
        let is_readable = |format| READABLE_FORMATS.contains(&&*number(format));
        match header.split_whitespace().collect::<Vec<_>>()[..] {
            [format, _, sum] if is_readable(format) && sum == checksum(body) => {
                Ok((format.ends_with(ENCRYPTED), body.into()))
            }
            [format, release, _, ..] if !is_readable(format) => Err(refuse(&format!(
                "was made by trueup {release} in format {format}, and this is trueup {RELEASE}"
            ))),
            _ => Err(refuse("is damaged")),
        }
    }

    pub(crate) fn ensure_same_workspace(&self, context: &Context) -> Result<(), Diagnostic> {
        let Some(planned) = &self.workspace else { return Ok(()) };
        let selected = context.workspace()?;
        if planned == selected {
            return Ok(());
        }
        let detail = format!(
            "The plan was made for the workspace {planned:?}, and {selected:?} is selected."
        );
        Err(Diagnostic::error("Saved plan is for another workspace", detail)
            .hint(format!("Run `trueup workspace select {planned}`, or make a new plan.")))
    }

    pub(crate) fn ensure_same_providers(
        &self,
        installed: &ProviderHashes,
    ) -> Result<(), Diagnostic> {
        let differs = |source: &_| self.providers.get(source) != installed.get(source);
        let Some(source) = installed.keys().find(|source| differs(source)) else { return Ok(()) };
        let detail = format!("The plan was made with another package of {}.", source.short());
        Err(Diagnostic::error("Inconsistent dependency lock file", detail)
            .hint("Install the providers that the plan was made with, or make a new plan."))
    }
}

fn cannot_load(path: &Path, reason: &str) -> Diagnostic {
    Diagnostic::error("Failed to load the saved plan", format!("{} {reason}.", path.display()))
        .hint("Make a new plan with `trueup plan -out=FILE`.")
}

fn checksum(body: &[u8]) -> String {
    hex::encode(Sha256::digest(body))
}
