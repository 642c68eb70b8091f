//! `validate -json`.

use trueup_diagnostic::{Diagnostic, NamedValue, SourceFile, Sources, Span};

use crate::excerpt;
use crate::json::{self, JsonObject, array, object, string};

pub fn validation_json(diagnostics: &[Diagnostic], sources: &Sources) -> String {
    let errors = diagnostics.iter().filter(|it| it.is_error()).count();
    json::indented_document(
        object()
            .text("format_version", "1.0")
            .raw("valid", errors == 0)
            .raw("error_count", errors)
            .raw("warning_count", diagnostics.len() - errors)
            .raw("diagnostics", array(diagnostics.iter().map(|it| diagnostic_json(it, sources)))),
    )
}

pub(crate) fn diagnostic_json(diagnostic: &Diagnostic, sources: &Sources) -> JsonObject {
    // The format has no member for a hint, so it is appended to the detail, which editors show.
    let parts =
        [&diagnostic.detail].into_iter().chain(&diagnostic.hint).filter(|it| !it.is_empty());
    let members = object()
        .text("severity", if diagnostic.is_error() { "error" } else { "warning" })
        .text("summary", &diagnostic.summary)
        .text("detail", parts.map(String::as_str).collect::<Vec<_>>().join("\n\n"))
        .maybe("address", diagnostic.address.as_ref().map(string));
    let Some((span, file)) = diagnostic.span.and_then(|it| Some((it, sources.get(it.file)?)))
    else {
        return members;
    };
    let range = object()
        .text("filename", &file.name)
        .raw("start", position(&file, span.start))
        .raw("end", position(&file, span.end));
    let is_hidden = excerpt::is_hidden(diagnostic, &file, span, sources);
    let snippet = snippet(&file, span, &diagnostic.values).filter(|_| !is_hidden);
    members.raw("range", range).maybe("snippet", snippet)
}

fn position(file: &SourceFile, byte: u32) -> JsonObject {
    let position = file.position(byte);
    object().raw("line", position.line).raw("column", position.column).raw("byte", byte)
}

fn snippet(file: &SourceFile, span: Span, values: &[NamedValue]) -> Option<JsonObject> {
    let values = values
        .iter()
        .map(|it| object().text("traversal", &it.name).text("statement", &it.statement));
    let lines = excerpt::lines(file, span);
    let (first, last) = (lines.first()?, lines.last()?);
    let code = lines.iter().map(|line| line.text).collect::<Vec<_>>().join("\n");
    let context = excerpt::enclosing_block(file, first.number).map_or("null".into(), string);
    let members = object()
        .raw("context", context)
        .text("code", &code)
        .raw("start_line", first.number)
        .raw("highlight_start_offset", first.highlight.start)
        .raw("highlight_end_offset", code.len() - last.text.len() + last.highlight.end)
        .raw("values", array(values));
    Some(members)
}
