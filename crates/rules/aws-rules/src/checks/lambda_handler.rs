//! Checks that a function's zip contains the file which its handler names.

use trueup_matcher::check_operator::{Problem, TestedValue, leaves};
use trueup_matcher::package::{MAX_INDEX_BYTES, Package};
use trueup_matcher::wildcard_matches;

/// The tested value is the name of the zip. A function with layers is skipped, because a layer may
/// supply the handler.
pub(super) fn check(value: &mut TestedValue<'_>) {
    let subject = value.subject();
    let Some(handler) = leaves::single(subject, "handler") else { return };
    let named = leaves::known_text(subject, "runtime").zip(handler.value.as_str());
    let Some((stem, endings)) = named.and_then(|(runtime, it)| module(&runtime, it)) else {
        return;
    };
    let has_layers = !leaves::all(subject, "layers").is_empty();
    let Some(file) = value.finished_file().filter(|_| !has_layers) else { return };
    let Ok(package) = Package::open(&file) else { return };
    value.is_secret |= handler.value.marks().is_secret();
    let name = value.quote(&file);
    let Ok(archive) = package.archive(MAX_INDEX_BYTES) else {
        let problem = Problem::new(format!("is {name}, which cannot be read as a zip archive"));
        return value.report(problem.fix("Build the package again.").uncertain(true));
    };
    let is_module = |entry: &str| {
        let entry = entry.trim_start_matches("./").trim_start_matches("node_modules/");
        let rest = entry.strip_prefix(&stem);
        rest.is_some_and(|rest| endings.iter().any(|it| wildcard_matches(it, rest)))
    };
    if !archive.file_names().any(|entry| entry.is_ok_and(|it| is_module(&it))) {
        let wanted = value.quote(&format!("{stem}{}", endings[0]));
        value.fail(format!("is {name}, which lacks the handler's file {wanted}"));
    }
}

/// The path that a runtime loads for a handler, and patterns for what may follow it in a file name.
fn module(runtime: &str, handler: &str) -> Option<(String, &'static [&'static str])> {
    let handler =
        Some(handler.trim_start_matches("./")).filter(|it| !it.starts_with(['/', '.']))?;
    let name_starts = handler.rfind('/').map_or(0, |at| at + 1);
    let before_dot = || Some(handler[..name_starts + handler[name_starts..].find('.')?].to_owned());
    let python_module = || Some(handler.rsplit_once('.')?.0.replace('.', "/"));
    Some(match runtime.split(|c: char| !c.is_ascii_alphabetic()).next()? {
        "nodejs" => (before_dot()?, &[".js", ".mjs", ".cjs", "", "/index.*", "/package.json"]),
        "python" => (python_module()?, &[".py", ".pyc", ".*so", "/__init__.py*"]),
        "ruby" => (before_dot()?, &[".rb"]),
        "provided" => ("bootstrap".into(), &[""]),
        _ => return None,
    })
}
