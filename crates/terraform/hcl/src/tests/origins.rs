use trueup_value::{Marks, Origin, Path, Shape, Type, Unknown, Value};

use super::{Variables, expression};

fn from(origin: u32, value: Value) -> Value {
    value.with_marks(&Marks::from_origin(Origin(origin)))
}

/// Origins 1 to 3 are known, and 7 to 9 are not.
fn scope() -> Variables {
    let shape = Shape::Attribute(Origin(9), Path::attribute("out"));
    Variables::of([
        ("one", from(1, "a".into())),
        ("two", from(2, "b".into())),
        ("pair", Value::object([("a", from(1, "x".into())), ("b", from(2, "y".into()))])),
        ("yes", from(3, true.into())),
        ("text", from(7, Value::unknown(Type::String))),
        ("list", from(8, Value::unknown(Type::list(Type::map(Type::String))))),
        ("any", from(9, Unknown { shape, ..Unknown::new(Type::Dynamic) }.into())),
    ])
}

fn assert_origins(cases: &[(&str, &[u32])]) {
    for (text, expected) in cases {
        let origins = scope().evaluate(text).unwrap().deep_marks().origins.to_set();
        assert_eq!(origins.iter().map(|origin| origin.0).collect::<Vec<_>>(), *expected, "{text}");
    }
}

#[test]
fn an_element_keeps_only_its_own_origins() {
    assert_origins(&[
        ("var.pair.a", &[1]),
        ("{a = 1, b = var.one}[var.two]", &[1, 2]),
        ("[var.one, var.two][1]", &[2]),
        ("[for x in var.pair : x][0]", &[1]),
        ("{for k, x in var.pair : k => x}.b", &[2]),
        ("[var.pair][*].b", &[2]),
        ("try(var.pair.c, var.pair, var.text).a", &[1]),
        ("(var.yes ? var.pair : null).a", &[1, 3]),
    ]);
}

#[test]
fn a_computed_value_has_the_origins_of_its_inputs() {
    assert_origins(&[
        ("\"${var.one}-${var.two}\"", &[1, 2]),
        ("var.pair == {}", &[1, 2]),
        ("!var.yes", &[3]),
        ("var.yes || var.any", &[3, 9]),
        ("[for x in [1] : x if var.yes]", &[3]),
        ("{(var.one) = 1}", &[1]),
        ("can(var.one.b)", &[1]),
    ]);
}

#[test]
fn an_unknown_has_the_origins_of_all_that_could_flow_into_it() {
    assert_origins(&[
        ("var.any ? [var.one] : [var.two]", &[1, 2, 9]),
        ("var.any ? var.pair.c : 1", &[9]),
        ("var.pair[var.text]", &[1, 2, 7]),
        ("var.list[0][var.one]", &[1, 8]),
        ("var.list[*][var.one]", &[1, 8]),
        ("var.any[*][var.one]", &[1, 9]),
        ("[for x in var.list : [x, var.pair.a] if var.yes]", &[1, 3, 8]),
        ("[for x in var.any : var.two]", &[2, 9]),
        ("[for x in [var.one] : [x, var.two] if var.any]", &[1, 2, 9]),
        ("[for y in [var.one] : [for x in var.any : y]]", &[1, 9]),
        ("{for x in [var.text] : x => var.two}", &[2, 7]),
        ("\"%{for x in var.list}${var.one}%{endfor}\"", &[1, 8]),
        ("{(var.text) = [var.one], b = var.two}", &[1, 2, 7]),
        ("try([var.one, var.text], var.pair.b)", &[1, 2, 7]),
        ("can([var.text])", &[7]),
        ("echo(var.one, var.list...)", &[1, 8]),
        ("-var.any", &[9]),
        ("var.any && var.text == var.one", &[1, 7, 9]),
    ]);
}

#[test]
fn an_unknown_template_remembers_its_parts() {
    let value = scope().evaluate("\"arn:${var.one}:${var.text}/${1}\"").unwrap();
    let unknown = value.as_unknown().unwrap();
    let Shape::Template(parts) = &unknown.shape else { panic!("{unknown:?}") };
    assert_eq!(format!("{parts:?}"), r#"["arn:", "a", ":", (unknown string), "/", "1"]"#);
    assert_eq!(unknown.refinements.prefix.as_deref(), Some("arn:a:"));
    assert_eq!(value.awaited_origins().to_set(), [Origin(7)].into());
}

#[test]
fn an_unknown_attribute_is_recognised_through_steps_and_try() {
    let value = scope().evaluate("try(var.any.a[0][\"k\"], null)").unwrap();
    let Shape::Attribute(origin, path) = &value.as_unknown().unwrap().shape else {
        panic!("{value:?}")
    };
    assert_eq!((origin.0, path.to_string().as_str()), (9, "out.a[0][\"k\"]"));
}

#[test]
fn try_forgets_the_shape_of_what_may_yet_give_way_to_a_fallback() {
    let is_opaque = |text: &str| {
        let value = scope().evaluate(text).unwrap();
        matches!(value.as_unknown().unwrap().shape, Shape::Opaque)
    };
    assert!(is_opaque(r#"try(var.any.name, "a")"#));
    assert!(is_opaque(r#"try("team-${var.any.name}", "a")"#));
    assert!(!is_opaque(r#"try(var.any, "a")"#));
    assert!(!is_opaque(r#"try("team-${var.any}", "a")"#));
}

#[test]
fn defaults_keep_origins_and_rule_out_null() {
    let constraint =
        expression("object({a = optional(string, \"x\"), b = optional(string, \"y\")})");
    let given = Value::object([
        ("a", from(1, Value::null(Type::String))),
        ("b", from(2, Value::unknown(Type::String))),
    ]);
    let filled = constraint.type_constraint().unwrap().apply_defaults(given);
    assert_eq!(filled.get("a"), Some("x".into()));
    assert!(filled.get("b").unwrap().as_unknown().unwrap().refinements.not_null);
    assert_eq!(filled.deep_marks().origins.to_set(), [Origin(1), Origin(2)].into());
}
