use trueup_value::Type;

use super::{expression, json_expression, summaries};
use crate::{DynamicStep, Expr};

fn variables(expr: &Expr) -> Vec<String> {
    expr.variables().iter().map(ToString::to_string).collect()
}

#[test]
fn variables_leave_out_what_a_for_binds() {
    let expr = expression(
        r#"{ a = [for k, v in v.list : k.x + w[0] if v], (b) = c.d[e].f[*].g[h], i = "%{for j in k}${j}%{endfor}" }"#,
    );
    assert_eq!(variables(&expr), ["v.list", "w[0]", "b", "c.d", "e", "h", "k"]);
    assert_eq!(
        variables(&json_expression(
            r#"{"${a.b}": ["x${c["d"]}", "e"]}"#.replace("\"d\"", "\\\"d\\\"").as_str()
        )),
        ["a.b", "c[\"d\"]"]
    );
}

#[test]
fn a_reference_in_a_json_string_has_its_own_span() {
    let span = json_expression(r#""x${a.b}""#).variables()[0].span();
    assert_eq!(&r#"{"a": "x${a.b}"}"#[span.start as usize..span.end as usize], "a.b");
}

#[test]
fn functions_are_listed_by_their_whole_name() {
    let expr = expression("f(provider::aws::arn_parse(1))[g()]");
    let names: Vec<_> = expr.functions().iter().map(|name| name.as_str()).collect();
    assert_eq!(names, ["f", "provider::aws::arn_parse", "g"]);
}

#[test]
fn json_strings_read_as_static_syntax() {
    assert_eq!(json_expression(r#""a.b[0]""#).as_traversal().unwrap().to_string(), "a.b[0]");
    assert_eq!(json_expression(r#""all""#).as_keyword().as_deref(), Some("all"));
    assert_eq!(json_expression(r#""f(a, b)""#).as_call().unwrap().arguments.len(), 2);
    assert!(expression(r#""a.b""#).as_traversal().is_err());
    assert_eq!(
        expression(r#""a.b""#).unquoted().unwrap().as_traversal().unwrap().to_string(),
        "a.b"
    );
    for map in
        [expression("{ aws.east = aws.west }"), json_expression(r#"{"aws.east": "aws.west"}"#)]
    {
        let (key, value) = &map.as_map().unwrap()[0];
        assert_eq!(
            [key, value].map(|side| side.as_traversal().unwrap().to_string()),
            ["aws.east", "aws.west"]
        );
    }
}

#[test]
fn an_address_may_have_computed_indexes() {
    let (root, steps) = expression("module.m[each.key].a[0]").as_dynamic_traversal().unwrap();
    let computed: Vec<_> = steps.iter().map(|step| matches!(step, DynamicStep::Index(_))).collect();
    assert_eq!((root.as_str(), computed), ("module", vec![false, true, false, false]));
    assert!(expression("a[*].b").as_dynamic_traversal().is_none());
}

#[test]
fn types_read_in_both_syntaxes() {
    let ty = Type::map(Type::tuple([Type::Bool, Type::Dynamic]));
    assert_eq!(expression("map(tuple([bool, any]))").type_constraint().unwrap().ty, ty);
    assert_eq!(json_expression(r#""map(tuple([bool, any]))""#).type_constraint().unwrap().ty, ty);
    assert_eq!(expression("list").type_constraint().unwrap().ty, Type::list(Type::Dynamic));
}

#[test]
fn wrong_types_are_refused_together() {
    let refusal = |text| expression(text).type_constraint().unwrap_err();
    for text in [
        "\"string\"",
        "set",
        "list(list)",
        "string(1)",
        "optional(string)",
        "object([])",
        "list(a, b)",
        "object({\"a\" = bool})",
        "object({a = bool, a = bool})",
    ] {
        assert_eq!(summaries(&refusal(text)), ["Invalid type specification"], "{text}");
    }
    let problems = refusal("object({a = strng, b = optional(number, \"x\")})");
    assert_eq!(problems[0].hint.as_deref(), Some("Did you mean \"string\"?"));
    assert_eq!(problems[1].summary, "Invalid default value for optional attribute");
}
