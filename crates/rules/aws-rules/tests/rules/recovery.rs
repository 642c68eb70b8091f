use trueup_model::{InstanceAddress, Resource, Rules};
use trueup_value::{Marks, Type, Value};

use super::without_checks;

fn resource(type_name: &str) -> Resource {
    format!("{type_name}.a").parse::<InstanceAddress>().unwrap().resource
}

#[test]
fn a_recovery_hint_is_an_import_id_or_else_a_name_but_never_a_secret() {
    let (rules, secret) = (without_checks(), Value::from("n").with_marks(&Marks::sensitive()));
    for (type_name, name, id, label) in [
        ("aws_iam_role_policy", "n".into(), Some("r:n"), None),
        ("aws_sqs_queue", "n".into(), None, Some("name = \"n\"")),
        ("aws_iam_role", Value::unknown(Type::String), None, Some("name_prefix = \"p\"")),
        ("aws_iam_role", secret, None, Some("name_prefix = \"p\"")),
    ] {
        let planned = [("role", "r".into()), ("name", name), ("name_prefix", "p".into())];
        let recovery_hint =
            rules.recovery_hint(&resource(type_name), &Value::object(planned)).unwrap();
        assert_eq!((recovery_hint.id.as_deref(), recovery_hint.label.as_deref()), (id, label));
    }
}

#[test]
fn only_a_long_random_value_is_proof() {
    let rules = without_checks();
    for (type_name, text, is_proof) in [
        ("random_string", "abcd1234", true),
        ("random_string", "abcd123", false),
        ("random_password", "abcd1234", false),
        ("random_pet", "brave-otter", false),
    ] {
        let created = Value::object([("id", text.into()), ("result", text.into())]);
        assert_eq!(rules.generated(&resource(type_name), &created) == [text], is_proof, "{text}");
    }
}
