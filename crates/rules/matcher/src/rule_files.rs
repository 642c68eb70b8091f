//! Reads a project's `trueup.toml`, and the packs that it names.

use std::collections::BTreeMap;
use std::io::{ErrorKind, Read};
use std::path::Path;

use serde::{Deserialize, Serialize};
use toml::Spanned;
use trueup_diagnostic::{Diagnostic, Sources};

use crate::drift_modes::DriftModes;
use crate::pack::{Seconds, TomlFile};

pub(crate) const SETTINGS_FILE: &str = "trueup.toml";
const MAX_FILE_BYTES: u64 = 4 << 20;

/// The text of a project's `trueup.toml` and packs. A saved plan stores this.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RuleFiles {
    /// The text of each file, by its path from the folder of `trueup.toml`.
    pub files: BTreeMap<String, String>,
}

/// The content of `trueup.toml`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ProjectSettings {
    pub format: Option<Spanned<u32>>,
    pub packs: Vec<Spanned<String>>,
    pub off: Vec<Spanned<String>>,
    /// Settling waits by rule id, or under the key `default`.
    pub waits: BTreeMap<Spanned<String>, Seconds>,
    pub drift: DriftModes,
    /// This table says where a Pulumi program's stacks are stored. It is read elsewhere.
    #[serde(rename = "backend")]
    _backend: Option<serde::de::IgnoredAny>,
}

impl RuleFiles {
    /// A folder without `trueup.toml` has no files. Mistakes inside the files are not reported
    /// here, but when the rulebook is loaded.
    pub fn read(dir: &Path) -> Result<Self, Diagnostic> {
        let mut files = BTreeMap::new();
        let Some(text) = read_text(dir, SETTINGS_FILE)? else { return Ok(Self { files }) };
        let settings = TomlFile::new(&Sources::default(), "", &text).parse::<ProjectSettings>();
        for name in settings.into_iter().flat_map(|it| it.packs).map(Spanned::into_inner) {
            files.extend(read_text(dir, &name)?.map(|text| (name, text)));
        }
        files.insert(SETTINGS_FILE.into(), text);
        Ok(Self { files })
    }
}

fn read_text(dir: &Path, name: &str) -> Result<Option<String>, Diagnostic> {
    let unreadable = |why: &dyn std::fmt::Display, hint: &str| {
        Diagnostic::error("Cannot read rules", format!("{name} cannot be read: {why}.")).hint(hint)
    };
    let mut bytes = Vec::new();
    let file = trueup_diagnostic::not_special(&dir.join(name)).and_then(std::fs::File::open);
    match file.and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(unreadable(&error, "Check that it is a file that you may read.")),
        Ok(size) if size as u64 > MAX_FILE_BYTES => {
            return Err(unreadable(&"it is larger than 4 MiB", "Split it into several packs."));
        }
        Ok(_) => {}
    }
    let is_utf16 = bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff");
    let why = if is_utf16 { "it is encoded as UTF-16" } else { "it is not valid UTF-8" };
    String::from_utf8(bytes).map(Some).map_err(|_| unreadable(&why, "Save it as UTF-8."))
}
