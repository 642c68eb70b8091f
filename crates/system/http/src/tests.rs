//! The client against scripted servers on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use super::*;

const SECRET: &str = "hunter2";
const OK: &str = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

/// Sends `reply` to one request and then stays silent. Returns its address and the request's head.
fn serve(reply: impl Into<Vec<u8>>) -> (String, Receiver<String>) {
    let (listener, reply) = (TcpListener::bind("127.0.0.1:0").unwrap(), reply.into());
    let (address, (sender, head)) = (listener.local_addr().unwrap().to_string(), channel());
    std::thread::spawn(move || {
        let (mut stream, mut head) = (BufReader::new(listener.accept().unwrap().0), String::new());
        while stream.read_line(&mut head).unwrap() > 2 {}
        _ = sender.send(head);
        _ = stream.get_mut().write_all(&reply);
        _ = stream.read_line(&mut String::new());
    });
    (address, head)
}

fn get(url: &str, proxy: Option<String>, timeout: Duration) -> Result<Response, Error> {
    let proxies = Proxies { http: proxy.clone(), https: proxy, no_proxy: None };
    let client = HttpClient::new(ClientSettings { proxies, ..Default::default() }).unwrap();
    let url = &Url::parse(url).unwrap();
    let request =
        Request { method: "GET", url, headers: &[], credentials: &[], body: &[], timeout };
    client.send(request, 1 << 20)
}

fn failure(reply: impl Into<Vec<u8>>, timeout: Duration) -> Error {
    let url = format!("http://me:{SECRET}@{}/x?key={SECRET}", serve(reply).0);
    let error = get(&url, None, timeout).and_then(Response::successful).err().unwrap();
    assert!(!format!("{error} {error:?}").contains(SECRET), "{error:?}");
    error
}

const LONG: Duration = Duration::from_secs(60);

#[test]
fn a_silent_server_times_out_before_or_during_the_body() {
    for reply in ["", &OK[..OK.len() - 1]] {
        let error = failure(reply, Duration::from_millis(200));
        assert!(error.is_transient && error.to_string().contains("timed out"), "{error}");
    }
}

#[test]
fn no_error_shows_a_login_or_a_query() {
    assert!(failure("not HTTP\r\n\r\n", LONG).is_transient);
    assert_eq!(failure(OK.replace("200", "403"), LONG).status, Some(403));
    let to_ftp = format!("302 Found\r\nLocation: ftp://me:{SECRET}@127.0.0.1/");
    assert!(!failure(OK.replace("200 OK", &to_ftp), LONG).is_transient);
}

#[test]
fn the_size_limit_holds_for_plain_and_compressed_bodies() {
    let large = vec![0; 2 << 20];
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(&large).unwrap();
    for (encoding, body) in [("identity", large), ("gzip", encoder.finish().unwrap())] {
        let headers = format!("Content-Encoding: {encoding}\r\nContent-Length: {}", body.len());
        let head = format!("HTTP/1.1 200 OK\r\n{headers}\r\n\r\n");
        let error = failure([head.into_bytes(), body].concat(), LONG);
        assert!(!error.is_transient && error.to_string().contains("larger than 1 MiB"), "{error}");
    }
}

#[test]
fn an_announced_excess_is_refused_unread_and_a_long_error_keeps_its_status() {
    let error = failure("HTTP/1.1 200 OK\r\nContent-Length: 99999999999\r\n\r\n", LONG);
    assert!(!error.is_transient && error.to_string().contains("larger than 1 MiB"), "{error}");
    let unending = [b"HTTP/1.1 423 Locked\r\n\r\n".to_vec(), vec![b' '; 5 << 20]].concat();
    assert_eq!(failure(unending, LONG).status, Some(423));
}

#[test]
fn a_compressed_body_is_read_only_if_it_is_whole() {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(b"state").unwrap();
    let fetch = |body: &[u8]| {
        let headers = format!("Content-Encoding: gzip\r\nContent-Length: {}", body.len());
        let reply = [format!("HTTP/1.1 200 OK\r\n{headers}\r\n\r\n").as_bytes(), body].concat();
        get(&format!("http://{}/", serve(reply).0), None, LONG).map(|it| it.body)
    };
    let whole = encoder.finish().unwrap();
    assert_eq!((fetch(&whole).unwrap(), fetch(&[]).unwrap()), (b"state".into(), Vec::new()));
    assert!(fetch(&whole[..whole.len() - 9]).unwrap_err().is_transient);
}

#[test]
fn a_proxy_gets_its_own_login_and_no_error_shows_it() {
    for (url, reply, start) in [
        ("http://files.test/x", OK, "GET http://files.test/x "),
        ("https://files.test/x", "HTTP/1.1 403 No\r\n\r\n", "CONNECT files.test:443 "),
    ] {
        let (proxy, head) = serve(reply);
        match get(url, Some(format!("me:{SECRET}@{proxy}")), LONG) {
            Ok(response) => assert_eq!(response.body, b"ok"),
            Err(error) => assert!(reply != OK && !error.to_string().contains(SECRET), "{error}"),
        }
        let head = head.recv().unwrap();
        assert!(head.starts_with(start) && head.contains(&basic_auth("me", SECRET)), "{head}");
    }
}
