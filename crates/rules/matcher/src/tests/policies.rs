use serde_json::{Value as Json, json};
use trueup_value::Value;

use crate::policy::{self, Policy};

fn document(statements: Json) -> Value {
    Value::string(json!({"Version": "2012-10-17", "Statement": statements}).to_string())
}

fn shift(old: Json, new: Json) -> (bool, bool) {
    let [old, new] = [old, new].map(|it| Policy::parse(&document(it)).unwrap());
    let shift = old.shift_to(&new);
    (shift.gains, shift.loses)
}

#[test]
fn a_change_is_judged_by_what_it_allows_and_not_by_its_wording() {
    let allow = |action: Json, resource: Json| json!({"Effect": "Allow", "Action": action, "Resource": resource});
    let both = allow(json!(["s3:Get", "s3:Put"]), json!("b/*"));
    let apart =
        json!([allow(json!("s3:put"), json!(["b/*"])), allow(json!("s3:Get"), json!("b/*"))]);
    assert_eq!(shift(both.clone(), apart), (false, false));
    assert_eq!(shift(both.clone(), allow(json!("s3:*"), json!("b/*"))), (true, false));
    assert_eq!(
        shift(both.clone(), allow(json!(["s3:Get", "s3:Put"]), json!("b/x"))),
        (false, true)
    );
    assert_eq!(
        shift(both.clone(), allow(json!(["s3:Get", "s3:Put"]), json!("b/?"))),
        (false, true)
    );
    assert_eq!(shift(both.clone(), allow(json!("s3:Get"), json!("c/*"))), (true, true));

    let mut guarded = both.clone();
    guarded["Condition"] = json!({"Bool": {"aws:SecureTransport": true}});
    assert_eq!(shift(both, guarded), (false, true));
}

#[test]
fn a_union_repeats_no_sid() {
    let [old, new] = ["a", "b"]
        .map(|action| document(json!({"Sid": "Read", "Effect": "Allow", "Action": action})));
    let statements = json!([{"Sid": "Read", "Effect": "Allow", "Action": "b"}, {"Effect": "Allow", "Action": "a"}]);
    assert_eq!(
        policy::union(&old, &new, 1000),
        Ok(json!({"Version": "2012-10-17", "Statement": statements}))
    );
}

#[test]
fn a_union_does_not_turn_plain_text_into_a_policy_variable() {
    let statement = json!({"Effect": "Allow", "Action": "a", "Resource": "home/${aws:username}"});
    let old = Value::string(json!({"Version": "2008-10-17", "Statement": statement}).to_string());
    let new = document(json!({"Effect": "Allow", "Action": "b"}));
    assert!(policy::union(&old, &new, 1000).is_err());
    assert!(policy::union(&document(statement), &new, 1000).is_ok());
}

#[test]
fn malformed_documents_are_not_policies() {
    for text in ["", "[]", "{}", r#"{"Statement": [1]}"#, &"[".repeat(100_000)] {
        assert!(Policy::parse(&text.into()).is_none());
    }
}
