use serde_json::json;
use trueup_store::StoredState;

use super::server::*;
use super::{configure, says, state};

const MD5_OF_NEW: &str = "22af645d1859cb5ca6da0c484f1f37ea";
const LAST_PAGE: &str = "<IsTruncated>false</IsTruncated>";

fn old() -> StoredState {
    StoredState { bytes: "old".into(), tag: Some("1".into()) }
}

fn bare(status: u16) -> Answer {
    Answer::Whole(status, String::new(), String::new())
}

#[test]
fn only_a_missing_object_is_an_empty_state() {
    for script in [vec![refusal(404, "NoSuchKey")], vec![bare(404), page(&["k2"], LAST_PAGE)]] {
        assert_eq!(state(json!({}), script).0.get().unwrap(), None);
    }
    let moved = Answer::Whole(301, "x-amz-bucket-region: eu-west-1\r\n".into(), String::new());
    for (script, words, is_transient) in [
        (vec![refusal(404, "NoSuchBucket"); 2], "bucket must already exist", false),
        (vec![bare(404), ok("<html></html>")], "bucket must already exist", false),
        (vec![refusal(403, "AccessDenied")], "Allow s3:GetObject on s3://b/k", false),
        (vec![bare(403)], "s3:ListBucket", false),
        (vec![refusal(400, "ExpiredToken")], "Renew them", false),
        (vec![moved], "is in eu-west-1", false),
        (vec![refusal(503, "SlowDown"); 2], "SlowDown", true),
        (vec![Answer::HangUp; 2], "Check the network", true),
        (vec![Answer::Cut("{".into()); 3], "Check the network", true),
    ] {
        let (state, server) = state(json!({}), script);
        let fault = state.get().unwrap_err();
        says(&fault.diagnostic, words);
        assert_eq!(fault.is_transient, is_transient, "{words}");
        server.requests();
    }
}

#[test]
fn dots_in_a_key_reach_the_store_unchanged() {
    let (remote, server) = state(json!({"key": "./a/../k"}), vec![ok("")]);
    remote.get().unwrap();
    assert_eq!(server.names(), "GET /b/./a/../k");
}

#[test]
fn a_read_outlasts_throttling_and_a_broken_transfer() {
    let script = vec![refusal(503, "SlowDown"), Answer::Cut("ol".into()), object("1", "old")];
    assert_eq!(state(json!({}), script).0.get().unwrap(), Some(old()));
}

#[test]
fn a_write_is_conditional_and_carries_the_settings() {
    let settings = json!({
        "acl": "private", "encrypt": true, "kms_key_id": "alias/a", "state_tags": {"a b": "c&d", "e": ""},
    });
    let (remote, server) = state(settings, vec![object("1", ""), object("2", "")]);
    assert_eq!(remote.put(b"old", None).unwrap(), old().tag);
    assert_eq!(remote.put(b"new", Some(&old())).unwrap().as_deref(), Some("2"));
    let requests = server.requests();
    assert_eq!(requests[0].header("if-none-match"), Some("*"));
    assert_eq!(requests[1].body, "new");
    for (name, value) in [
        ("if-match", "1"),
        ("x-amz-acl", "private"),
        ("x-amz-tagging", "a%20b=c%26d&e="),
        ("x-amz-server-side-encryption", "aws:kms"),
        ("x-amz-server-side-encryption-aws-kms-key-id", "alias/a"),
        ("x-amz-checksum-sha256", "EVB6Di9eadXfpApiob17buV+a82FxnybhDGzb/8hxDc="),
    ] {
        assert_eq!(requests[1].header(name), Some(value));
    }
}

#[test]
fn a_customer_key_goes_with_reads_and_writes_and_checksums_can_be_left_out() {
    let key = format!("{}=", "A".repeat(43));
    let settings = json!({"encrypt": true, "sse_customer_key": key, "skip_s3_checksum": true});
    let (remote, server) = state(settings, vec![ok(""), ok("")]);
    remote.put(b"new", None).unwrap();
    remote.get().unwrap();
    for request in server.requests() {
        let header = |end| request.header(&format!("x-amz-server-side-encryption-customer-{end}"));
        assert_eq!(header("key"), Some(&*key));
        assert_eq!(header("key-md5"), Some("cLyPS3KoaSFGi/joRB3OUQ=="));
        assert!(!request.head.contains("checksum"), "{}", request.head);
    }
}

#[test]
fn a_write_whose_answer_was_lost_is_recognised() {
    let script = vec![Answer::HangUp, refusal(412, "PreconditionFailed"), object("2", "new")];
    let (remote, server) = state(json!({}), script);
    assert_eq!(remote.put(b"new", Some(&old())).unwrap().as_deref(), Some("2"));
    assert_eq!(server.names(), "PUT /b/k, PUT /b/k, GET /b/k");
}

#[test]
fn a_state_that_changed_or_vanished_is_not_written_over() {
    for script in [
        vec![refusal(412, "PreconditionFailed"), object("2", "theirs")],
        vec![refusal(501, "NotImplemented"), object("2", "theirs")],
        vec![refusal(400, "InvalidArgument"), object("2", "theirs")],
        vec![refusal(404, "NoSuchKey"); 2],
        vec![refusal(409, "ConditionalRequestConflict")],
    ] {
        let (remote, server) = state(json!({}), script);
        let fault = remote.put(b"new", Some(&old())).unwrap_err();
        assert!(fault.is_transient && !fault.diagnostic.detail.contains("onnect"), "{fault:?}");
        server.requests();
    }
}

#[test]
fn a_store_without_conditional_writes_is_compared_and_then_written() {
    for (first, later_condition) in [
        (refusal(501, "NotImplemented"), None),
        (refusal(400, "InvalidArgument"), None),
        (bare(400), None),
        (refusal(412, "PreconditionFailed"), Some("1")),
    ] {
        let script = vec![first, object("1", "old"), object("2", ""), object("3", "")];
        let (remote, server) = state(json!({}), script);
        remote.put(b"new", Some(&old())).and(remote.put(b"newer", Some(&old()))).unwrap();
        assert_eq!(server.requests()[2].header("if-match"), None);
        assert_eq!(server.requests()[3].header("if-match"), later_condition);
    }
}

#[test]
fn a_write_that_is_refused_without_its_condition_too_is_an_error() {
    let denied = || refusal(403, "AccessDenied");
    let (remote, server) = state(json!({}), vec![denied(), object("1", "old"), denied()]);
    says(&remote.put(b"new", Some(&old())).unwrap_err().diagnostic, "Allow s3:PutObject");
    server.requests();
}

#[test]
fn no_moment_of_a_write_leaves_a_stale_digest() {
    let table = || json!({"dynamodb_table": "t"});
    let (remote, server) = state(table(), vec![ok("{}"), object("2", ""), ok("{}")]);
    remote.put(b"new", Some(&old())).unwrap();
    assert_eq!(server.names(), "DeleteItem, PUT /b/k, PutItem");
    let written: serde_json::Value = serde_json::from_str(&server.requests()[2].body).unwrap();
    assert_eq!(written["Item"], json!({"LockID": {"S": "b/k-md5"}, "Digest": {"S": MD5_OF_NEW}}));

    let (remote, _server) = state(table(), vec![table_refusal("AccessDeniedException")]);
    says(&remote.put(b"new", None).unwrap_err().diagnostic, "Allow dynamodb:DeleteItem");
}

#[test]
fn an_object_that_lags_behind_its_digest_is_read_again() {
    let read = |answers: Vec<Answer>| state(json!({"dynamodb_table": "t"}), answers).0.get();
    let (digest, stale) = (item("Digest", MD5_OF_NEW), object("1", "old"));
    let caught_up = read(vec![stale.clone(), digest.clone(), object("2", "new"), digest.clone()]);
    assert_eq!(caught_up.unwrap().unwrap().bytes, b"new");
    for unchecked in [ok("{}"), item("Digest", ""), table_refusal("AccessDeniedException")] {
        assert_eq!(read(vec![stale.clone(), unchecked]).unwrap(), Some(old()));
    }
    for found in [stale, refusal(404, "NoSuchKey")] {
        let fault = read(vec![found.clone(), digest.clone(), found, digest.clone()]).unwrap_err();
        says(&fault.diagnostic, r#"--table-name t --key '{"LockID":{"S":"b/k-md5"}}'"#);
        assert!(!fault.is_transient);
    }
}

#[test]
fn a_listing_is_whole_or_an_error() {
    let list = |script| configure(&Server::start(script), json!({}), &[]).unwrap().workspaces();
    let truncated = "<IsTruncated>true</IsTruncated>";
    let more = |token| format!("{truncated}<NextContinuationToken>{token}</NextContinuationToken>");
    let first = page(&["env:/a-b/k", "env:/a-b/k.tflock"], &more(1));
    let pages = vec![first.clone(), page(&[], &more(2)), page(&["env:/a/k"], LAST_PAGE)];
    assert_eq!(list(pages).unwrap(), ["a", "a-b"]);
    for (script, words) in [
        (vec![first.clone(), first.clone()], "how it goes on"),
        (vec![page(&[], truncated)], "how it goes on"),
        (vec![first, refusal(403, "AccessDenied")], "Allow s3:ListBucket"),
    ] {
        says(&list(script).unwrap_err().diagnostic, words);
    }
}
