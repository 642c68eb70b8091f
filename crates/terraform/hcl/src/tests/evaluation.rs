//! Tests what the comparison with OpenTofu cannot: messages, laziness and calls to the scope.

use trueup_value::{Marks, Value};

use super::{Variables, expression, json_expression, summaries};

#[test]
fn independent_errors_come_together_and_repeats_come_once() {
    let problems =
        Variables::default().evaluate("[var.a, 1 + true, [for x in [1, 2] : x.y]]").unwrap_err();
    assert_eq!(summaries(&problems), ["Undeclared", "Invalid operand", "Unsupported attribute"]);
    assert!(problems.iter().all(|problem| problem.span.is_some()));
}

#[test]
fn a_misspelt_key_gets_a_suggestion() {
    for text in ["{name = 1}.nmae", "{name = 1}[\"nmae\"]"] {
        let problems = expression(text).constant().unwrap_err();
        assert_eq!(problems[0].hint.as_deref(), Some("Did you mean \"name\"?"));
    }
}

#[test]
fn the_message_of_a_caught_failure_is_never_built() {
    let text = "[try(unspeakable(), 1), can(unspeakable()), true ? 1 : unspeakable(), true || unspeakable()]";
    assert_eq!(Variables::default().evaluate(text), expression("[1, false, 1, true]").constant());
}

#[test]
fn a_fatal_failure_is_never_caught() {
    for text in ["try(abort(), 1)", "can(abort())", "true ? 1 : abort()"] {
        assert_eq!(summaries(&Variables::default().evaluate(text).unwrap_err()), ["Aborted"]);
    }
    assert_eq!(Variables::default().evaluate("try(1, abort())"), Ok(1.into()));
}

#[test]
fn a_call_gets_spread_arguments_and_can_blame_one() {
    let scope = Variables::default();
    assert_eq!(
        scope.evaluate("provider::test::echo(1, [2, 3]...)"),
        expression("[1, 2, 3]").constant()
    );
    let span = scope.evaluate("refuse(12, 3)").unwrap_err()[0].span.unwrap();
    assert_eq!((span.start, span.end), (7, 9));
}

#[test]
fn no_message_holds_a_secret() {
    let secret = |text| expression(text).constant().unwrap().with_marks(&Marks::sensitive());
    let scope = Variables::of([
        ("text", secret(r#""hunter2""#)),
        ("list", secret(r#"["hunter2", "hunter2"]"#)),
        ("map", secret("{hunter2 = 1, other = []}")),
        ("maps", secret("[{hunter2 = 1}]")),
    ]);
    for text in [
        "{a = 1}[var.text]",
        "var.text + 1",
        "var.map.hunter3",
        "var.map[\"hunter3\"]",
        "var.maps[*].hunter3",
        "true ? var.map : {}",
        "true ? [var.map] : [{}]",
        "{for x in var.list : x => 1}",
        "{for x in [1, 2] : var.text => 1}",
        "[for x in var.list : {a = 1}[x]]",
        "[for x in var.list : refuse(x)]",
        "try([for x in var.maps : x.hunter3])",
    ] {
        let message = format!("{:?}", scope.evaluate(text).unwrap_err());
        assert!(!message.contains("hunter2"), "{text}: {message}");
    }
}

#[test]
fn a_json_string_is_a_template_only_in_a_scope() {
    let expr = json_expression(r#"{"${var.a}": ["${var.a}", "x${var.a}"], "//": 1}"#);
    let scope = Variables::of([("a", Value::from(1))]);
    assert_eq!(expr.evaluate(&scope), expression(r#"{1 = [1, "x1"], "//" = 1}"#).constant());
    assert_eq!(json_expression(r#""${var.a}""#).constant(), Ok("${var.a}".into()));
    assert_eq!(
        summaries(&json_expression(r#""${""#).evaluate(&scope).unwrap_err()),
        ["Invalid expression"]
    );
    let repeated = json_expression(r#"{"a": 1, "a": 2}"#).constant().unwrap_err();
    assert_eq!(summaries(&repeated), ["Duplicate object attribute"]);
}

#[test]
fn a_constant_has_no_variables_or_functions() {
    let problems = expression("[a, try(1)]").constant().unwrap_err();
    assert_eq!(summaries(&problems), ["Variables not allowed", "Function calls not allowed"]);
}
