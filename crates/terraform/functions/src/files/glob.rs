//! `fileset`, whose patterns may contain `*`, `**`, `?`, `[class]` and `{alternatives}`.
//!
//! It is hand-written because it must list the same files as the Go library that OpenTofu uses. The
//! `glob` crate has no `{alternatives}` and no backslash escapes. `globset` only matches paths, so
//! it cannot follow `..` in a pattern or limit the walk to the directories that a pattern names.

use std::path::{Component, Path, PathBuf};

use regex::Regex;
use trueup_value::{Type, Value};

use super::{clean, text_of};
use crate::call::{Call, CallResult, invalid};

const MAX_ALTERNATIVES: usize = 4096;

enum Segment {
    Name(String),
    Pattern(Regex),
    AnyDepth,
}

pub(super) fn file_set(call: &Call) -> CallResult {
    // The directory may contain wildcards too. From the first name that has one, it is treated as
    // part of the pattern.
    let directory = call.text(0);
    let wildcard = directory.find(['*', '?', '[', '{']);
    let cut = wildcard.map(|at| directory[..at].rfind('/').map_or(0, |slash| slash + 1));
    let (fixed, open) = directory.split_at(cut.unwrap_or(directory.len()));
    let [base, root] = [directory, fixed].map(|path| clean(&call.context.base_dir.join(path)));
    let malformed = || call.reject(1, "is not a valid pattern");
    let Some(patterns) = alternatives(&format!("{open}/{}", call.text(1))) else {
        return malformed();
    };
    let mut found = Vec::new();
    for pattern in patterns {
        let pattern = clean(Path::new(pattern.trim_start_matches('/')));
        let Some(segments) = segments(&pattern) else { return malformed() };
        walk(&root, PathBuf::new(), &segments, &mut found);
    }
    let mut files = Vec::new();
    for path in found {
        let full = root.join(&path);
        let metadata = full.metadata().or_else(|error| {
            invalid(1, format_args!("{} cannot be examined: {error}", call.quote(&text_of(&path))))
        })?;
        files.extend(metadata.is_file().then(|| Value::string(relative(&base, &clean(&full)))));
    }
    Ok(Value::set(Type::String, files))
}

/// The relative path from `base` to `path`.
fn relative(base: &Path, path: &Path) -> String {
    let base = base.strip_prefix(".").unwrap_or(base);
    let shared = base.components().zip(path.components()).take_while(|(a, b)| a == b).count();
    let up = base.components().skip(shared).map(|_| Component::ParentDir);
    text_of(&up.chain(path.components().skip(shared)).collect::<PathBuf>())
}

/// Expands braces into separate patterns. Alternatives may contain slashes, so this must happen
/// before a pattern is matched one name at a time.
fn alternatives(pattern: &str) -> Option<Vec<String>> {
    let (mut pending, mut plain) = (vec![pattern.to_owned()], Vec::new());
    while let Some(pattern) = pending.pop() {
        let cuts = first_braces(&pattern)?;
        match (cuts.first(), cuts.last()) {
            (Some(&open), Some(&close)) => pending.extend(cuts.windows(2).map(|cut| {
                [&pattern[..open], &pattern[cut[0] + 1..cut[1]], &pattern[close + 1..]].concat()
            })),
            _ => plain.push(pattern),
        }
        if pending.len() + plain.len() > MAX_ALTERNATIVES {
            return None;
        }
    }
    Some(plain)
}

/// The offsets of the first opening brace, of the commas directly inside it, and of its closing
/// brace. Returns `None` if the brace is never closed.
fn first_braces(pattern: &str) -> Option<Vec<usize>> {
    let (mut cuts, mut depth, mut bytes) = (Vec::new(), 0, pattern.bytes().enumerate());
    while let Some((at, byte)) = bytes.next() {
        match (byte, depth) {
            (b'\\', _) => _ = bytes.next(),
            (b'{', 0) | (b',' | b'}', 1) => cuts.push(at),
            _ => {}
        }
        match (byte, depth) {
            (b'{', _) => depth += 1,
            (b'}', 1) => return Some(cuts),
            (b'}', 2..) => depth -= 1,
            _ => {}
        }
    }
    cuts.is_empty().then_some(cuts)
}

fn segments(pattern: &Path) -> Option<Vec<Segment>> {
    let segment = |component: Component| {
        Some(match &*component.as_os_str().to_string_lossy() {
            "**" => Segment::AnyDepth,
            name if !name.contains(['*', '?', '[', '\\']) => Segment::Name(name.into()),
            glob => Segment::Pattern(name_pattern(glob)?),
        })
    };
    pattern.components().map(segment).collect()
}

fn name_pattern(glob: &str) -> Option<Regex> {
    let (mut source, mut in_class, mut characters) =
        (String::new(), false, glob.chars().peekable());
    let literal = |character: char| regex::escape(&character.to_string());
    while let Some(character) = characters.next() {
        source += &match (character, in_class) {
            ('\\', _) => literal(characters.next()?),
            ('*', false) => ".*".into(),
            ('?', false) => ".".into(),
            ('[', false) if characters.next_if(|next| matches!(next, '!' | '^')).is_some() => {
                "[^".into()
            }
            ('[', false) | (']' | '-', true) => character.into(),
            _ => literal(character),
        };
        in_class = if in_class { character != ']' } else { character == '[' };
    }
    Regex::new(&format!("(?s)^{source}$")).ok()
}

/// Collects the paths under `root/at` that match `segments`. Unreadable directories are skipped.
/// Symbolic links are followed, except those that lead back to an ancestor.
fn walk(root: &Path, at: PathBuf, segments: &[Segment], found: &mut Vec<PathBuf>) {
    let full = root.join(&at);
    let entries = || full.read_dir().into_iter().flatten().flatten();
    match segments {
        [] => found.extend(full.symlink_metadata().is_ok().then_some(at)),
        [Segment::Name(name), rest @ ..] => walk(root, at.join(name), rest, found),
        [Segment::Pattern(pattern), rest @ ..] => {
            for name in entries()
                .map(|entry| entry.file_name())
                .filter(|name| pattern.is_match(&name.to_string_lossy()))
            {
                walk(root, at.join(name), rest, found);
            }
        }
        [Segment::AnyDepth, rest @ ..] => {
            walk(root, at.clone(), rest, found);
            for entry in entries().filter(|entry| rest.is_empty() || entry.path().is_dir()) {
                if !links_to_ancestor(&entry.path()) {
                    walk(root, at.join(entry.file_name()), segments, found);
                }
            }
        }
    }
}

fn links_to_ancestor(path: &Path) -> bool {
    let target = path.is_symlink().then(|| path.canonicalize().ok()).flatten();
    target.is_some_and(|target| {
        path.ancestors().skip(1).any(|up| up.canonicalize().is_ok_and(|up| up == target))
    })
}
