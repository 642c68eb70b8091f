//! Errors and warnings as text.

use std::collections::HashMap;

use trueup_diagnostic::{Diagnostic, Sources, counted};

use crate::escape::{one_line, printable};
use crate::excerpt::{self, Line};
use crate::style::{Color, Style};

/// Formats a diagnostic, ending with a newline. With colour it has a bar down its left side, and
/// without colour it starts with a blank line.
pub fn diagnostic_text(diagnostic: &Diagnostic, sources: &Sources, color: Color) -> String {
    let (label, style) =
        if diagnostic.is_error() { ("Error:", Style::Red) } else { ("Warning:", Style::Yellow) };
    let summary = color.bold(printable(diagnostic.summary.trim_end()));
    let title = format!("{} {summary}", color.headline(style, label));
    let hint =
        diagnostic.hint.iter().map(|it| format!("{} {}", color.bold("Hint:"), printable(it)));
    let parts = [title, place(diagnostic, sources, color), printable(diagnostic.detail.trim_end())];
    let parts: Vec<String> = parts.into_iter().chain(hint).filter(|it| !it.is_empty()).collect();
    let body = parts.join("\n\n");
    match color {
        Color::Off => format!("\n{body}\n"),
        Color::On => {
            let side = color.paint(style, "│");
            let lines: String = body.lines().map(|line| format!("{side} {line}\n")).collect();
            format!("{}\n{lines}{}\n", color.paint(style, "╷"), color.paint(style, "╵"))
        }
    }
}

fn place(diagnostic: &Diagnostic, sources: &Sources, color: Color) -> String {
    let source = diagnostic.span.and_then(|span| Some((span, sources.get(span.file)?)));
    let mut lines = Vec::new();
    if let Some(address) = &diagnostic.address {
        let comma = if source.is_some() { "," } else { "" };
        lines.push(format!("  with {}{comma}", one_line(address)));
    }
    if let Some((span, file)) = source {
        let number = file.position(span.start).line;
        let on = format!("  on {} line {number}", one_line(&file.name));
        if excerpt::is_hidden(diagnostic, &file, span, sources) {
            lines.push(format!("{on}:\n  (source text is hidden, since it may be sensitive)"));
        } else {
            let block =
                excerpt::enclosing_block(&file, number).map(|it| format!(", in {}", one_line(it)));
            lines.push(format!("{on}{}:", block.unwrap_or_default()));
            lines.extend(excerpt::lines(&file, span).iter().map(|line| source_line(line, color)));
            lines.extend(value_lines(diagnostic, color));
        }
    }
    lines.join("\n")
}

fn value_lines(diagnostic: &Diagnostic, color: Color) -> Vec<String> {
    let (rule, side) =
        (color.paint(Style::Gray, "├────────────────"), color.paint(Style::Gray, "│"));
    let top = diagnostic.values.first().map(|_| format!("    {rule}"));
    let lines = diagnostic.values.iter().map(|it| {
        format!("    {side} {} {}", color.bold(one_line(&it.name)), one_line(&it.statement))
    });
    top.into_iter().chain(lines).collect()
}

fn source_line(line: &Line<'_>, color: Color) -> String {
    let dots = |clipped| if clipped { "..." } else { "" };
    format!(
        "{:4}: {}{}{}{}{}",
        line.number,
        dots(line.clipped_before),
        one_line(&line.text[..line.highlight.start]),
        color.paint(Style::Underline, one_line(&line.text[line.highlight.clone()])),
        one_line(&line.text[line.highlight.end..]),
        dots(line.clipped_after),
    )
}

/// Merges warnings that have a source location and the same summary into the first one, with a note
/// of how many more there are.
pub fn consolidate_warnings(diagnostics: &[Diagnostic]) -> Vec<Diagnostic> {
    let merged = similar(diagnostics).into_iter().map(|(first, others)| {
        let mut first = first.clone();
        if others > 0 {
            let note = format!("\n\n(and {} elsewhere)", counted(others, "more similar warning"));
            first.detail = (first.detail.trim_end().to_owned() + &note).trim_start().to_owned();
        }
        first
    });
    merged.collect()
}

/// Lists only the summary and location of each warning, for `-compact-warnings`. Similar warnings
/// are merged here, so do not consolidate them first.
pub fn compact_warnings(diagnostics: &[Diagnostic], sources: &Sources, color: Color) -> String {
    let mut list = String::new();
    for (first, others) in similar(diagnostics).into_iter().filter(|(it, _)| !it.is_error()) {
        list += &format!("- {}\n", one_line(&first.summary));
        if let Some(span) = first.span
            && let Some(file) = sources.get(span.file)
        {
            let more = if others > 0 { format!(" (and {others} more)") } else { String::new() };
            let line = file.position(span.start).line;
            list += &format!("  on {} line {line}{more}\n", one_line(&file.name));
        }
    }
    if list.is_empty() {
        return list;
    }
    let advice = "To see the full warning notes, run trueup without -compact-warnings.";
    format!("\n{}\n\n{list}\n{advice}\n", color.headline(Style::Yellow, "Warnings:"))
}

/// The diagnostics that remain after merging, each with the number of later ones merged into it.
fn similar(diagnostics: &[Diagnostic]) -> Vec<(&Diagnostic, usize)> {
    let mut groups = Vec::<(&Diagnostic, usize)>::new();
    let mut positions = HashMap::new();
    for diagnostic in diagnostics {
        let next = groups.len();
        let can_merge = !diagnostic.is_error() && diagnostic.span.is_some();
        let position =
            if can_merge { *positions.entry(&diagnostic.summary).or_insert(next) } else { next };
        match groups.get_mut(position) {
            Some((_, others)) => *others += 1,
            None => groups.push((diagnostic, 0)),
        }
    }
    groups
}
