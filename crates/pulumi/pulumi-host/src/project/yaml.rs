//! Reads Pulumi's YAML settings files, and reports their mistakes as diagnostics.

use std::path::Path;

use trueup_diagnostic::{Diagnostic, Sources};
use trueup_yaml::{Content, Mode, Node, line_span};

/// Reads a file whose top level must be a map. A file that does not exist is null.
pub(super) fn read(path: &Path, sources: &Sources) -> Result<Node, Diagnostic> {
    let name = path.strip_prefix(".").unwrap_or(path).display().to_string();
    let text = match trueup_diagnostic::not_special(path).and_then(std::fs::read_to_string) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Node::NULL),
        read => read.map_err(|error| {
            Diagnostic::error(format!("Cannot read {name}"), format!("{error}."))
                .hint("Check its permissions, and that it is UTF-8.")
        })?,
    };
    let file = sources.add(name, text.trim_start_matches('\u{feff}'));
    let root = Node::parse(&file, Mode::Resolve).map_err(|error| {
        let detail = format!("Cannot read {}: {}.", file.name, error.reason);
        Diagnostic::error("Invalid YAML", detail).at(line_span(&file, error.line)).hiding_source()
    })?;
    entries(&root).map(drop).map(|()| root)
}

/// The entries of a node that must be a map or null.
pub(super) fn entries(node: &Node) -> Result<&[(String, Node)], Diagnostic> {
    let detail = "Keys and values are expected here.";
    match &node.content {
        Content::Map(entries) => Ok(entries),
        Content::Null => Ok(&[]),
        _ => {
            Err(Diagnostic::error("Invalid Pulumi settings", detail).at(node.span).hiding_source())
        }
    }
}
