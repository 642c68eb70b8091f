//! Values as the console prints them.

use std::collections::HashSet;

use trueup_value::{Data, Type, Value};

use crate::escape::{one_line, quoted};

/// Formats a value, without a final newline.
pub fn value_text(value: &Value) -> String {
    let mut out = String::new();
    write(value, 0, &mut out);
    out
}

fn write(value: &Value, depth: usize, out: &mut String) {
    match value.data() {
        Data::Unknown(_) => out.push_str("(known after apply)"),
        _ if value.marks().sensitive => out.push_str("(sensitive value)"),
        _ if value.marks().ephemeral => out.push_str("(ephemeral value)"),
        Data::Null(ty) => out.push_str(&null_text(ty)),
        Data::Bool(flag) => out.push_str(&flag.to_string()),
        Data::Number(number) => out.push_str(&number.to_string()),
        Data::String(text) if text.contains('\n') => heredoc(text, depth, out),
        Data::String(text) => out.push_str(&quoted(text)),
        Data::List(_) => collection(value, ["tolist([", "])"], depth, out),
        Data::Set(_) => collection(value, ["toset([", "])"], depth, out),
        Data::Tuple(_) => collection(value, ["[", "]"], depth, out),
        Data::Map(_) => collection(value, ["tomap({", "})"], depth, out),
        Data::Object(_) => collection(value, ["{", "}"], depth, out),
    }
}

fn null_text(ty: &Type) -> String {
    let of = |function: &str, element: &Type| {
        format!("{function}(null) /* of {} */", element.to_string().replace("any type", "dynamic"))
    };
    match ty {
        Type::Dynamic => "null".into(),
        Type::Bool | Type::Number | Type::String => format!("to{ty}(null)"),
        Type::List(element) => of("tolist", element),
        Type::Set(element) => of("toset", element),
        Type::Map(element) => of("tomap", element),
        Type::Tuple(_) | Type::Object(_) => format!("null /* {ty} */"),
    }
}

fn collection(value: &Value, [open, close]: [&str; 2], depth: usize, out: &mut String) {
    out.push_str(open);
    for (step, child) in value.steps() {
        new_line(depth + 1, out);
        if let Some(key) = step.name() {
            out.extend([&quoted(key), " = "]);
        }
        write(child, depth + 1, out);
        if step.name().is_none() {
            out.push(',');
        }
    }
    if value.children().next().is_some() {
        new_line(depth, out);
    }
    out.push_str(close);
}

fn heredoc(text: &str, depth: usize, out: &mut String) {
    let taken: HashSet<&str> =
        text.split('\n').map(str::trim).filter(|it| it.starts_with("EOT")).collect();
    let mut delimiter = String::from("EOT");
    while taken.contains(&*delimiter) {
        delimiter.push('_');
    }
    out.extend([if depth > 0 { "<<-" } else { "<<" }, &delimiter]);
    for line in text.split('\n').chain([&*delimiter]) {
        new_line(depth, out);
        out.push_str(&one_line(line));
    }
}

fn new_line(depth: usize, out: &mut String) {
    out.push('\n');
    out.extend(std::iter::repeat_n("  ", depth));
}
