//! Unary gRPC on a socket that only this user can reach.

use std::io;

use bytes::Bytes;
use h2::RecvStream;
use h2::server::SendResponse;
use http::{HeaderMap, HeaderValue, Request, Response};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use tempfile::TempDir;
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

/// A flag for compression, then the length.
const FRAME_HEADER: usize = 5;
/// Clients limit the size of the header that carries an error.
const LONGEST_MESSAGE: usize = 2000;
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');

/// Dropping it closes every connection.
pub(crate) struct Server {
    folder: TempDir,
    calls: mpsc::UnboundedReceiver<Call>,
    _listening: JoinSet<()>,
}

/// One that is dropped is answered with an error.
pub(crate) struct Call {
    /// Without its service.
    pub(crate) method: String,
    pub(crate) request: Bytes,
    pub(crate) reply: oneshot::Sender<Result<Vec<u8>, Status>>,
}

pub(crate) enum Status {
    Failed(String),
    Unimplemented,
}

impl Status {
    pub(crate) fn stopped() -> Self {
        Self::Failed("trueup has stopped the run".into())
    }
}

impl Server {
    pub(crate) fn bind() -> io::Result<Self> {
        let folder = trueup_os::socket_folder()?;
        let listener = UnixListener::bind(folder.path().join("monitor"))?;
        let (sender, calls) = mpsc::unbounded_channel();
        let mut listening = JoinSet::new();
        listening.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                connections.spawn(serve(stream, sender.clone()));
            }
        });
        Ok(Self { folder, calls, _listening: listening })
    }

    pub(crate) fn address(&self) -> String {
        format!("unix://{}/monitor", self.folder.path().display())
    }

    pub(crate) async fn next(&mut self) -> Option<Call> {
        self.calls.recv().await
    }

    /// Answers what is waiting, and all that comes later, with an error.
    pub(crate) fn refuse_all(&mut self) {
        self.calls.close();
        while self.calls.try_recv().is_ok() {}
    }
}

async fn serve(stream: UnixStream, calls: mpsc::UnboundedSender<Call>) -> Result<(), h2::Error> {
    let mut connection = h2::server::handshake(stream).await?;
    while let Some(accepted) = connection.accept().await {
        let (request, respond) = accepted?;
        tokio::spawn(answer(request, respond, calls.clone()));
    }
    Ok(())
}

async fn answer(
    request: Request<RecvStream>,
    mut respond: SendResponse<Bytes>,
    calls: mpsc::UnboundedSender<Call>,
) -> Result<(), h2::Error> {
    let method = request.uri().path().rsplit('/').next().unwrap_or_default().to_owned();
    let (mut body, mut frame) = (request.into_body(), Vec::new());
    while let Some(chunk) = body.data().await {
        let chunk = chunk?;
        body.flow_control().release_capacity(chunk.len())?;
        frame.extend_from_slice(&chunk);
    }
    let (reply, replied) = oneshot::channel();
    if frame.len() >= FRAME_HEADER && frame[0] == 0 {
        let _ =
            calls.send(Call { method, request: Bytes::from(frame).slice(FRAME_HEADER..), reply });
    } else {
        let _ = reply.send(Err(Status::Unimplemented));
    }
    let result = replied.await.unwrap_or_else(|_| Err(Status::stopped()));

    let mut head = Response::new(());
    head.headers_mut().insert("content-type", HeaderValue::from_static("application/grpc"));
    let mut stream = respond.send_response(head, false)?;
    if let Ok(message) = &result {
        let length = (message.len() as u32).to_be_bytes();
        stream.send_data([&[0], &length[..], message].concat().into(), false)?;
    }
    stream.send_trailers(trailers(result.err()))
}

fn trailers(status: Option<Status>) -> HeaderMap {
    let (code, message) = match status {
        None => (0, String::new()),
        Some(Status::Failed(message)) => (2, message.chars().take(LONGEST_MESSAGE).collect()),
        Some(Status::Unimplemented) => (12, "trueup does not implement this call".into()),
    };
    let mut trailers = HeaderMap::new();
    trailers.insert("grpc-status", HeaderValue::from(code));
    if let Ok(message) = utf8_percent_encode(message.trim(), ESCAPED).to_string().parse() {
        trailers.insert("grpc-message", message);
    }
    trailers
}
