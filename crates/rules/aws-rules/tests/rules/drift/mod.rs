//! Tests of the rules about drift and phantom changes.

mod content;
mod imports;
mod ownership;
mod phantoms;
mod reviews;

use std::io::{Cursor, Write};

use serde_json::Value as Json;
use trueup_diagnostic::Sources;
use trueup_matcher::package::{Checksum, Digest};
use trueup_matcher::{RuleFiles, Rulebook};
use trueup_model::drift::{Baseline, ExistingObject};
use trueup_model::{Ignored, InstanceAddress};
use trueup_value::{Path, Type, Value};
use zip::write::SimpleFileOptions;

fn rules(settings: &str) -> Rulebook {
    let project = RuleFiles { files: [("trueup.toml".into(), settings.into())].into() };
    trueup_builtin_rules::load(&project, &Sources::default()).unwrap_or_else(|it| panic!("{it:?}"))
}

/// Converts JSON to a value. The string `?` becomes an unknown.
fn value(json: &Json) -> Value {
    match json {
        Json::String(text) if text == "?" => Value::unknown(Type::String),
        Json::Array(items) => Value::tuple(items.iter().map(value)),
        Json::Object(entries) => Value::object(entries.iter().map(|(k, it)| (&**k, value(it)))),
        _ => trueup_value::json::implied_parsed(json).unwrap(),
    }
}

/// Returns `base` with the attributes in `changes` replaced.
fn with(base: &Json, changes: Json) -> Json {
    let both = base.as_object().into_iter().chain(changes.as_object()).flatten();
    both.map(|(name, it)| (name.clone(), it.clone())).collect()
}

/// An object whose provider plans what is configured, and keeps the rest.
struct Object {
    address: InstanceAddress,
    prior: Value,
    recorded: Option<Value>,
    config: Value,
    planned: Value,
    ignored: Ignored,
    baseline: Option<Baseline>,
}

impl Object {
    fn new(type_name: &str, prior: &Json, config: &Json) -> Self {
        Self {
            address: format!("{type_name}.it").parse().unwrap(),
            planned: value(&with(prior, config.clone())),
            prior: value(prior),
            recorded: None,
            config: value(config),
            ignored: Ignored::Nothing,
            baseline: None,
        }
    }

    fn ignoring(self, path: Path) -> Self {
        Self { ignored: Ignored::Paths([path].into()), ..self }
    }

    fn existing(&self) -> ExistingObject<'_> {
        let Self { address, prior, config, planned, ignored, .. } = self;
        let (recorded, baseline) = (self.recorded.as_ref(), self.baseline.as_ref());
        ExistingObject { address, prior, recorded, config, planned, ignored, baseline }
    }
}

/// Each file is a name, a mode and a text.
fn zipped(files: &[(&str, u32, &str)], year: u16) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let time = zip::DateTime::from_date_and_time(year, 1, 1, 0, 0, 0).unwrap();
    for (name, mode, text) in files {
        let options = SimpleFileOptions::default().last_modified_time(time).unix_permissions(*mode);
        archive.start_file(name, options).unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn code(text: &str, year: u16) -> Vec<u8> {
    zipped(&[("index.js", 0o644, text)], year)
}

fn sha256(bytes: &[u8]) -> String {
    Checksum::of(Digest::Sha256, bytes).unwrap().to_string()
}

/// A file that is deleted when this is dropped.
struct TempFile(tempfile::TempDir);

impl TempFile {
    fn holding(bytes: &[u8]) -> Self {
        let temp = Self(tempfile::tempdir().unwrap());
        temp.write(bytes);
        temp
    }

    fn path(&self) -> String {
        self.0.path().join("code.zip").to_string_lossy().into()
    }

    /// Writes a new file each time, since two writes can fall within one tick of the file system's
    /// clock.
    fn write(&self, bytes: &[u8]) {
        let next = self.0.path().join("next");
        std::fs::write(&next, bytes).and_then(|()| std::fs::rename(next, self.path())).unwrap();
    }
}
