//! An HTTPS server on loopback, whose pages a test sets.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, LazyLock, Mutex};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::sandbox::{Runnable, Sandbox};

/// A certificate for 127.0.0.1 that signs itself, and its key.
static IDENTITY: LazyLock<[String; 2]> = LazyLock::new(|| {
    let sandbox = Sandbox::empty();
    let line = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test \
                -addext subjectAltName=IP:127.0.0.1 -out certificate -keyout key";
    sandbox.command("openssl", line).ran().exits(0);
    ["certificate", "key"].map(|name| sandbox.read(name))
});

pub(super) struct Site {
    /// The host, including its port.
    pub(super) host: String,
    pages: Arc<Mutex<Pages>>,
}

#[derive(Default)]
struct Pages {
    /// The responses for each path, in order. The last one repeats.
    answers: BTreeMap<String, Vec<Vec<u8>>>,
    /// Each request's target and `Authorization` header.
    requests: Vec<(String, Option<String>)>,
}

pub(super) fn answer(status: u16, headers: &str, body: &[u8]) -> Vec<u8> {
    let length = body.len();
    let fixed =
        format!("Content-Type: application/json\r\nContent-Length: {length}\r\nConnection: close");
    let headers: String = headers.lines().map(|it| format!("{it}\r\n")).collect();
    [format!("HTTP/1.1 {status} X\r\n{headers}{fixed}\r\n\r\n").as_bytes(), body].concat()
}

impl Site {
    pub(super) fn start() -> Self {
        let chain = vec![CertificateDer::from_pem_slice(IDENTITY[0].as_bytes()).unwrap()];
        let key = PrivateKeyDer::from_pem_slice(IDENTITY[1].as_bytes()).unwrap();
        #[allow(deprecated, reason = "the client has no other provider")]
        let provider = rustls::crypto::ring::default_provider();
        let builder = ServerConfig::builder_with_provider(provider.into());
        let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let config = Arc::new(builder.with_single_cert(chain, key).unwrap());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = Self { host: listener.local_addr().unwrap().to_string(), pages: Arc::default() };
        let pages = site.pages.clone();
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let stream =
                    StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket);
                let pages = pages.clone();
                std::thread::spawn(move || respond(stream, &pages));
            }
        });
        site
    }

    pub(super) fn certificate(&self) -> &str {
        &IDENTITY[0]
    }

    pub(super) fn url(&self, path: &str) -> String {
        format!("https://{}{path}", self.host)
    }

    pub(super) fn serve(&self, path: &str, body: impl AsRef<[u8]>) {
        self.answer_with(path, answer(200, "", body.as_ref()));
    }

    pub(super) fn answer_with(&self, path: &str, answer: Vec<u8>) {
        self.pages.lock().unwrap().answers.insert(path.into(), vec![answer]);
    }

    /// Makes the next response a modified copy of the usual one.
    pub(super) fn stumble(&self, path: &str, fault: impl Fn(&[u8]) -> Vec<u8>) {
        let mut pages = self.pages.lock().unwrap();
        let answers = pages.answers.get_mut(path).unwrap();
        answers.insert(0, fault(answers.last().unwrap()));
    }

    /// The requests received since the last call.
    pub(super) fn requests(&self) -> Vec<(String, Option<String>)> {
        std::mem::take(&mut self.pages.lock().unwrap().requests)
    }
}

fn respond(
    mut stream: StreamOwned<ServerConnection, TcpStream>,
    pages: &Mutex<Pages>,
) -> Option<()> {
    let lines = BufReader::new(&mut stream).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let target = head.first()?.split(' ').nth(1)?;
    let mut headers = head.iter().filter_map(|it| it.split_once(": "));
    let authorization = headers.find(|it| it.0.eq_ignore_ascii_case("authorization"));
    let mut pages = pages.lock().unwrap();
    pages.requests.push((target.into(), authorization.map(|it| it.1.into())));
    let bytes = match pages.answers.get_mut(target.split('?').next()?) {
        Some(answers) if answers.len() > 1 => answers.remove(0),
        Some(answers) => answers[0].clone(),
        None => answer(404, "", b""),
    };
    drop(pages);
    stream.write_all(&bytes).and_then(|()| stream.flush()).ok()
}
