//! A plan as one HTML page that needs no network. Only its search, diff colours and graph need
//! scripts.

mod graph;

use std::collections::BTreeMap;
use std::fmt::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};
use trueup_diagnostic::Diagnostic;
use trueup_model::plan::Plan;

use crate::escape::markup;
use crate::review::{Entry, Part, Review, Section, rules};
use crate::schemas::Schemas;

const STYLE: &str = include_str!("page.css");
const SCRIPTS: [&str; 2] =
    [include_str!("page.js"), concat!(include_str!("layout.js"), include_str!("graph.js"))];
const TOOLS: &str = include_str!("tools.html");
const FIGURE: &str = include_str!("figure.html");

pub fn plan_html(plan: &Plan, schemas: &Schemas) -> Result<String, Diagnostic> {
    let review = Review::of(plan, schemas)?;
    let has_changes = review.sections.iter().any(|it| it.part == Part::Changes);
    let mut parts = BTreeMap::<Part, Vec<&Section>>::new();
    parts.extend(has_changes.then_some((Part::Order, Vec::new())));
    review.sections.iter().for_each(|it| parts.entry(it.part).or_default().push(it));

    let headline = markup(&review.headline);
    let mut out = head(&headline);
    let _ = write!(out, "<body>\n<header><p class=\"brand\">trueup plan</p><h1>{headline}</h1>");
    out.extend(review.alert.map(|it| format!("<p class=\"alert\" role=\"alert\">{it}</p>")));
    out += &filters(parts.get(&Part::Changes).map_or(&[], Vec::as_slice));
    out += "</header>\n<div class=\"bar\"><nav aria-label=\"Parts\">";
    for title in parts.keys().map(|part| part.title()) {
        let _ = write!(out, "<a href=\"#{}\">{title}</a>", title.to_lowercase());
    }
    let _ = write!(out, "</nav>{TOOLS}</div>\n<main>\n");
    for (part, sections) in parts {
        let (title, is_order) = (part.title(), part == Part::Order);
        let _ = writeln!(out, "<section id=\"{}\"><h2>{title}</h2>", title.to_lowercase());
        out += if is_order { FIGURE } else { "" };
        let numbered = if is_order { rules(&plan.order).len() } else { 0 };
        for (number, section) in (1..).zip(sections) {
            write_section(&mut out, section, (number <= numbered).then_some(number));
        }
        out += "</section>\n";
    }
    // Escape every `<`, so that the data cannot contain `</script>` or `<!--`.
    let data = graph::json(plan).replace('<', "\\u003c");
    let _ =
        writeln!(out, "</main>\n<script type=\"application/json\" id=\"steps\">{data}</script>");
    out.extend(SCRIPTS.map(|it| format!("<script type=\"module\">{}</script>\n", as_parsed(it))));
    Ok(out + "</body>\n</html>\n")
}

/// The page's `<head>`. Its content security policy allows only the page's own style and scripts,
/// by their hashes.
fn head(headline: &str) -> String {
    let hash =
        |text| format!("'sha256-{}'", BASE64_STANDARD.encode(Sha256::digest(as_parsed(text))));
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; \
         script-src {}; style-src {}; img-src data:; base-uri 'none'; form-action 'none'; \
         require-trusted-types-for 'script'\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <link rel=\"icon\" href=\"data:,\">\n\
         <title>trueup plan: {headline}</title>\n<style>{}</style>\n</head>\n",
        SCRIPTS.map(hash).join(" "),
        hash(STYLE),
        as_parsed(STYLE),
    )
}

/// Converts line endings to LF, as a browser does before hashing. A checkout may have CRLF.
fn as_parsed(text: &str) -> String {
    text.replace("\r\n", "\n")
}

fn filters(changes: &[&Section]) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    for entry in changes.iter().flat_map(|section| &section.entries) {
        *counts.entry((!entry.is_urgent(), entry.label)).or_default() += 1;
    }
    let buttons = counts.iter().map(|((_, label), count)| {
        format!(
            "<button type=\"button\" data-label=\"{label}\" aria-pressed=\"false\">\
             <b>{count}</b> {label}</button>"
        )
    });
    let buttons: String = buttons.collect();
    format!("<div class=\"filters\" role=\"group\" aria-label=\"Show only\">{buttons}</div>")
}

/// Writes one section. For a rule, `number` is the label that its arrows have in the graph.
fn write_section(out: &mut String, section: &Section, number: Option<usize>) {
    let class = if number.is_some() { "group rule" } else { "group" };
    let _ = write!(out, "<div class=\"{class}\"><div class=\"heading\"><h3>");
    out.extend(number.map(|it| format!("<span class=\"number\">{it}</span> ")));
    let (title, count) = (markup(&section.title), section.entries.len());
    let _ = write!(out, "{title}</h3> <span class=\"count\">{count}</span>");
    if !section.about.is_empty() {
        let _ = write!(out, " <p>{}</p>", markup(&section.about));
    }
    *out += "</div>\n";
    section.entries.iter().for_each(|entry| write_entry(out, entry));
    *out += "</div>\n";
}

fn write_entry(out: &mut String, Entry { label, subject, brief, notes, diff }: &Entry) {
    let (subject, brief) = (markup(subject), markup(brief));
    let _ = write!(
        out,
        "<details data-label=\"{label}\"><summary><span class=\"label\">{label}</span> \
         <code>{subject}</code> <span class=\"brief\">{brief}</span></summary>"
    );
    let notes: String = notes.iter().map(|note| format!("<li>{}</li>\n", markup(note))).collect();
    if !notes.is_empty() {
        let _ = write!(out, "<ul>{notes}</ul>");
    }
    // Write each diff as one element, which keeps a large page fast. The script colours a diff when
    // it is opened.
    if !diff.is_empty() {
        let marks: String = diff.iter().map(|line| line.mark).collect();
        let text: Vec<_> = diff.iter().map(|line| line.text.as_str()).collect();
        let _ = write!(out, "<pre data-marks=\"{marks}\">{}</pre>", markup(&text.join("\n")));
    }
    *out += "</details>\n";
}
