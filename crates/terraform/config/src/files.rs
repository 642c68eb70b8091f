//! Which files of a directory make up a module.

use trueup_diagnostic::{Diagnostic, Diagnostics, SourceFile, Sources};
use trueup_hcl::{Body, decode_source, parse_file, parse_json_file};

use crate::snapshot::Directory;

/// Each extension, and the one whose file takes its place.
const EXTENSIONS: [(&str, Option<&str>); 4] = [
    (".tf", Some(".tofu")),
    (".tf.json", Some(".tofu.json")),
    (".tofu", None),
    (".tofu.json", None),
];

pub(crate) struct FileKind {
    is_override: bool,
    hidden_by: Option<String>,
}

impl FileKind {
    /// `None` for what is not configuration. Editors' backups have other endings, or start with `.`.
    pub(crate) fn of(name: &str) -> Option<Self> {
        let mut extensions = EXTENSIONS.iter().filter(|_| !name.starts_with('.'));
        let (stem, twin) =
            extensions.find_map(|(it, twin)| Some((name.strip_suffix(it)?, twin)))?;
        Some(Self {
            is_override: stem == "override" || stem.ends_with("_override"),
            hidden_by: twin.map(|twin| format!("{stem}{twin}")),
        })
    }
}

pub(crate) struct File {
    pub path: String,
    pub is_override: bool,
    pub body: Body,
}

/// The ordinary files in order of name, then the override files.
pub(crate) fn parse_directory(
    dir: &str,
    directory: &Directory,
    sources: &Sources,
    problems: &mut Diagnostics,
) -> Vec<File> {
    let mut files = Vec::new();
    for (name, bytes) in directory {
        let Some(FileKind { is_override, hidden_by }) = FileKind::of(name) else { continue };
        if hidden_by.is_some_and(|twin| directory.contains_key(&twin)) {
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
    // OpenTofu reads on past a lone CR, so a first comment would hide every block from the plan.
    if !is_json && !source.text.trim_end().contains('\n') && source.text.trim_end().contains('\r') {
        let detail = format!("The lines of {} end in CR alone.", source.name);
        let problem = Diagnostic::error("File has CR line ends", detail);
        problems.push(problem.hint("Save it with LF or CRLF line ends."));
    }
    if is_json { parse_json_file(source, problems) } else { parse_file(source, problems) }
}

/// `path` as seen from `dir`, in its shortest form. The disk is not consulted.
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
