//! The backend against a scripted server.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};

use serde_json::{Value, json};

use super::*;

/// Scripted responses, each a status and a body.
const DONE: &str = "200\n";
const OURS: &str = "423\n{\"ID\": \"ours\"}";
const THEIRS: &str = "409\n{\"id\": \"theirs\", \"who\": \"them\", \"info\": null}";
const PAGE: &str = "200\n<html>Please log in</html>";
const HANG_UP: &str = "";

struct Server {
    url: String,
    heads: Receiver<String>,
}

impl Server {
    /// Each answer is a status, any headers, and after a line feed its body.
    fn answering(script: &[&str]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/s", listener.local_addr().unwrap());
        let (script, (sender, heads)) =
            (Vec::from_iter(script.iter().map(|it| it.to_string())), channel());
        std::thread::spawn(move || {
            for answer in script {
                let mut stream = BufReader::new(listener.accept().unwrap().0);
                let lines = (&mut stream).lines().map(Result::unwrap);
                let head: Vec<_> = lines.take_while(|it| !it.is_empty()).collect();
                let length = head.iter().find_map(|it| it.strip_prefix("content-length: "));
                stream
                    .read_exact(&mut vec![0; length.map_or(0, |it| it.parse().unwrap())])
                    .unwrap();
                sender.send(head.join("\n")).unwrap();
                let Some((status, body)) = answer.rsplit_once('\n') else { continue };
                let framing = format!("Connection: close\r\nContent-Length: {}", body.len());
                let whole = format!("HTTP/1.1 {status}\r\n{framing}\r\n\r\n{body}");
                stream.get_mut().write_all(whole.as_bytes()).unwrap();
            }
        });
        Self { url, heads }
    }

    fn state(&self, mut settings: Value) -> Arc<dyn StateClient> {
        for name in ["address", "lock_address", "unlock_address"] {
            settings[name] = self.url.clone().into();
        }
        settings["retry_wait_max"] = 0.into();
        configured(settings).unwrap().state("default").unwrap()
    }

    fn locked(&self) -> Arc<dyn StateClient> {
        let state = self.state(json!({}));
        assert_eq!(state.lock(&ours()).unwrap(), LockOutcome::Taken);
        state
    }

    fn methods(&self) -> String {
        let heads: Vec<_> = self.heads.try_iter().collect();
        heads.iter().filter_map(|it| it.split(' ').next()).collect::<Vec<_>>().join(" ")
    }
}

fn configured(settings: Value) -> Result<Arc<dyn RemoteBackend>, Diagnostic> {
    crate::configure("http", settings.as_object().unwrap(), &|_| None)
}

fn ours() -> LockInfo {
    LockInfo { id: "ours".into(), ..LockInfo::default() }
}

#[test]
fn each_kind_of_server_shows_what_it_can_of_a_lost_lock() {
    for (answers, is_held, methods) in [
        (&[OURS][..], true, "LOCK"),
        (&["423\nbusy"], true, "LOCK"),
        (&["400\n"], true, "LOCK"),
        (&[DONE, DONE], true, "LOCK LOCK"),
        (&[THEIRS], false, "LOCK"),
        (&[DONE, THEIRS], false, "LOCK LOCK"),
        (&[DONE, OURS, DONE], false, "LOCK LOCK UNLOCK"),
    ] {
        let server = Server::answering(&[&[DONE], answers].concat());
        let state = server.locked();
        assert_eq!(state.holds_lock("ours").unwrap(), is_held, "{answers:?}");
        if !is_held {
            assert!(!state.put(b"{}", None).unwrap_err().is_transient);
            assert!(!state.unlock("ours").unwrap_err().is_transient);
        }
        assert_eq!(server.methods(), format!("LOCK {methods}"));
    }
}

#[test]
fn its_own_id_in_a_refusal_counts_only_after_a_lost_answer() {
    let lock = |script| Server::answering(script).state(json!({})).lock(&ours()).unwrap();
    assert_eq!(lock(&[HANG_UP, OURS]), LockOutcome::Taken);
    assert_eq!(lock(&[OURS]), LockOutcome::HeldBy(None));
    let holder = LockInfo { id: "theirs".into(), who: "them".into(), ..LockInfo::default() };
    assert_eq!(lock(&[HANG_UP, THEIRS]), LockOutcome::HeldBy(Some(holder)));
}

#[test]
fn a_lock_that_may_be_anothers_is_not_cleaned_up() {
    let server = Server::answering(&[HANG_UP, "423\n", DONE]);
    let state = server.state(json!({"retry_max": 0}));
    assert!(state.lock(&ours()).unwrap_err().is_transient);
    state.unlock("ours").unwrap_err();
    assert_eq!(server.methods(), "LOCK LOCK");
}

#[test]
fn a_web_page_grants_the_lock_only_if_another_request_is_then_refused() {
    let lock = |script, methods| {
        let server = Server::answering(script);
        let outcome = server.state(json!({"retry_max": 0})).lock(&ours());
        assert_eq!(server.methods(), methods);
        outcome.map_err(|it| assert!(it.diagnostic.detail.contains("web page"), "{it:?}"))
    };
    assert_eq!(lock(&[PAGE, OURS], "LOCK LOCK"), Ok(LockOutcome::Taken));
    assert!(matches!(lock(&[PAGE, THEIRS], "LOCK LOCK"), Ok(LockOutcome::HeldBy(Some(_)))));
    assert_eq!(lock(&[PAGE, PAGE], "LOCK LOCK"), Err(()));
    assert_eq!(lock(&[PAGE, DONE, DONE], "LOCK LOCK UNLOCK"), Err(()));
}

#[test]
fn an_unlock_that_gets_a_web_page_counts_only_if_the_lock_is_gone() {
    for (answers, succeeds, methods) in [
        (&[OURS][..], false, "LOCK"),
        (&[PAGE, PAGE], false, "LOCK LOCK"),
        (&[THEIRS], true, "LOCK"),
        (&[DONE, PAGE], true, "LOCK UNLOCK"),
    ] {
        let server = Server::answering(&[&[DONE, OURS, PAGE], answers].concat());
        let state = server.state(json!({"retry_max": 0}));
        state.lock(&ours()).unwrap();
        assert_eq!(state.unlock("ours").is_ok(), succeeds, "{answers:?}");
        assert_eq!(server.methods(), format!("LOCK LOCK UNLOCK {methods}"));
    }
}

#[test]
fn a_write_is_repeated_only_over_the_same_state_and_under_the_lock() {
    let old = StoredState { bytes: b"old".into(), tag: None };
    for (answers, succeeds, methods) in [
        (&["503\n", "200\nold", OURS, "201\n"][..], true, "GET LOCK POST"),
        (&[HANG_UP, "200\nnew"], true, "GET"),
        (&["503\n", "200\nanother"], false, "GET"),
        (&["503\n", "200\nold", THEIRS], false, "GET LOCK"),
        (&["302\r\nLocation: /login\n", "200\nold"], false, "GET"),
        (&[PAGE, "200\nnew"], true, "GET"),
        (&["200\n{\"error\": 1}", "200\nold", "200\nold", OURS, DONE], true, "GET GET LOCK POST"),
        (&["303\r\nLocation: /s\n", "200\nnew"], true, "GET"),
    ] {
        let server = Server::answering(&[&[DONE], answers].concat());
        assert_eq!(server.locked().put(b"new", Some(&old)).is_ok(), succeeds, "{answers:?}");
        assert_eq!(server.methods(), format!("LOCK POST {methods}"));
    }
}

#[test]
fn no_state_is_told_from_a_failure() {
    let get = |script| Server::answering(script).state(json!({"retry_max": 1})).get();
    for script in [&["404\nnot here"], &["204\n"], &[DONE]] {
        assert_eq!(get(script).unwrap(), None);
    }
    let digest = "200\r\nContent-MD5: mZFLkyvTelC5g8XnyQrpOw==";
    let (whole, damaged) = (format!("{digest}\n{{}}"), format!("{digest}\n{{"));
    let script = [&damaged[..], &whole];
    assert_eq!(get(&script).unwrap().unwrap().bytes, b"{}");
    for script in [&["500\nsecret", "500\nsecret", DONE][..], &["401\nsecret", DONE]] {
        let fault = Server::answering(script).state(json!({"retry_max": 1})).get().unwrap_err();
        assert!(!fault.is_transient && !fault.diagnostic.detail.contains("secret"), "{fault:?}");
    }
}

#[test]
fn credentials_stay_with_their_host() {
    let other = Server::answering(&[DONE]);
    let away = format!("307\r\nLocation: {}\n", other.url);
    let server = Server::answering(&["308\r\nLocation: /t\n", &away]);
    let settings = json!({"username": "u", "password": "p", "headers": {"X-Token": "t"}});
    server.state(settings).put(b"{}", None).unwrap();
    let credentials = |server: &Server| {
        let count = |it: String| it.matches("Basic dTpw").chain(it.matches("x-token")).count();
        server.heads.try_iter().map(count).collect::<Vec<_>>()
    };
    assert_eq!((credentials(&server), credentials(&other)), (vec![2, 2], vec![0]));
}

#[test]
fn a_bad_setting_is_named_and_its_value_is_not() {
    for (name, value, words) in [
        ("address", json!("https://u:secret/x@h/"), "HTTP or HTTPS"),
        ("lock_address", json!("ftp://u:secret@h/"), "HTTP or HTTPS"),
        ("update_method", json!("POST secret"), "HTTP method"),
        ("retry_max", json!(-1), "whole number"),
        ("headers", json!({"A": "secret\r\nB: c"}), "one line"),
        ("headers", json!({"A: secret": "b"}), "names of letters"),
        ("headers", json!({"Authorization": "secret"}), "username"),
        ("headers", json!({"Content-MD5": "secret"}), "reserved"),
        ("client_private_key_pem", json!("secret"), "client_certificate_pem"),
        ("client_ca_certificate_pem", json!("secret"), "PEM"),
    ] {
        let mut settings = json!({"address": "http://127.0.0.1/", "username": "u"});
        settings[name] = value;
        let detail = configured(settings).err().unwrap().detail.clone();
        assert!(detail.contains(words) && !detail.contains("secret"), "{detail}");
    }
}

#[test]
fn a_display_name_tells_queries_apart_and_shows_none() {
    let display_name = |query: &str| {
        let settings = json!({"address": format!("http://u:secret@127.0.0.1/?secret={query}")});
        configured(settings).unwrap().state("default").unwrap().display_name()
    };
    assert!(display_name("a") != display_name("b") && !display_name("a").contains("secret"));
}

/// A journal's file is named after the display name, so a later release must give the same one.
#[test]
fn a_display_name_follows_the_address_as_it_is_written() {
    for (address, expected) in [
        ("HTTP://Localhost:80/a/../s?name='a'%27 {é}#top", "http://localhost/s (query 0fc3221f)"),
        ("http://u:p@127.1:080", "http://127.1:080/"),
        ("https://[0:0::1]:443/a/%2e%2E/./é %25", "https://[0:0::1]/a/%2e%2E/%C3%A9%20%25"),
    ] {
        let backend = configured(json!({"address": address})).unwrap();
        assert_eq!(backend.state("default").unwrap().display_name(), expected);
    }
}
