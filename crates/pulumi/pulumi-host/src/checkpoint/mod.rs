//! Pulumi's own record of a stack: an export, or a checkpoint of its file backend.

mod exported;
mod leaving;
mod objects;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value as Json;
use trueup_diagnostic::Diagnostic;
use trueup_pulumi_mapping::Property;

use crate::{Vault, unsupported};
pub use exported::{Content, Exported, ExportedObject};
pub use leaving::import_list;
#[cfg(test)]
pub(crate) use objects::object;

const GZIP: [u8; 2] = [0x1f, 0x8b];
const ZSTD: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Checkpoint {
    secrets_providers: Json,
    resources: Vec<Recorded>,
    pending_operations: Vec<Json>,
    #[serde(skip)]
    text: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Recorded {
    urn: String,
    custom: bool,
    /// It was only read.
    external: bool,
    /// It was replaced, and is still to be deleted.
    delete: bool,
    /// It was deleted, and its replacement is still to be created.
    pending_replacement: bool,
    taint: bool,
    id: String,
    inputs: Json,
    outputs: Json,
    parent: String,
    provider: String,
    dependencies: Vec<String>,
    property_dependencies: BTreeMap<String, Option<Vec<String>>>,
    protect: bool,
    retain_on_delete: bool,
    deleted_with: String,
    additional_secret_outputs: Vec<String>,
    source_position: String,
}

impl Checkpoint {
    pub fn read(path: &Path) -> Result<Self, Diagnostic> {
        let invalid = |reason: String| {
            Diagnostic::error(
                "Invalid Pulumi checkpoint",
                format!("Cannot read {}: {reason}.", path.display()),
            )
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
        let text = decode(bytes).ok_or_else(|| invalid("it is neither UTF-8 nor UTF-16".into()))?;
        let mut file: Json = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| invalid(format!("it is not JSON at line {}", error.line())))?;
        // OpenTofu's state has a version 4 too.
        let is_stack = ["deployment", "checkpoint"].iter().any(|it| file.get(it).is_some());
        if !is_stack || !matches!(file["version"].as_u64(), Some(3 | 4)) {
            return Err(invalid("it is not a stack export or checkpoint of version 3 or 4".into()));
        }
        let deployment = ["/deployment", "/checkpoint/latest"]
            .iter()
            .find_map(|at| Some(file.pointer_mut(at)?.take()));
        // The parser's own message could quote a secret.
        serde_json::from_value::<Option<Self>>(deployment.unwrap_or_default())
            .map(|it| Self { text, ..it.unwrap_or_default() })
            .map_err(|_| invalid("its resources are not as Pulumi writes them".into()))
    }

    /// In the older layout of the file backend, all projects share the names of stacks.
    pub(crate) fn has_resources_of(&self, project: &str) -> bool {
        let own = format!("::{project}::");
        self.resources.iter().any(|it| it.custom && it.urn.contains(&own))
    }

    /// `json` with its secrets in clear, and still marked.
    fn opened(&self, json: &Json, vault: &Vault) -> Result<Property, Diagnostic> {
        let mut property = Property::from_json(json);
        self.open(&mut property, vault).map(|()| property)
    }

    fn open(&self, property: &mut Property, vault: &Vault) -> Result<(), Diagnostic> {
        match property {
            Property::Secret(inner) => {
                let clear =
                    match (inner.get("plaintext").as_str(), inner.get("ciphertext").as_str()) {
                        (Some(text), _) => text.into(),
                        (_, Some(text)) => {
                            vault.decrypt(self.salt()?, text, "a secret in the file")?
                        }
                        _ => return Ok(()),
                    };
                let json = serde_json::from_str(&clear).unwrap_or(Json::String(clear));
                *property = self.opened(&json, vault)?.secret();
                Ok(())
            }
            Property::Array(items) => items.iter_mut().try_for_each(|it| self.open(it, vault)),
            Property::Object(entries) | Property::Asset(entries) | Property::Archive(entries) => {
                entries.values_mut().try_for_each(|it| self.open(it, vault))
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

/// A redirect in Windows PowerShell writes UTF-16.
fn decode(bytes: Vec<u8>) -> Option<String> {
    let unit = match bytes[..] {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => return String::from_utf8(bytes).ok(),
    };
    String::from_utf16(&Vec::from_iter(bytes.chunks_exact(2).map(|it| unit([it[0], it[1]])))).ok()
}
