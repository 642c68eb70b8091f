//! Seeded properties of the lexer, the parser and the formatter.

use fastrand::Rng;
use trueup_diagnostic::{Diagnostics, Sources};
use trueup_value::Value;

use super::generate::Generator;
use super::{Variables, body, expression, json_expression};
use crate::lexer::lex;
use crate::{format, parse_file, parse_json_file, parse_template};

const FRAGMENTS: [&str; 24] = [
    "\"", "${", "%{", "}", "~}", "{", "[", "]", "(", ")", "\n", "\r", "\\", "<<E\n", "\nE\n", "/*",
    "#", "é", "...", "::", "=", "for ", "%{endif}", "\u{feff}",
];

/// A valid file with a few ranges cut out or replaced.
fn damaged(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let mut text = match seed % 4 {
        0 => r#"{"a": [1.5e3, "x${b}\u00e9\ud83d\ude00", {"c": null}], "//": true}"#.into(),
        _ => Generator::new(seed).file(),
    };
    for _ in 0..rng.usize(1..4) {
        let start = text.floor_char_boundary(rng.usize(..=text.len()));
        let end = text.floor_char_boundary(start + rng.usize(..4));
        text.replace_range(
            start..end,
            if rng.bool() { "" } else { rng.choice(FRAGMENTS).unwrap() },
        );
    }
    text
}

#[test]
fn tokens_cover_everything_but_spaces() {
    for text in (0..1000).map(damaged) {
        let mut end = if text.starts_with('\u{feff}') { 3 } else { 0 };
        for token in lex(&text) {
            assert!(
                text[end..token.start as usize].trim_matches([' ', '\t']).is_empty(),
                "{text:?}"
            );
            end = token.end as usize;
        }
        assert_eq!(end, text.len());
    }
}

#[test]
fn every_error_in_damaged_text_has_a_place_and_a_hint() {
    let mut errors = 0;
    for text in (0..2000).map(damaged) {
        let file = Sources::default().add("test.tf", text.as_str());
        let mut problems = Diagnostics::new();
        for body in [parse_file(&file, &mut problems), parse_json_file(&file, &mut problems)] {
            for expr in body.expressions() {
                problems.keep(expr.constant());
            }
        }
        problems.keep(parse_template(&file));
        for problem in problems.iter() {
            let span = problem.span.unwrap();
            assert!(
                text.get(span.start as usize..span.end as usize).is_some(),
                "{text:?}: {problem:?}"
            );
            assert!(problem.hint.is_some(), "{problem:?}");
        }
        errors += problems.len();
    }
    assert!(errors > 2000);
}

#[test]
fn the_span_of_an_expression_parses_to_the_same_references() {
    for text in (0..300).map(|seed| Generator::new(seed).file()) {
        for expr in body(&text).expressions() {
            let again = expression(&format!(
                "{}\n",
                &text[expr.span().start as usize..expr.span().end as usize]
            ));
            let names = |expr: &crate::Expr| {
                expr.variables().iter().map(ToString::to_string).collect::<Vec<_>>()
            };
            assert_eq!(names(&again), names(expr));
        }
    }
}

#[test]
fn formatting_keeps_the_meaning_and_is_idempotent() {
    let scope = Variables::of([("text", "t".into()), ("flag", true.into()), ("number", 3.into())]);
    let values = |text: &str| {
        body(text).expressions().iter().map(|e| e.evaluate(&scope).ok()).collect::<Vec<_>>()
    };
    let formatted = |text: &str| {
        String::from_utf8(format(&Sources::default(), "a.tf", text.as_bytes()).unwrap()).unwrap()
    };
    for text in (0..300).map(|seed| Generator::new(seed).file()) {
        let once = formatted(&text);
        assert_eq!(values(&once), values(&text), "{text}");
        assert_eq!(formatted(&once), once);
    }
}

#[test]
fn any_text_survives_quoting_in_both_syntaxes() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..1000 {
        let text: String = (0..rng.usize(..8)).map(|_| rng.choice(FRAGMENTS).unwrap()).collect();
        // A template drops a leading byte-order mark, and reads a lone CR in its own way.
        let text = format!("x{}", text.replace('\r', "\r\n"));
        let escaped = text
            .replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('\n', "\\n")
            .replace('\r', "\\r");
        let quoted = format!("\"{}\"", escaped.replace("${", "$${").replace("%{", "%%{"));
        assert_eq!(expression(&quoted).constant(), Ok(Value::string(text.as_str())), "{quoted}");
        assert_eq!(
            json_expression(&quoted).evaluate(&Variables::default()),
            Ok(Value::string(text)),
            "{quoted}"
        );
    }
}
