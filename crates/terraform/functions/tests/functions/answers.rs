//! Compares with the answers of `tofu console` that `scripts/record-expressions` wrote down.

use std::collections::HashSet;

use trueup_functions::Phase;
use trueup_hcl::LAZY_FUNCTIONS;
use trueup_value::{Data, Type, Value, json};

use crate::scope::{Console, folder};

const ARROW: &str = "  => ";
/// Marks a line that gives trueup's own answer, where it differs from OpenTofu's above it.
const DIFFERENCE: &str = "# trueup: ";

/// Each expression with its answer.
fn recorded() -> Vec<(String, String)> {
    let paths = folder().read_dir().unwrap().map(|entry| entry.unwrap().path());
    let mut cases = Vec::new();
    for path in paths.filter(|path| path.extension().is_some_and(|suffix| suffix == "txt")) {
        let text = std::fs::read_to_string(path).unwrap();
        let is_comment = |line: &str| line.starts_with('#') && !line.starts_with(DIFFERENCE);
        let mut lines =
            text.lines().filter(|line| !line.is_empty() && !is_comment(line)).peekable();
        while let Some(expression) = lines.next() {
            let answer = lines.next().and_then(|line| line.strip_prefix(ARROW));
            let answer = answer
                .unwrap_or_else(|| panic!("{expression} has no answer: run the recording script"));
            let own = lines.next_if(|line| line.starts_with(DIFFERENCE));
            let own = own.map(|line| &line[DIFFERENCE.len()..]);
            assert_ne!(own, Some(answer), "{expression} no longer differs");
            cases.push((expression.into(), own.unwrap_or(answer).into()));
        }
    }
    cases
}

#[test]
fn every_expression_agrees_with_opentofu() {
    let (console, cases) = (Console::new(Phase::Apply), recorded());
    let differences: Vec<String> = cases
        .iter()
        .filter_map(|(text, theirs)| {
            let ours = console.evaluate(text).map_or("error".into(), |value| answer(&value));
            (ours != *theirs).then(|| format!("{text}\n  tofu:   {theirs}\n  trueup: {ours}"))
        })
        .collect();
    assert!(differences.is_empty(), "{}\n{} differ", differences.join("\n"), differences.len());
    assert!(cases.iter().map(|(text, _)| text).collect::<HashSet<_>>().len() >= 1500);
}

#[test]
fn every_function_has_a_case_that_succeeds() {
    let cases = recorded();
    let valid = cases.iter().filter(|(_, answer)| answer != "error");
    let called: HashSet<&str> = valid
        .flat_map(|(text, _)| text.split_inclusive('(').filter_map(|part| part.strip_suffix('(')))
        .filter_map(|before| before.rsplit(|c: char| !c.is_ascii_alphanumeric()).next())
        .collect();
    let names = trueup_functions::names().chain(LAZY_FUNCTIONS);
    // The console has no plan, so `origins.rs` tests `plantimestamp`.
    assert_eq!(names.filter(|name| !called.contains(name)).collect::<Vec<_>>(), ["plantimestamp"]);
}

#[test]
fn opentofu_has_no_function_that_is_missing_here() {
    let tools = std::env::var("TRUEUP_TOOLS").expect("TRUEUP_TOOLS is unset: run scripts/test");
    let mut tofu = std::process::Command::new(format!("{tools}/env/bin/tofu"));
    let listing = tofu.args(["metadata", "functions", "-json"]).output().unwrap().stdout;
    let listing: serde_json::Value = serde_json::from_slice(&listing).unwrap();
    let theirs = listing["function_signatures"].as_object().unwrap().keys();
    let theirs: HashSet<&str> = theirs.map(|name| name.trim_start_matches("core::")).collect();
    assert_eq!(trueup_functions::names().chain(LAZY_FUNCTIONS).collect::<HashSet<_>>(), theirs);
}

/// The value, its type, and what the console hides of it.
fn answer(value: &Value) -> String {
    let mut parts = vec![shown(value), shown_type(&value.ty())];
    if let Some(unknown) = value.as_unknown() {
        let is_null = match unknown.refinements.not_null {
            true if value.marks().ephemeral => "(ephemeral value)",
            true => "false",
            false => "(known after apply)",
        };
        let sensitive = value.marks().sensitive;
        parts.push(format!("{{\"is_null\" = {is_null}, \"sensitive\" = {sensitive}}}"));
    } else if parts[0].contains("(sensitive value)") {
        parts.push(match json::encode_plain(value) {
            _ if !value.is_wholly_known() => "(known after apply)".into(),
            Ok(_) if value.deep_marks().ephemeral => "(ephemeral value)".into(),
            Ok(text) => quoted(&text),
            Err(_) => "null".into(),
        });
    }
    parts.join(" | ")
}

fn listed(parts: impl Iterator<Item = String>) -> String {
    parts.collect::<Vec<_>>().join(", ")
}

/// JSON with nothing but ASCII in it.
fn quoted(text: &str) -> String {
    let escape = |unit| match u8::try_from(unit) {
        Ok(byte @ ..0x7f) => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    serde_json::to_string(text).unwrap().encode_utf16().map(escape).collect()
}

fn shown(value: &Value) -> String {
    let items = || listed(value.children().map(shown));
    let entries = || {
        let entries = value.as_entries().into_iter().flatten();
        listed(entries.map(|(key, value)| format!("{} = {}", quoted(key), shown(value))))
    };
    match value.data() {
        Data::Unknown(_) => "(known after apply)".into(),
        _ if value.marks().sensitive => "(sensitive value)".into(),
        _ if value.marks().ephemeral => "(ephemeral value)".into(),
        Data::Null(Type::Dynamic) => "null".into(),
        Data::Null(ty) if ty.is_primitive() => format!("to{ty}(null)"),
        Data::Null(ty) => match ty.to_string().replace("any type", "dynamic").split_once(' ') {
            Some((kind, element)) => format!("to{kind}(null) /* {element} */"),
            None => format!("null /* {ty} */"),
        },
        Data::String(text) => quoted(text),
        Data::List(_) => format!("tolist([{}])", items()),
        Data::Set(_) => format!("toset([{}])", items()),
        Data::Tuple(_) => format!("[{}]", items()),
        Data::Map(_) => format!("tomap({{{}}})", entries()),
        Data::Object(_) => format!("{{{}}}", entries()),
        Data::Bool(_) | Data::Number(_) => format!("{value:?}"),
    }
}

fn shown_type(ty: &Type) -> String {
    let parts = || listed(ty.parts().map(shown_type));
    match ty {
        Type::Dynamic => "dynamic".into(),
        Type::List(_) => format!("list({})", parts()),
        Type::Set(_) => format!("set({})", parts()),
        Type::Map(_) => format!("map({})", parts()),
        Type::Tuple(_) => format!("tuple([{}])", parts()),
        Type::Object(object) => {
            let attributes = object.attributes.iter();
            let attributes = attributes.map(|(name, ty)| format!("{name}: {}", shown_type(ty)));
            format!("object({{{}}})", listed(attributes))
        }
        _ => ty.to_string(),
    }
}
