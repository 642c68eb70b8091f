//! Reads Pulumi's own state of a stack: a `pulumi stack export`, or a checkpoint of its file
//! backend.

mod exported;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value as Json;
use trueup_diagnostic::Diagnostic;
use trueup_pulumi_mapping::Property;

use crate::SecretsManager;
use crate::errors::unsupported;
use crate::urn::Urn;
pub use exported::{ExportedContent, ExportedObject, ExportedResource};

const GZIP: [u8; 2] = [0x1f, 0x8b];
const ZSTD: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

/// The contents of a stack export or checkpoint file.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Checkpoint {
    secrets_providers: Json,
    pub(crate) resources: Vec<CheckpointResource>,
    pub(crate) pending_operations: Vec<Json>,
    /// The whole file, which is kept to find the line of each resource.
    #[serde(skip)]
    text: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct CheckpointResource {
    pub(crate) urn: String,
    /// True if a provider manages the resource, and false for a component.
    pub(crate) custom: bool,
    /// The program only reads this resource, and does not manage it.
    pub(crate) external: bool,
    /// This is an old object that has been replaced, and is still to be deleted.
    pub(crate) delete: bool,
    /// The object has been deleted, and its replacement is still to be created.
    pub(crate) pending_replacement: bool,
    pub(crate) taint: bool,
    pub(crate) id: String,
    pub(crate) inputs: Json,
    pub(crate) outputs: Json,
    pub(crate) parent: String,
    pub(crate) provider: String,
    pub(crate) dependencies: Vec<String>,
    pub(crate) property_dependencies: BTreeMap<String, Option<Vec<String>>>,
    pub(crate) protect: bool,
    pub(crate) retain_on_delete: bool,
    pub(crate) deleted_with: String,
    pub(crate) additional_secret_outputs: Vec<String>,
    pub(crate) source_position: String,
}

impl CheckpointResource {
    /// Whether this stands for an existing cloud object that the stack manages.
    pub(crate) fn is_managed(&self, urn: &Urn) -> bool {
        self.custom
            && !self.external
            && !self.pending_replacement
            && !urn.token.starts_with("pulumi:")
    }
}

impl Checkpoint {
    pub fn read(path: &Path) -> Result<Self, Diagnostic> {
        let invalid = |reason: String| {
            let detail = format!("Cannot read {}: {reason}.", path.display());
            Diagnostic::error("Invalid Pulumi checkpoint", detail)
                .hint("Make the file with `pulumi stack export --file FILE`.")
        };
        let mut bytes = std::fs::read(path).map_err(|error| invalid(error.to_string()))?;
        if bytes.starts_with(&GZIP) {
            let packed = std::mem::take(&mut bytes);
            flate2::read::GzDecoder::new(&*packed)
                .read_to_end(&mut bytes)
                .map_err(|it| invalid(it.to_string()))?;
        }
        if bytes.starts_with(&ZSTD) {
            return Err(unsupported("checkpoints that are compressed with zstd")
                .hint("Unpack it with `zstd -d`."));
        }
        let text =
            decode_text(bytes).ok_or_else(|| invalid("it is neither UTF-8 nor UTF-16".into()))?;
        let mut file: Json = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| invalid(format!("it is not JSON at line {}", error.line())))?;
        // The version alone is not enough, because OpenTofu's state files have version 4 too.
        let is_stack = ["deployment", "checkpoint"].iter().any(|it| file.get(it).is_some());
        if !is_stack || !matches!(file["version"].as_u64(), Some(3 | 4)) {
            return Err(invalid("it is not a stack export or checkpoint of version 3 or 4".into()));
        }
        let deployment = ["/deployment", "/checkpoint/latest"]
            .iter()
            .find_map(|at| Some(file.pointer_mut(at)?.take()));
        // The parser's error is left out, because it could quote a secret.
        serde_json::from_value::<Option<Self>>(deployment.unwrap_or_default())
            .map(|it| Self { text, ..it.unwrap_or_default() })
            .map_err(|_| invalid("its resources are not as Pulumi writes them".into()))
    }

    /// Whether any resource belongs to `project`. In the older layout of the file backend, stacks
    /// are not kept apart by project, so a file with the right name may be another project's.
    pub(crate) fn has_resources_of(&self, project: &str) -> bool {
        let own = format!("::{project}::");
        self.resources.iter().any(|it| it.custom && it.urn.contains(&own))
    }

    /// Converts `json` to a property whose secrets are decrypted, and still marked as secrets.
    pub(crate) fn decrypted(
        &self,
        json: &Json,
        secrets: &SecretsManager,
    ) -> Result<Property, Diagnostic> {
        let mut property = Property::from_json(json);
        self.decrypt_in_place(&mut property, secrets).map(|()| property)
    }

    fn decrypt_in_place(
        &self,
        property: &mut Property,
        secrets: &SecretsManager,
    ) -> Result<(), Diagnostic> {
        match property {
            Property::Secret(inner) => {
                let plaintext =
                    match (inner.get("plaintext").as_str(), inner.get("ciphertext").as_str()) {
                        (Some(text), _) => text.into(),
                        (_, Some(text)) => {
                            secrets.decrypt(self.salt()?, text, "a secret in the file")?
                        }
                        _ => return Ok(()),
                    };
                let json = serde_json::from_str(&plaintext).unwrap_or(Json::String(plaintext));
                *property = self.decrypted(&json, secrets)?.secret();
                Ok(())
            }
            Property::Array(items) => {
                items.iter_mut().try_for_each(|it| self.decrypt_in_place(it, secrets))
            }
            Property::Object(entries) | Property::Asset(entries) | Property::Archive(entries) => {
                entries.values_mut().try_for_each(|it| self.decrypt_in_place(it, secrets))
            }
            _ => Ok(()),
        }
    }

    fn salt(&self) -> Result<&str, Diagnostic> {
        self.secrets_providers["state"]["salt"].as_str().ok_or_else(|| {
            unsupported("secrets that are not encrypted with a passphrase")
                .hint("Make the file with `pulumi stack export --show-secrets`.")
        })
    }
}

/// Decodes UTF-8, or the UTF-16 that Windows PowerShell writes when output is redirected.
fn decode_text(bytes: Vec<u8>) -> Option<String> {
    let unit = match bytes[..] {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => return String::from_utf8(bytes).ok(),
    };
    String::from_utf16(&Vec::from_iter(bytes.chunks_exact(2).map(|it| unit([it[0], it[1]])))).ok()
}
