use serde_json::{Value, json};
use trueup_store::{LockInfo, LockOutcome};

use super::server::*;
use super::{says, state};

const OURS: &str = r#"{"ID": "ours"}"#;
const THEIRS: &str = r#"{"ID": "theirs"}"#;

fn info(id: &str) -> LockInfo {
    LockInfo { id: id.into(), ..LockInfo::default() }
}

fn file() -> Value {
    json!({"use_lockfile": true})
}

fn both() -> Value {
    json!({"use_lockfile": true, "dynamodb_table": "t"})
}

fn unmet() -> Answer {
    refusal(412, "PreconditionFailed")
}

fn gone() -> Answer {
    refusal(404, "NoSuchKey")
}

#[test]
fn a_refused_lock_file_is_read_to_learn_why() {
    let contended = refusal(409, "ConditionalRequestConflict");
    for (script, expected) in [
        (vec![Answer::HangUp, unmet(), object("1", OURS)], LockOutcome::Taken),
        (vec![unmet(), gone(), contended.clone(), gone(), ok("")], LockOutcome::Taken),
        (vec![contended, object("1", THEIRS)], LockOutcome::HeldBy(Some(info("theirs")))),
        (vec![unmet(), object("1", "junk")], LockOutcome::HeldBy(None)),
    ] {
        let (remote, server) = state(file(), script);
        assert_eq!(remote.lock(&info("ours")).unwrap(), expected);
        assert_eq!(server.requests()[0].header("if-none-match"), Some("*"));
    }
}

#[test]
fn a_lock_that_may_have_landed_is_given_back() {
    let script = vec![Answer::HangUp, Answer::HangUp, object("1", OURS), ok("")];
    let (remote, server) = state(file(), script);
    assert!(remote.lock(&info("ours")).unwrap_err().is_transient);
    assert_eq!(server.requests()[3].name, "DELETE /b/k.tflock");
}

#[test]
fn the_file_is_given_back_if_the_item_is_held() {
    let held = table_refusal("ConditionalCheckFailedException");
    let (remote, server) =
        state(both(), vec![ok(""), held, item("Info", THEIRS), object("7", OURS), ok("")]);
    assert_eq!(remote.lock(&info("ours")).unwrap(), LockOutcome::HeldBy(Some(info("theirs"))));
    assert_eq!(
        server.names(),
        "PUT /b/k.tflock, PutItem, GetItem, GET /b/k.tflock, DELETE /b/k.tflock"
    );
    assert!(server.requests()[2].body.contains(r#""ConsistentRead":true"#));
    assert_eq!(server.requests()[4].header("if-match"), Some("7"));
}

#[test]
fn a_lock_is_written_byte_for_byte_as_go_would() {
    let (remote, server) = state(file(), vec![ok("")]);
    remote.lock(&LockInfo { who: "a&<é>".into(), ..info("x") }).unwrap();
    let expected = r#"{"ID":"x","Operation":"","Info":"","Who":"a\u0026\u003cé\u003e","Version":"","Created":"","Path":"b/k"}"#;
    assert_eq!(server.requests()[0].body, expected);
}

#[test]
fn a_missing_table_or_feature_is_no_held_lock() {
    let (remote, _server) =
        state(json!({"dynamodb_table": "t"}), vec![table_refusal("ResourceNotFoundException")]);
    says(&remote.lock(&info("ours")).unwrap_err().diagnostic, "partition key LockID");
    let (remote, _server) = state(file(), vec![refusal(501, "NotImplemented")]);
    says(&remote.lock(&info("ours")).unwrap_err().diagnostic, "`use_lockfile` needs");
    assert_eq!(state(json!({}), vec![]).0.lock(&info("ours")).unwrap(), LockOutcome::Unsupported);
}

#[test]
fn losing_either_half_loses_the_lock() {
    for (script, holds_lock) in [
        (vec![object("1", OURS), item("Info", OURS)], true),
        (vec![object("1", OURS), item("Info", THEIRS)], false),
        (vec![gone()], false),
    ] {
        assert_eq!(state(both(), script).0.holds_lock("ours").unwrap(), holds_lock);
    }
}

#[test]
fn unlocking_removes_only_the_lock_with_that_id() {
    let ours = || object("1", OURS);
    for (settings, script) in [
        (both(), vec![ok("{}"), ours(), ok("")]),
        (both(), vec![item("Info", OURS), ok("{}"), object("2", THEIRS)]),
        (file(), vec![ours(), Answer::HangUp, unmet(), object("2", THEIRS)]),
        (file(), vec![ours(), Answer::HangUp, gone()]),
        (file(), vec![ours(), refusal(501, "NotImplemented"), ours(), ok("")]),
        (file(), vec![ours(), refusal(400, "InvalidArgument"), ours(), ok("")]),
        (file(), vec![ours(), refusal(400, "InvalidArgument"), object("2", THEIRS)]),
    ] {
        let (remote, server) = state(settings, script);
        remote.unlock("ours").unwrap();
        server.requests();
    }
    for (found, words) in [
        (object("1", THEIRS), "has the ID \"theirs\""),
        (object("1", "junk"), "Delete s3://b/k.tflock by hand"),
        (gone(), "is not locked"),
    ] {
        says(&state(file(), vec![found]).0.unlock("ours").unwrap_err().diagnostic, words);
    }
}
