//! As much of gRPC as a plugin needs: one request, and the messages that answer it.
//!
//! It sits directly on HTTP/2, so that a call needs no task of its own, and the requests that are
//! ready together leave in one write.

use bytes::{Buf, BufMut, Bytes, BytesMut};
use h2::RecvStream;
use h2::client::SendRequest;
use http::{HeaderMap, HeaderValue, Request, header};

use crate::wire::Message;

/// A flag for compression, and the length.
const PREFIX: usize = 5;
/// The most that a plugin's own gRPC library handles.
const LARGEST_MESSAGE: usize = i32::MAX as usize;

pub(super) enum Status {
    Unimplemented,
    Failed(String),
}

impl<E: std::error::Error> From<E> for Status {
    fn from(error: E) -> Self {
        Self::Failed(error.to_string())
    }
}

fn failed(reason: &str) -> Status {
    Status::Failed(reason.into())
}

/// Dropping it cancels the call.
pub(super) struct Reply {
    body: RecvStream,
    unread: BytesMut,
    has_ended: bool,
}

impl Reply {
    pub(super) async fn to(
        client: &SendRequest<Bytes>,
        uri: &str,
        message: impl Message,
    ) -> Result<Self, Status> {
        let request = Request::post(uri)
            .header(header::CONTENT_TYPE, const { HeaderValue::from_static("application/grpc") })
            .header(header::TE, const { HeaderValue::from_static("trailers") })
            .body(())?;
        let framed = framed(message)?;
        let (response, mut body) = client.clone().ready().await?.send_request(request, false)?;
        body.send_data(framed, true)?;
        let (head, body) = response.await?.into_parts();
        // A call that has nothing to send gives its status at once.
        let has_ended = status(&head.headers).transpose()?.is_some();
        if !head.status.is_success() {
            return Err(Status::Failed(format!("HTTP {}", head.status)));
        }
        Ok(Self { body, unread: BytesMut::new(), has_ended })
    }

    /// The one message of a call that has succeeded.
    pub(super) async fn only<R: Message>(mut self) -> Result<R, Status> {
        let message = self.next().await?.ok_or_else(|| failed("the answer is missing"))?;
        match self.next::<()>().await? {
            None => Ok(message),
            Some(()) => Err(failed("there are several answers")),
        }
    }

    /// `None` once the call has succeeded.
    pub(super) async fn next<R: Message>(&mut self) -> Result<Option<R>, Status> {
        while !self.has_ended {
            if let Some(message) = unframed(&mut self.unread)? {
                return Ok(Some(R::decode(message)?));
            }
            if let Some(chunk) = self.body.data().await.transpose()? {
                self.body.flow_control().release_capacity(chunk.len())?;
                self.unread.extend_from_slice(&chunk);
                continue;
            }
            let trailers = self.body.trailers().await?.unwrap_or_default();
            status(&trailers).unwrap_or_else(|| Err(failed("the answer has no status")))?;
            self.has_ended = true;
        }
        if self.unread.is_empty() { Ok(None) } else { Err(failed("the answer is cut short")) }
    }
}

fn framed(message: impl Message) -> Result<Bytes, Status> {
    let length = message.encoded_len();
    if length > LARGEST_MESSAGE {
        return Err(failed("the request is over 2 GiB"));
    }
    let mut bytes = Vec::with_capacity(PREFIX + length);
    bytes.put_u8(0);
    bytes.put_u32(length as u32);
    message.encode(&mut bytes)?;
    Ok(bytes.into())
}

/// Takes the first message, if all of it is there.
fn unframed(bytes: &mut BytesMut) -> Result<Option<Bytes>, Status> {
    let Some(&[is_compressed, ref length @ ..]) = bytes.first_chunk::<PREFIX>() else {
        return Ok(None);
    };
    if is_compressed != 0 {
        return Err(failed("the answer is compressed"));
    }
    let length = u32::from_be_bytes(*length) as usize;
    if bytes.len() - PREFIX < length {
        return Ok(None);
    }
    bytes.advance(PREFIX);
    Ok(Some(bytes.split_to(length).freeze()))
}

fn status(headers: &HeaderMap) -> Option<Result<(), Status>> {
    Some(match headers.get("grpc-status")?.as_bytes() {
        b"0" => Ok(()),
        b"12" => Err(Status::Unimplemented),
        _ => {
            let words = headers.get("grpc-message").map_or(&[][..], HeaderValue::as_bytes);
            Err(failed(&percent_encoding::percent_decode(words).decode_utf8_lossy()))
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What a call gives whose server answers with these chunks, and then this status.
    async fn heard(chunks: &[&'static [u8]], code: Option<&'static str>) -> Result<String, String> {
        let (near, far) = tokio::io::duplex(1 << 16);
        let chunks = chunks.to_vec();
        tokio::spawn(async move {
            let mut server = h2::server::handshake(far).await.unwrap();
            let (_request, mut respond) = server.accept().await.unwrap().unwrap();
            let mut body = respond.send_response(http::Response::new(()), false).unwrap();
            chunks.into_iter().for_each(|it| body.send_data(Bytes::from(it), false).unwrap());
            let mut trailers = HeaderMap::new();
            trailers.insert("grpc-message", HeaderValue::from_static("no%20%C3%A9"));
            code.map(|code| trailers.insert("grpc-status", HeaderValue::from_static(code)));
            body.send_trailers(trailers).unwrap();
            server.accept().await;
        });
        let (client, connection) = h2::client::handshake(near).await.unwrap();
        tokio::spawn(connection);
        let answer = async { Reply::to(&client, "http://localhost/a/b", ()).await?.only().await };
        answer.await.map_err(|status| match status {
            Status::Unimplemented => "unimplemented".into(),
            Status::Failed(words) => words,
        })
    }

    #[tokio::test]
    async fn only_one_whole_message_with_a_good_status_is_an_answer() {
        const HI: &[u8] = b"\0\0\0\0\x04\x0a\x02hi";
        assert_eq!(heard(&[&HI[..2], &HI[2..6], &HI[6..]], Some("0")).await.as_deref(), Ok("hi"));
        for (chunks, code, words) in [
            (&[HI][..], Some("2"), "no é"),
            (&[HI], None, "the answer has no status"),
            (&[HI, HI], Some("0"), "there are several answers"),
            (&[&HI[..7]], Some("0"), "the answer is cut short"),
            (&[b"\x01\0\0\0\0"], Some("0"), "the answer is compressed"),
            (&[], Some("0"), "the answer is missing"),
            (&[], Some("12"), "unimplemented"),
        ] {
            assert_eq!(heard(chunks, code).await, Err(words.into()));
        }
    }
}
