//! Unified diffs that `patch` and `git apply` accept.

use std::time::Duration;

use similar::TextDiff;

/// The hunks of a diff, without a header. They contain the files' exact bytes, and only a line feed
/// counts as a line ending.
pub(super) fn hunks(before: &[u8], after: &[u8]) -> Vec<u8> {
    // The diff library takes text, so each byte is mapped to one character and back again.
    let texts = [before, after].map(|it| String::from_iter(it.iter().copied().map(char::from)));
    let [old, new] = texts.each_ref().map(|it| Vec::from_iter(it.split_inclusive('\n')));
    let lines = TextDiff::configure()
        .timeout(Duration::from_secs(2))
        .newline_terminated(true)
        .diff_slices(&old, &new);
    lines.unified_diff().to_string().chars().map(|it| it as u8).collect()
}

/// The header of a diff. A name with spaces is quoted, since `patch` would cut it at the first one.
pub(super) fn header(name: &str) -> String {
    let is_odd = |it: char| it.is_ascii_control() || matches!(it, '"' | '\\');
    let quote = if name.contains(|it| it == ' ' || is_odd(it)) { "\"" } else { "" };
    let escaped = |it: char| if is_odd(it) { format!("\\{:03o}", it as u8) } else { it.into() };
    let name: String = name.chars().map(escaped).collect();
    format!("--- {quote}old/{name}{quote}\n+++ {quote}new/{name}{quote}\n")
}
