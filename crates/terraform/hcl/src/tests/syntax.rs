use trueup_diagnostic::{Diagnostics, Sources};
use trueup_value::Value;

use super::{Variables, body, expression, json_expression, summaries, try_body, try_expression};
use crate::{MAX_FILE_BYTES, MAX_NESTING, decode_source, parse_file, parse_template};

/// The line and summary of each error. Every error must have a hint.
fn errors(text: &str) -> Vec<(usize, String)> {
    let mut problems = Diagnostics::new();
    try_body(text, &mut problems);
    let line = |start| text[..start as usize].matches('\n').count() + 1;
    assert!(problems.iter().all(|problem| problem.hint.is_some()));
    problems.iter().map(|p| (line(p.span.unwrap().start), p.summary.clone())).collect()
}

#[test]
fn independent_errors_are_all_reported_and_sound_items_are_kept() {
    let text = "a = 1 +\nb {\n  c = \"open\n  d = [1 2,\n 3]\n  e = 'x'\n  f = \"${g\"\n  good = 1\n}\nh = 1\nh = 2\n";
    let expected = [
        (1, "Invalid expression"),
        (3, "Unterminated template string"),
        (4, "Missing item separator"),
        (6, "Invalid character"),
        (7, "Extra characters in template sequence"),
        (11, "Attribute redefined"),
    ];
    assert_eq!(errors(text), expected.map(|(line, summary)| (line, summary.into())));
    assert_eq!(try_body(text, &mut Diagnostics::new()).expressions().len(), 2);
}

#[test]
fn what_is_never_closed_is_reported_once_where_it_opens() {
    for (text, line, summary) in [
        ("\na {\n b {\n }\n", 2, "Unclosed configuration block"),
        ("a {\n b = [\n 1,\n", 2, "Unclosed bracket"),
        ("a {\n b = <<EOT\n x\n}\n", 2, "Unterminated template string"),
        ("a = 1\n/* x\n\n", 2, "Unterminated comment"),
        ("a {\n b = f(1\n}\nc = 1\n", 3, "Missing argument separator"),
        ("a = 1\n}\nb = 2\n", 2, "Argument or block definition required"),
    ] {
        assert_eq!(errors(text), [(line, summary.into())], "{text}");
    }
}

#[test]
fn a_file_of_another_language_gets_a_bounded_number_of_errors() {
    assert_eq!(errors(&"key: value\n".repeat(1000)).len(), 25);
}

#[test]
fn malformed_json_is_refused_at_its_line() {
    for rest in [
        "\"a\": 1,}",
        "a: 1}",
        "\"a\": [1,]}",
        "\"a\": 01}",
        "\"a\": \"\\x\"}",
        "// no\n}",
        "} x",
        "\"a\": \"b",
        "\"a\" 1}",
    ] {
        assert_eq!(errors(&format!("{{\n{rest}")), [(2, "Invalid JSON".into())], "{rest}");
    }
}

#[test]
fn json_keeps_numbers_exact_and_decodes_escapes() {
    let value =
        json_expression(r#"[9007199254740993, -1.5e2, "\ud83d\ude00\ud83d\/\b", null]"#).constant();
    assert_eq!(
        value,
        expression(r#"[9007199254740993, -150, "😀\ufffd/\u0008", null]"#).constant()
    );
}

#[test]
fn a_template_file_has_no_escapes_and_passes_a_lone_value_through() {
    let render = |text| {
        parse_template(&Sources::default().add("a.tftpl", text)).unwrap().constant().unwrap()
    };
    assert_eq!(
        render("\"\\n\" $${a}\n%{ for x in [1, 2] ~}\n${x}\n%{ endfor ~}\n"),
        "\"\\n\" ${a}\n1\n2\n".into()
    );
    assert_eq!(render("${[1]}"), Value::tuple([1.into()]));
    assert_eq!(render(""), "".into());
    assert_eq!(render("${1}\r${2}"), "1\r${2}".into(), "a lone CR ends interpolation");
}

#[test]
fn an_address_is_a_traversal_and_nothing_more() {
    let parse = |text| {
        let expression = crate::parse_expression(&Sources::default().add("test", text)).ok()?;
        expression.as_traversal().ok().map(|found| found.to_string())
    };
    assert_eq!(parse("module.a[\"x\"].b.c[0]").unwrap(), "module.a[\"x\"].b.c[0]");
    assert!(["a[b]", "a[*]", "a b", ""].into_iter().all(|text| parse(text).is_none()));
}

#[test]
fn files_are_read_as_people_save_them() {
    let sources = Sources::default();
    let file =
        decode_source(&sources, "a.tf", b"\xef\xbb\xbf# caf\xe9\r\na = 1 /* \xff\xfe */\r\nb = 2")
            .unwrap();
    let read =
        super::without_problems(|problems| parse_file(&file, problems).just_attributes(problems));
    assert_eq!(
        read.iter().map(|found| file.slice(found.span())).collect::<Vec<_>>(),
        ["a = 1", "b = 2"]
    );
}

#[test]
fn other_encodings_are_named() {
    let refusal = |bytes: &[u8]| decode_source(&Sources::default(), "a.tf", bytes).err().unwrap();
    assert_eq!(refusal(b"a = \"caf\xe9\"").span.unwrap().start, 8);
    for text in ["\u{feff}a = 1", "a = 1"] {
        let little: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
        assert_eq!(refusal(&little).detail, "a.tf is encoded as UTF-16 (little-endian).");
        assert_eq!(refusal(&big).detail, "a.tf is encoded as UTF-16 (big-endian).");
    }
    assert_eq!(refusal(&vec![0; MAX_FILE_BYTES + 1]).summary, "File too large");
}

const NESTINGS: [(&str, &str); 12] = [
    ("(", ")"),
    ("[", "]"),
    ("{a=", "}"),
    ("echo(", ")"),
    ("try(", ")"),
    ("-", ""),
    ("\"a${", "}\""),
    ("true ? 1 : ", ""),
    ("[for x in [1] : ", "]"),
    ("[1, 1][", "]"),
    ("", "[*]"),
    ("\"%{if true}${", "}%{endif}\""),
];

/// Runs on a test thread, whose stack is 2 MiB.
#[test]
fn the_deepest_nesting_fits_a_small_stack_and_deeper_is_refused() {
    for (open, close) in NESTINGS {
        let nested = |depth: usize| format!("{}1{}", open.repeat(depth), close.repeat(depth));
        let deepest = (1..=MAX_NESTING)
            .rev()
            .find_map(|depth| try_expression(&nested(depth)).ok().zip(Some(depth)));
        let (expr, depth) = deepest.unwrap();
        assert!(depth >= MAX_NESTING / 2 - 1, "{open}");
        assert!(
            expr.evaluate(&Variables::default()).is_ok() && expr.variables().is_empty(),
            "{open}"
        );
        assert_eq!(
            summaries(&try_expression(&nested(20_000)).unwrap_err()),
            ["Nesting too deep"],
            "{open}"
        );
    }
    for text in [
        format!("{}{}", "a {\n".repeat(20_000), "}\n".repeat(20_000)),
        format!("a = \"{}\"", "%{if true}".repeat(20_000)),
        "{\"a\":".repeat(20_000),
    ] {
        assert_eq!(
            errors(&text).into_iter().map(|(_, summary)| summary).collect::<Vec<_>>(),
            ["Nesting too deep"]
        );
    }
    assert!(
        body(&format!("{}{}", "a {\n".repeat(MAX_NESTING), "}\n".repeat(MAX_NESTING)))
            .expressions()
            .is_empty()
    );
}

#[test]
fn long_chains_are_not_nesting() {
    let variables = Variables::of([("any", Value::unknown(trueup_value::Type::Dynamic))]);
    assert_eq!(variables.evaluate(&format!("0{}", " + 1 * 1".repeat(20_000))), Ok(20_000.into()));
    assert_eq!(variables.evaluate(&format!("true{}", " && true".repeat(20_000))), Ok(true.into()));
    assert!(
        !variables
            .evaluate(&format!("var.any{}", ".a[0][1 + 1]".repeat(20_000)))
            .unwrap()
            .is_known()
    );
}

#[test]
fn a_file_with_a_syntax_error_is_not_formatted() {
    let problems = crate::format(&Sources::default(), "a.tf", b"a = [\n").unwrap_err();
    assert_eq!(summaries(&problems), ["Unclosed bracket"]);
}

#[test]
fn formatting_never_writes_a_broken_file() {
    for text in ["a = b.0 .1", "a = \"${(b)\n+ (c)}\""] {
        let problems = crate::format(&Sources::default(), "a.tf", text.as_bytes()).unwrap_err();
        assert_eq!(summaries(&problems), ["Cannot format file"]);
    }
}
