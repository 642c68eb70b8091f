//! A server on loopback that gives scripted answers, for what no emulator does on demand.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

#[derive(Clone)]
pub(super) enum Answer {
    /// The status, more headers with their line ends, and the body.
    Whole(u16, String, String),
    /// Promises more of this body than it sends.
    Cut(String),
    HangUp,
}

#[derive(Clone)]
pub(super) struct Request {
    /// `PUT /bucket/key`, or the action of DynamoDB or STS.
    pub(super) name: String,
    pub(super) head: String,
    pub(super) body: String,
}

pub(super) struct Server {
    pub(super) url: String,
    requests: Arc<Mutex<Vec<Request>>>,
    answers: usize,
}

impl Server {
    /// Once the script has run out, connections are refused.
    pub(super) fn start(script: Vec<Answer>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = Self { url, requests: Arc::default(), answers: script.len() };
        let requests = server.requests.clone();
        std::thread::spawn(move || {
            for (answer, stream) in script.into_iter().zip(listener.incoming()) {
                let mut stream = stream.unwrap();
                let request = Request::read(&stream);
                requests.lock().unwrap().push(request);
                let (status, headers, length, body) = match answer {
                    Answer::Whole(status, headers, body) => (status, headers, body.len(), body),
                    Answer::Cut(body) => (200, String::new(), body.len() + 1, body),
                    Answer::HangUp => continue,
                };
                let head = format!("{headers}Connection: close\r\nContent-Length: {length}");
                stream
                    .write_all(format!("HTTP/1.1 {status} X\r\n{head}\r\n\r\n{body}").as_bytes())
                    .unwrap();
            }
        });
        server
    }

    /// Checks that the whole script was used.
    pub(super) fn requests(&self) -> Vec<Request> {
        let requests = self.requests.lock().unwrap().clone();
        assert_eq!(requests.len(), self.answers);
        requests
    }

    pub(super) fn names(&self) -> String {
        self.requests().into_iter().map(|it| it.name).collect::<Vec<_>>().join(", ")
    }
}

impl Request {
    fn read(stream: &TcpStream) -> Self {
        let (mut reader, mut head) = (BufReader::new(stream), String::new());
        while reader.read_line(&mut head).unwrap() > 2 {}
        let mut request = Self { name: String::new(), head, body: String::new() };
        let length = request.header("content-length").map_or(0, |it| it.parse().unwrap());
        reader.take(length).read_to_string(&mut request.body).unwrap();
        let of_dynamodb = request.header("x-amz-target").and_then(|it| it.rsplit('.').next());
        let of_sts = request.body.strip_prefix("Action=").and_then(|it| it.split('&').next());
        let of_s3 = request.head.split(" HTTP/").next().and_then(|it| it.split('?').next());
        request.name = of_dynamodb.or(of_sts).or(of_s3).unwrap().into();
        request
    }

    pub(super) fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.head.lines().filter_map(|it| it.split_once(": "));
        headers.find(|it| it.0.eq_ignore_ascii_case(name)).map(|it| it.1)
    }
}

pub(super) fn ok(body: &str) -> Answer {
    Answer::Whole(200, String::new(), body.into())
}

pub(super) fn object(tag: &str, body: &str) -> Answer {
    Answer::Whole(200, format!("ETag: {tag}\r\n"), body.into())
}

pub(super) fn refusal(status: u16, code: &str) -> Answer {
    let body = format!("<Error><Code>{code}</Code><Message>no</Message></Error>");
    Answer::Whole(status, String::new(), body)
}

pub(super) fn table_refusal(code: &str) -> Answer {
    Answer::Whole(400, String::new(), format!(r#"{{"__type": "com.amazonaws#{code}"}}"#))
}

pub(super) fn item(attribute: &str, text: &str) -> Answer {
    ok(&serde_json::json!({"Item": {attribute: {"S": text}}}).to_string())
}

pub(super) fn page(keys: &[&str], more: &str) -> Answer {
    let keys = keys.iter().map(|it| format!("<Contents><Key>{it}</Key></Contents>"));
    ok(&format!("<ListBucketResult>{}{more}</ListBucketResult>", keys.collect::<String>()))
}
