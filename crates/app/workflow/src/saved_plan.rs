//! The file that `plan -out` writes: a line with the format's version and a checksum, then JSON.
//! In an encrypted plan, that JSON is inside the envelope that an encrypted state has.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::plan::Plan;
use trueup_pulumi_host::SecretsManager;
use trueup_store::{Cipher, SnapshotId};

use crate::context::Context;
use crate::project::SavedProject;
use crate::providers::Hashes;
use crate::system::cannot;

const MAGIC: &str = "trueup-plan ";
/// Every later release must open a plan of this format, so a new field needs a default.
const FORMAT: &str = "2";
const ENCRYPTED_FORMAT: &str = "2-encrypted";
/// Format 1 lacks assumptions, postponed replacements and some purposes of inferred order.
const FORMAT_1: &str = "1";
const ENCRYPTED_FORMAT_1: &str = "1-encrypted";
const RELEASE: &str = env!("CARGO_PKG_VERSION");
const ZIP: &[u8] = b"PK\x03\x04";

#[derive(Serialize, Deserialize)]
pub struct SavedPlan {
    pub plan: Plan,
    pub project: SavedProject,
    pub(crate) providers: Hashes,
    #[serde(rename = "basis")]
    pub(crate) snapshot_id: SnapshotId,
    /// `None` for a Pulumi program, whose project names its stack.
    pub(crate) workspace: Option<String>,
    #[serde(default)]
    pub(crate) backend: Option<crate::backend::SavedBackend>,
}

impl SavedPlan {
    /// It is encrypted as the configuration says, and also if it is of a stack with a passphrase.
    pub(crate) fn write(&self, context: &Context, path: &Path) -> Result<(), Diagnostics> {
        let failed = cannot("write the plan", path);
        let clear = serde_json::to_string(self).map_err(|error| failed(error.into()))?;
        let sealed =
            context.stack()?.map(|stack| stack.secrets.encrypt_text(&clear)).transpose()?;
        let body = sealed.flatten().unwrap_or(clear).into_bytes();
        let encryption = context.encryption()?;
        let (format, body) = match encryption.plan()? {
            Some(target) if target.encrypts() => (ENCRYPTED_FORMAT, target.encrypt(&body)?),
            Some(target) => {
                context.check(Diagnostics::from_iter(target.warning()))?;
                (FORMAT, body)
            }
            None => (FORMAT, body),
        };
        if format == FORMAT && encryption.passphrases().iter().any(|it| self.project.mentions(it)) {
            let detail = "The plan is not encrypted, and holds a file or value with a passphrase.";
            let hint = "Encrypt plans, or give the passphrase in a variable of its own.";
            context.check(Diagnostic::warning("Passphrase in a saved plan", detail).hint(hint))?;
        }
        let write = || -> io::Result<()> {
            // Written in place, since the path may be a link or a device such as /dev/null.
            let mut file = trueup_os::private_file().create(true).truncate(true).open(path)?;
            if file.metadata()?.is_file() {
                trueup_os::make_private(&file)?;
            }
            writeln!(file, "{MAGIC}{format} {RELEASE} {}", checksum(&body))?;
            file.write_all(&body)
        };
        Ok(write().map_err(failed)?)
    }

    /// Whether the file is a plan of any engine, as opposed to a state.
    pub fn is_at(path: &Path) -> Result<bool, Diagnostic> {
        let mut start = Vec::new();
        let read =
            File::open(path).and_then(|it| it.take(MAGIC.len() as u64).read_to_end(&mut start));
        read.map_err(cannot("read", path))?;
        Ok(start == MAGIC.as_bytes() || start.starts_with(ZIP))
    }

    pub fn read(context: &Context, path: &Path) -> Result<Self, Diagnostics> {
        let (is_encrypted, mut body) = Self::read_body(path)?;
        let encryption = context.encryption()?;
        if is_encrypted {
            let target = encryption.plan()?.ok_or_else(|| {
                refusal(path, "is encrypted, and no encryption is configured")
                    .hint("Run this where the plan's encryption block is, or set TF_ENCRYPTION.")
            })?;
            body = target.open(&body)?.plain;
        } else {
            encryption.admit_plain_plan()?;
        }
        let opened = SecretsManager::default().decrypt_text(&String::from_utf8_lossy(&body))?;
        // The parser's own message could quote a secret.
        serde_json::from_slice(opened.as_ref().map_or(&body[..], String::as_bytes))
            .map_err(|_| refusal(path, "holds something that this trueup does not know").into())
    }

    /// Whether it is encrypted, and what follows the first line.
    fn read_body(path: &Path) -> Result<(bool, Vec<u8>), Diagnostic> {
        let refuse = |reason: &str| refusal(path, reason);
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
        match header.split_whitespace().collect::<Vec<_>>()[..] {
            [FORMAT | FORMAT_1, _, sum] if sum == checksum(body) => Ok((false, body.into())),
            [ENCRYPTED_FORMAT | ENCRYPTED_FORMAT_1, _, sum] if sum == checksum(body) => {
                Ok((true, body.into()))
            }
            [FORMAT | FORMAT_1 | ENCRYPTED_FORMAT | ENCRYPTED_FORMAT_1, ..] => {
                Err(refuse("is damaged"))
            }
            [format, release, _, ..] => Err(refuse(&format!(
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
        let detail =
            format!("The plan is of the workspace {planned:?}, and {selected:?} is selected.");
        Err(Diagnostic::error("Saved plan is for another workspace", detail)
            .hint(format!("Run `trueup workspace select {planned}`, or make a new plan.")))
    }

    pub(crate) fn ensure_same_providers(&self, installed: &Hashes) -> Result<(), Diagnostic> {
        let differs = |source: &_| self.providers.get(source) != installed.get(source);
        let Some(source) = installed.keys().find(|source| differs(source)) else { return Ok(()) };
        let detail = format!("The plan was made with another package of {}.", source.short());
        Err(Diagnostic::error("Inconsistent dependency lock file", detail)
            .hint("Install the providers that the plan was made with, or make a new plan."))
    }
}

fn refusal(path: &Path, reason: &str) -> Diagnostic {
    Diagnostic::error("Failed to load the saved plan", format!("{} {reason}.", path.display()))
        .hint("Make a new plan with `trueup plan -out=FILE`.")
}

fn checksum(body: &[u8]) -> String {
    hex::encode(Sha256::digest(body))
}
