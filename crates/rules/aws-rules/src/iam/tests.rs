use serde_json::{Value as Json, json};
use trueup_matcher::policy::{Policy, PolicyDialect};

use super::Iam;

fn parsed(document: Json) -> Policy {
    Iam.parse(&document.to_string().as_str().into()).unwrap()
}

fn policy(statements: Json) -> Policy {
    parsed(json!({"Version": "2012-10-17", "Statement": statements}))
}

/// Whether the change gains something, and whether it loses something.
fn change(old: Json, new: Json) -> (bool, bool) {
    let diff = Iam.compare(&policy(old), &policy(new));
    (diff.gains(), diff.loses())
}

#[test]
fn a_change_is_judged_by_what_it_allows_and_not_by_its_wording() {
    let allow = |action: Json, resource: Json| json!({"Effect": "Allow", "Action": action, "Resource": resource});
    let both = allow(json!(["s3:Get", "s3:Put"]), json!("b/*"));
    let apart =
        json!([allow(json!("s3:put"), json!(["b/*"])), allow(json!("s3:Get"), json!("b/*"))]);
    assert_eq!(change(both.clone(), apart), (false, false));
    assert_eq!(change(both.clone(), allow(json!("s3:*"), json!("b/*"))), (true, false));
    for narrower in ["b/x", "b/?"] {
        let new = allow(json!(["s3:Get", "s3:Put"]), json!(narrower));
        assert_eq!(change(both.clone(), new), (false, true));
    }
    assert_eq!(change(both.clone(), allow(json!("s3:Get"), json!("c/*"))), (true, true));

    let mut guarded = both.clone();
    guarded["Condition"] = json!({"Bool": {"aws:SecureTransport": true}});
    assert_eq!(change(both, guarded), (false, true));
}

#[test]
fn a_union_repeats_no_sid() {
    let [old, new] = ["a", "b"]
        .map(|action| policy(json!({"Sid": "Read", "Effect": "Allow", "Action": action})));
    let statements = json!([{"Sid": "Read", "Effect": "Allow", "Action": "b"}, {"Effect": "Allow", "Action": "a"}]);
    let union = Iam.to_json(Iam.union(old, new).unwrap());
    assert_eq!(union, json!({"Version": "2012-10-17", "Statement": statements}));
}

#[test]
fn a_union_does_not_turn_plain_text_into_a_policy_variable() {
    let statement = json!({"Effect": "Allow", "Action": "a", "Resource": "home/${aws:username}"});
    let old = parsed(json!({"Version": "2008-10-17", "Statement": statement}));
    let new = policy(json!({"Effect": "Allow", "Action": "b"}));
    assert!(Iam.union(old, new.clone()).is_err());
    assert!(Iam.union(policy(statement), new).is_ok());
}

#[test]
fn malformed_documents_are_not_policies() {
    for text in ["", "[]", "{}", r#"{"Statement": [1]}"#, &"[".repeat(100_000)] {
        assert!(Iam.parse(&text.into()).is_none());
    }
}
