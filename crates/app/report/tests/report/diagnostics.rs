use serde_json::{Value as Json, json};
use trueup_diagnostic::{Diagnostic, Sources, Span};
use trueup_report::{
    Color, compact_warnings, consolidate_warnings, diagnostic_text, validation_json,
};

const FILE: &str = "\u{feff}resource \"a\" \"b\" {\r\n  é = nope\r\n}\r\nstray = 1";

fn span_of(part: &str, text: &str, sources: &Sources) -> Span {
    let start = text.find(part).unwrap();
    Span::new(sources.add("main.tf", text).id, start, start + part.len())
}

fn shown(part: &str, text: &str) -> String {
    let sources = Sources::default();
    let problem = Diagnostic::error("Bad", "").at(span_of(part, text, &sources));
    diagnostic_text(&problem, &sources, Color::Off)
}

#[test]
fn an_error_has_its_place_source_text_and_hint() {
    let sources = Sources::default();
    let problem = Diagnostic::error("Bad", "Why.").hint("Fix it.").about("a.b[0]");
    let problem = problem.at(span_of("nope", FILE, &sources));
    assert_eq!(
        diagnostic_text(&problem, &sources, Color::Off),
        "\nError: Bad\n\n  with a.b[0],\n  on main.tf line 2, in resource \"a\" \"b\":\n   2:   é = nope\n\n\
         Why.\n\nHint: Fix it.\n"
    );
    assert!(diagnostic_text(&problem, &sources, Color::On).contains("é = \x1b[4mnope\x1b[0m"));
    assert!(shown("stray", FILE).ends_with("  on main.tf line 4:\n   4: stray = 1\n"));
    assert!(shown("resource", FILE).ends_with("\n   1: resource \"a\" \"b\" {\n"));
}

#[test]
fn any_span_can_be_shown() {
    let sources = Sources::default();
    let file = sources.add("main.tf", FILE).id;
    for (start, end) in (0..FILE.len() + 3).flat_map(|at| [(at, 0), (at, at), (at, at + 9)]) {
        let problem = Diagnostic::error("Bad", "").at(Span::new(file, start, end));
        assert!(diagnostic_text(&problem, &sources, Color::On).contains("on main.tf line"));
        assert!(validation_json(&[problem], &sources).contains("\"snippet\""));
    }
}

#[test]
fn a_huge_line_is_clipped_around_the_place() {
    let text = shown("here", &format!("{0}here{0}", "é".repeat(50_000)));
    assert!(text.contains("éhereé") && text.len() < 600, "{text}");
}

#[test]
fn hidden_source_is_in_neither_text_nor_json() {
    let sources = Sources::default();
    let problem = Diagnostic::error("Bad", "").at(span_of("nope", FILE, &sources)).hiding_source();
    let all =
        diagnostic_text(&problem, &sources, Color::Off) + &validation_json(&[problem], &sources);
    assert!(all.contains("main.tf line 2") && !all.contains("nope"), "{all}");
}

#[test]
fn control_characters_are_spelt_out() {
    let (sources, noisy) = (Sources::default(), "\x1b[2J\u{9b}\r\u{202e}.");
    let problem = Diagnostic::warning(noisy, noisy).hint(noisy).about(noisy);
    let problem = problem.at(span_of(noisy, noisy, &sources));
    let text = diagnostic_text(&problem, &sources, Color::Off);
    assert_eq!(text.matches(r"\x1b[2J\u009b\r\u202e.").count(), 5, "{text}");
    let json = validation_json(&[problem], &sources);
    assert!(json.is_ascii() && !json.contains('\x1b'));
    assert_eq!(serde_json::from_str::<Json>(&json).unwrap()["diagnostics"][0]["summary"], noisy);
}

#[test]
fn similar_warnings_are_merged_and_errors_are_not() {
    let sources = Sources::default();
    let span = span_of("nope", FILE, &sources);
    let (warning, error) =
        (Diagnostic::warning("Old", "A.").at(span), Diagnostic::error("Old", "B.").at(span));
    let all = [warning.clone(), error.clone(), warning.clone(), error, warning];
    let details: Vec<_> = consolidate_warnings(&all).iter().map(|it| it.detail.clone()).collect();
    assert_eq!(details, ["A.\n\n(and 2 more similar warnings elsewhere)", "B.", "B."]);
    let compact = compact_warnings(&all, &sources, Color::Off);
    assert!(
        compact.starts_with("\nWarnings:\n\n- Old\n  on main.tf line 2 (and 2 more)\n\nTo see")
    );
}

#[test]
fn validation_json_has_ranges_and_snippets() {
    let sources = Sources::default();
    let problem =
        Diagnostic::error("Bad", "Why.").hint("Fix it.").at(span_of("nope", FILE, &sources));
    let found: Json = serde_json::from_str(&validation_json(&[problem], &sources)).unwrap();
    let expected = json!({
        "format_version": "1.0", "valid": false, "error_count": 1, "warning_count": 0,
        "diagnostics": [{
            "severity": "error", "summary": "Bad", "detail": "Why.\n\nFix it.",
            "range": {
                "filename": "main.tf",
                "start": {"line": 2, "column": 7, "byte": 30}, "end": {"line": 2, "column": 11, "byte": 34}
            },
            "snippet": {
                "context": "resource \"a\" \"b\"", "code": "  é = nope", "start_line": 2,
                "highlight_start_offset": 7, "highlight_end_offset": 11, "values": []
            }
        }]
    });
    assert_eq!(found, expected);
    assert!(validation_json(&[], &sources).ends_with("0,\n  \"diagnostics\": []\n}"));
}
