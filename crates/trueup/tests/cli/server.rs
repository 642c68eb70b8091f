//! An HTTP server on loopback, for a provider to talk to.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::sandbox::eventually;

pub(crate) struct Server {
    pub(crate) url: String,
    requests: Arc<AtomicUsize>,
}

/// A status and a JSON body. `None` leaves the request unanswered.
pub(crate) type Reply = Option<(u16, String)>;

impl Server {
    /// `reply` is given the request's first line and its body.
    pub(crate) fn start(mut reply: impl FnMut(&str, String) -> Reply + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::<AtomicUsize>::default();
        let counter = requests.clone();
        std::thread::spawn(move || {
            let mut unanswered = Vec::new();
            for mut stream in listener.incoming().flatten() {
                let Some((line, body)) = read_request(&stream) else { continue };
                match reply(&line, body) {
                    Some((status, body)) => {
                        let head = "Content-Type: application/json\r\nConnection: close";
                        _ = write!(stream, "HTTP/1.1 {status} X\r\n{head}\r\n\r\n{body}");
                    }
                    None => unanswered.push(stream),
                }
                counter.fetch_add(1, Ordering::SeqCst);
            }
        });
        Self { url, requests }
    }

    pub(crate) fn requests(&self) -> usize {
        self.requests.load(Ordering::SeqCst)
    }

    pub(crate) fn await_requests(&self, count: usize) {
        eventually("a request", || self.requests() >= count);
    }
}

fn read_request(stream: &TcpStream) -> Option<(String, String)> {
    let mut input = BufReader::new(stream);
    let lines = input.by_ref().lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|it| it.strip_prefix("Content-Length: ")?.parse().ok());
    let body = std::io::read_to_string(input.take(length.unwrap_or(0))).ok()?;
    Some((head.into_iter().next()?, body))
}
