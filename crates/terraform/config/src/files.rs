//! Finding, reading and parsing configuration files.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use trueup_diagnostic::{Diagnostic, Diagnostics, SourceFile, Sources, not_special};
use trueup_hcl::{Body, MAX_FILE_BYTES, decode_source, parse_file, parse_json_file};

pub(crate) type Extensions = [(&'static str, Option<&'static str>); 4];

/// Each file extension, with the extension of the file that takes precedence over it. `main.tf` is
/// ignored if there is a `main.tofu`.
const EXTENSIONS: Extensions = [
    (".tf", Some(".tofu")),
    (".tf.json", Some(".tofu.json")),
    (".tofu", None),
    (".tofu.json", None),
];

pub(crate) struct FileKind {
    is_override: bool,
    /// The name of the file that takes precedence over this one, if it exists.
    pub hidden_by: Option<String>,
}

impl FileKind {
    /// Classifies a file by its name. Returns `None` if it has none of the `extensions`, or if it
    /// is hidden, as the lock and backup files of editors are.
    pub(crate) fn of(name: &str, extensions: &Extensions) -> Option<Self> {
        let mut extensions = extensions.iter().filter(|_| !name.starts_with('.'));
        let (stem, preferred) =
            extensions.find_map(|(it, preferred)| Some((name.strip_suffix(it)?, preferred)))?;
        Some(Self {
            is_override: stem == "override" || stem.ends_with("_override"),
            hidden_by: preferred.map(|preferred| format!("{stem}{preferred}")),
        })
    }
}

pub(crate) struct File {
    pub path: String,
    pub is_override: bool,
    pub body: Body,
}

/// Parses the files of a module. Returns the ordinary files in order of name, followed by the
/// override files.
pub(crate) fn parse_directory(
    dir: &str,
    directory: &Directory,
    sources: &Sources,
    problems: &mut Diagnostics,
) -> Vec<File> {
    let mut files = Vec::new();
    for (name, bytes) in directory {
        let Some(FileKind { is_override, hidden_by }) = FileKind::of(name, &EXTENSIONS) else {
            continue;
        };
        if hidden_by.is_some_and(|preferred| directory.contains_key(&preferred)) {
            continue;
        }
        let path = join(dir, name);
        if let Some(source) = problems.keep(decode_source(sources, &path, &bytes.0)) {
            let body = parse(&source, name.ends_with(".json"), problems);
            files.push(File { path, is_override, body });
        }
    }
    files.sort_by_key(|file| file.is_override);
    files
}

pub(crate) fn parse(source: &SourceFile, is_json: bool, problems: &mut Diagnostics) -> Body {
    // OpenTofu does not treat a lone CR as a line ending. In a file with only those, a leading
    // comment would silently hide every block, and the plan would destroy everything.
    if !is_json && !source.text.trim_end().contains('\n') && source.text.trim_end().contains('\r') {
        let detail = format!("The lines of {} end in CR alone.", source.name);
        let problem = Diagnostic::error("File has CR line ends", detail);
        problems.push(problem.hint("Save it with LF or CRLF line ends."));
    }
    if is_json { parse_json_file(source, problems) } else { parse_file(source, problems) }
}

/// Resolves `path` against `dir`, and removes `.` and `..` without looking at the disk, as Go's
/// `filepath.Join` does. The result is `path.module`, so it must be spelled as in OpenTofu.
/// `Path::join` keeps both, and `canonicalize` makes the path absolute.
pub(crate) fn join(dir: &str, path: &str) -> String {
    let whole = if path.starts_with('/') { path.into() } else { format!("{dir}/{path}") };
    let mut parts = Vec::new();
    for part in whole.split('/') {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    match (whole.starts_with('/'), parts.is_empty()) {
        (true, _) => format!("/{}", parts.join("/")),
        (false, true) => ".".into(),
        (false, false) => parts.join("/"),
    }
}

/// The contents of the configuration files in one directory, by file name.
pub(crate) type Directory = BTreeMap<String, Bytes>;

/// The contents of a file, which are serialized in Base64.
#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct Bytes(pub Vec<u8>);

impl From<Bytes> for String {
    fn from(bytes: Bytes) -> String {
        BASE64_STANDARD.encode(bytes.0)
    }
}

impl TryFrom<String> for Bytes {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        BASE64_STANDARD.decode(text).map(Bytes).map_err(|error| error.to_string())
    }
}

pub(crate) fn read_directory(path: &Path, dir: &str) -> Result<Directory, String> {
    let mut files = Directory::new();
    let entries = fs::read_dir(path).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    for entry in entries.map_err(|error| format!("{dir}: {error}"))? {
        let name = entry.file_name().to_string_lossy().into_owned();
        if FileKind::of(&name, &EXTENSIONS).is_none() || entry.path().is_dir() {
            continue;
        }
        let bytes = not_special(&entry.path()).and_then(read_bounded);
        let bytes = bytes.map_err(|error| format!("{}: {error}", join(dir, &name)))?;
        files.insert(name, Bytes(bytes));
    }
    Ok(files)
}

/// Reads a file, but stops one byte past the size limit, which is enough to report that it is too
/// large.
pub(crate) fn read_bounded(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    fs::File::open(path)?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
