use trueup_value::{Marks, Type, Value, json};

use crate::generate::Generator;

/// A type in its JSON form, with single quotes.
fn ty(text: &str) -> Type {
    Type::from_json(&text.replace('\'', "\"")).unwrap()
}

fn converted(value: &str, to: &str) -> Result<String, String> {
    let value = json::implied(&value.replace('\'', "\"")).unwrap();
    value.convert(&ty(to)).map(|value| format!("{value:?}")).map_err(|error| error.to_string())
}

#[test]
fn values_convert_as_the_language_says() {
    let optional = "['object', {'a': 'string', 'b': 'number'}, ['b']]";
    for (value, to, expected) in [
        ("1.50", "'string'", r#""1.5""#),
        ("'1e2'", "'number'", "100"),
        ("[2, '1', 2]", "['set', 'number']", "set[1, 2]"),
        ("[1, 'a', null]", "['list', 'dynamic']", r#"list["1", "a", null]"#),
        ("{'a': [], 'b': [1]}", "['map', 'dynamic']", r#"map{"a": list[], "b": list[1]}"#),
        ("{'a': true, 'extra': 1}", optional, r#"{"a": "true", "b": null}"#),
    ] {
        assert_eq!(converted(value, to).as_deref(), Ok(expected), "{value}");
    }
}

#[test]
fn an_error_names_the_place_and_not_the_value() {
    let ports = "['list', ['object', {'port': 'number'}]]";
    for (value, to, expected) in [
        ("[{'port': 'x'}]", ports, "element 0: attribute \"port\": a number is required"),
        ("[{}]", ports, "element 0: attribute \"port\" is required"),
        ("[1, true]", "['list', 'dynamic']", "all elements must have the same type"),
        ("[1]", "['tuple', []]", "a tuple of length 0 is required"),
        ("1", "'bool'", "bool required, but have number"),
    ] {
        assert_eq!(converted(value, to), Err(expected.into()));
    }
    let secret = Value::object([("key", "x".into())]).with_marks(&Marks::sensitive());
    let error = secret.convert(&Type::map(Type::Number)).unwrap_err();
    assert_eq!(error.to_string(), "a number is required");
}

#[test]
fn types_unify_to_the_most_general() {
    for (a, b, expected) in [
        ("'number'", "'string'", Some("'string'")),
        ("'number'", "'bool'", None),
        ("'dynamic'", "'bool'", Some("'bool'")),
        ("['set', 'string']", "['list', 'number']", Some("['list', 'number']")),
        ("['tuple', []]", "['tuple', ['bool']]", Some("['list', 'bool']")),
        ("['tuple', ['string']]", "['list', 'bool']", Some("['list', 'string']")),
        ("['object', {'a': 'bool'}]", "['object', {'b': 'string'}]", Some("['map', 'string']")),
        ("['object', {}]", "['tuple', []]", None),
    ] {
        assert_eq!(Type::unify(&[ty(a), ty(b)]), expected.map(ty), "{a} {b}");
        assert_eq!(Type::unify(&[ty(b), ty(a)]), expected.map(ty), "{b} {a}");
    }
}

#[test]
fn a_conversion_gives_the_type_that_was_asked_for() {
    let mut unified = 0;
    for mut generator in (0..5000).map(Generator::for_plan) {
        let types = [generator.ty(2), generator.ty(2)];
        let Some(common) = Type::unify(&types) else { continue };
        unified += 1;
        for from in &types {
            assert!(from.converts_to(&common), "{from:?} to {common:?}");
            let result = generator.value(from).convert(&common);
            assert!(result.iter().all(|value| value.ty() == common), "{from:?} to {common:?}");
        }
    }
    assert!(unified > 300);
}
