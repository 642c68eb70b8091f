//! Tests the origins of results, and the shapes and refinements of unknown results.

use trueup_functions::Phase;
use trueup_value::{Encoding, Marks, Origin, Path, Shape, Type, Unknown, Value};

use crate::scope::Console;

/// `var.one` to `var.three` are known and have those origins. `var.arn` is an unknown of 9.
fn evaluate(text: &str) -> Value {
    let mut console = Console::new(Phase::Plan);
    let shape = Shape::Attribute(Origin(9), Path::attribute("arn"));
    let arn = Value::from(Unknown { shape, ..Unknown::new(Type::String) });
    let values = [("one", 1, "a".into()), ("two", 2, "b".into()), ("three", 3, 1.into())];
    for (name, origin, value) in values.into_iter().chain([("arn", 9, arn)]) {
        let marks = Marks::from_origin(Origin(origin));
        console.variables.insert(name.into(), value.with_marks(&marks));
    }
    console.evaluate(text).unwrap()
}

fn assert_origins(cases: &[(&str, &[u32])]) {
    for (text, expected) in cases {
        let origins = evaluate(text).deep_marks().origins.to_set();
        assert_eq!(origins.iter().map(|origin| origin.0).collect::<Vec<_>>(), *expected, "{text}");
    }
}

fn shape(text: &str) -> Shape {
    evaluate(text).as_unknown().unwrap().shape.clone()
}

#[test]
fn a_moved_element_keeps_only_its_own_origins() {
    assert_origins(&[
        ("merge({a = var.one}, {b = var.two}).a", &[1]),
        ("merge({a = var.one}, {b = var.arn}).a", &[1]),
        ("lookup({x = var.one, y = var.two}, \"x\", var.three)", &[1]),
        ("lookup({x = var.one}, \"y\", var.two)", &[2]),
        ("one([{a = var.one, b = var.two}]).b", &[2]),
        ("concat([var.one], [var.two])[1]", &[2]),
        ("concat(tolist([var.one]), tolist([var.three]))[1]", &[3]),
        ("flatten([[var.one], [[var.arn]]])[0]", &[1]),
        ("element([var.one, var.two], 3)", &[2]),
        ("slice([var.one, var.two], 1, 2)", &[2]),
        ("reverse([var.one, var.two])[0]", &[2]),
        ("values({a = var.one, b = var.two})[0]", &[1]),
        ("zipmap([\"a\", \"b\"], [var.one, var.two]).b", &[2]),
        ("chunklist([var.one, var.two], 1)[0]", &[1]),
        ("coalescelist([], [var.one, var.two])[0]", &[1]),
        ("tomap({a = var.one, b = var.three}).b", &[3]),
        ("setproduct([var.one, var.two], [var.three])[1][0]", &[2]),
        ("nonsensitive(sensitive([var.one, var.two]))[0]", &[1]),
        ("keys({a = var.one})", &[]),
    ]);
}

#[test]
fn a_computed_result_has_the_origins_of_every_argument() {
    assert_origins(&[
        ("replace(var.one, var.two, var.three)", &[1, 2, 3]),
        ("jsondecode(jsonencode([var.one, var.two]))[0]", &[1, 2]),
        ("sort([var.one, var.two])[0]", &[1, 2]),
        ("toset([var.one, var.two])", &[1, 2]),
        ("element([var.one, var.two], var.three)", &[2, 3]),
        ("lookup({a = var.two}, var.one)", &[1, 2]),
        ("zipmap([var.one], [var.two]).a", &[1, 2]),
        ("templatestring(\"$${x}\", {x = var.one})", &[1]),
        ("issensitive(var.one)", &[1]),
    ]);
}

#[test]
fn an_unknown_result_has_the_origins_of_all_that_could_flow_into_it() {
    assert_origins(&[
        ("upper(var.arn)", &[9]),
        ("lookup({a = var.one}, var.arn, var.two)", &[1, 2, 9]),
        ("concat([var.one], split(\",\", var.arn))", &[1, 9]),
        ("merge({a = var.one}, jsondecode(var.arn))", &[1, 9]),
        ("compact([var.one, var.arn])", &[1, 9]),
        ("bcrypt(var.one)", &[1]),
    ]);
}

#[test]
fn an_unknown_attribute_is_recognised_after_it_is_moved() {
    for text in [
        "one([var.arn])",
        "tostring(var.arn)",
        "merge({a = var.arn}, {}).a",
        "lookup({a = var.arn}, \"a\", null)",
        "element(concat([var.arn], [\"\"]), 0)",
        "coalesce(null, \"\", var.arn)",
        "one(toset([var.arn]))",
    ] {
        assert!(matches!(shape(text), Shape::Attribute(Origin(9), _)), "{text}");
    }
    for text in ["upper(var.arn)", "coalesce(var.arn, \"other\")"] {
        assert!(matches!(shape(text), Shape::Opaque), "{text}");
    }
}

#[test]
fn unknown_text_remembers_its_parts() {
    for text in [
        "format(\"%s:%s\", var.one, var.arn)",
        "formatlist(\"%s:%s\", var.one, [var.arn])[0]",
        "join(\":\", [var.one, var.arn])",
        "templatestring(\"$${a}:$${b}\", {a = var.one, b = var.arn})",
    ] {
        let Shape::Template(parts) = shape(text) else { panic!("{text}") };
        assert_eq!(format!("{parts:?}"), r#"["a", ":", (unknown string)]"#, "{text}");
        assert_eq!(evaluate(text).awaited_origins().to_set(), [Origin(9)].into(), "{text}");
    }
    assert!(matches!(shape("format(\"%5s\", var.arn)"), Shape::Opaque));
}

#[test]
fn an_unknown_encoding_remembers_its_structure() {
    for (name, expected) in [("jsonencode", Encoding::Json), ("yamlencode", Encoding::Yaml)] {
        let text = format!("{name}({{Action = var.one, Resource = [var.arn]}})");
        let Shape::Encoded(encoding, structure) = shape(&text) else { panic!("{text}") };
        assert_eq!((encoding, structure.get("Action")), (expected, Some("a".into())));
        assert_eq!(evaluate(&text).awaited_origins().to_set(), [Origin(9)].into());
    }
}

#[test]
fn a_secret_stays_marked_inside_a_shape() {
    for text in [
        "jsonencode([var.secret_list, var.arn])",
        "format(\"%s%s\", var.secret_list[0], var.arn)",
        "join(var.arn, [var.secret_list[0], var.arn])",
        "join(\"\", [var.secret_list[0], var.arn])",
        "templatefile(\"files/loop.tftpl\", {items = [var.secret_list[0], var.arn]})",
        "coalesce(\"${var.secret_list[0]}${var.arn}\")",
        "templatestring(\"$${a}$${b}\", {a = var.secret_list[0], b = var.arn})",
    ] {
        assert!(!format!("{:?}", shape(text)).contains("hunter2"), "{text}");
    }
}

#[test]
fn what_changes_between_calls_is_unknown_while_planning() {
    for text in ["timestamp()", "uuid()", "bcrypt(\"a\")", "plantimestamp()"] {
        assert_eq!(evaluate(text), Value::unknown(Type::String), "{text}");
    }
    let mut console = Console::new(Phase::Plan);
    console.context.plan_timestamp = Some("2030-01-31T23:59:00Z".into());
    assert_eq!(console.evaluate("plantimestamp()"), Ok("2030-01-31T23:59:00Z".into()));
}
