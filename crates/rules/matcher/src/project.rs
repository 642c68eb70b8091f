//! A project's own settings and packs.

use std::collections::BTreeMap;
use std::io::{ErrorKind, Read};
use std::path::Path;

use serde::{Deserialize, Serialize};
use toml::Spanned;
use trueup_diagnostic::{Diagnostic, Sources};

use crate::drift::Modes;
use crate::pack::{Document, Seconds};

pub(crate) const SETTINGS_FILE: &str = "trueup.toml";
const MAX_FILE_BYTES: u64 = 4 << 20;

/// The text of `trueup.toml` and of the packs that it names, so that a saved plan can keep them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RuleFiles {
    pub(crate) files: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    pub format: Option<Spanned<u32>>,
    pub packs: Vec<Spanned<String>>,
    pub off: Vec<Spanned<String>>,
    /// By rule id, or `default`.
    pub waits: BTreeMap<Spanned<String>, Seconds>,
    pub drift: Modes,
    /// Where the stacks of a Pulumi program are kept, which no rule depends on.
    #[serde(rename = "backend")]
    _backend: Option<serde::de::IgnoredAny>,
}

impl RuleFiles {
    /// A folder without `trueup.toml` is a project with no settings. Mistakes in a file's content
    /// are reported when the rules are loaded.
    pub fn read(dir: &Path) -> Result<Self, Diagnostic> {
        let mut project = Self::default();
        let Some(text) = read_text(dir, SETTINGS_FILE)? else { return Ok(project) };
        let settings: Option<Settings> = Document::new(&Sources::default(), "", &text).parse().ok();
        for name in settings.into_iter().flat_map(|it| it.packs).map(Spanned::into_inner) {
            project.files.extend(read_text(dir, &name)?.map(|text| (name, text)));
        }
        project.files.insert(SETTINGS_FILE.into(), text);
        Ok(project)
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
