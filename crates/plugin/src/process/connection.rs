//! The handshake line, and the gRPC connection that it leads to.

use std::path::PathBuf;

use hyper_util::rt::TokioIo;
use tokio::net::UnixStream;
use tonic::client::Grpc;
use tonic::codegen::http::uri::PathAndQuery;
use tonic::transport::{Channel, Endpoint};
use tonic::{Request, Status};
use tonic_prost::ProstCodec;

use super::output::Lines;
use crate::wire::{self, Call, Message, Protocol};

/// The most that a plugin's own gRPC library handles.
const LARGEST_MESSAGE: usize = i32::MAX as usize;
/// Wide enough for a large schema to arrive without a pause.
const WINDOW: u32 = 16 << 20;
/// The text of a failed call travels in a header.
const LARGEST_HEADERS: u32 = 1 << 20;

#[derive(Debug, PartialEq)]
pub(super) struct Handshake {
    protocol: Protocol,
    socket: PathBuf,
}

impl Handshake {
    /// An error says what the provider did.
    pub(super) fn parse(line: &str) -> Result<Self, String> {
        let fields: Vec<_> = line.split('|').collect();
        let ["1", version, network, address, ref rest @ ..] = fields[..] else {
            let start: String = line.chars().take(200).collect();
            return Err(format!("printed {start:?} in place of a plugin's handshake"));
        };
        let Some(protocol) = version.parse().ok().and_then(Protocol::numbered) else {
            return Err(format!("speaks plugin protocol {version}, and trueup speaks 5 and 6"));
        };
        match (network, rest) {
            ("unix", ["grpc"] | ["grpc", "", ..]) => Ok(Self { protocol, socket: address.into() }),
            ("unix", ["grpc", ..]) => Err("insists on TLS, which trueup does not support".into()),
            ("unix", _) => Err("does not speak gRPC".into()),
            _ => Err(format!("listens on {network}, and trueup supports only Unix sockets")),
        }
    }
}

#[derive(Clone)]
pub(super) struct Connection {
    pub(super) protocol: Protocol,
    client: Grpc<Channel>,
}

impl Connection {
    pub(super) async fn open(Handshake { protocol, socket }: Handshake) -> Result<Self, String> {
        let refused = |error: &dyn std::fmt::Display| format!("accepted no connection ({error})");
        let mut stream = Some(UnixStream::connect(socket).await.map_err(|error| refused(&error))?);
        let connector = tower::service_fn(move |_| {
            std::future::ready(stream.take().map(TokioIo::new).ok_or("its connection was lost"))
        });
        let channel = Endpoint::from_static("http://localhost")
            .initial_stream_window_size(WINDOW)
            .initial_connection_window_size(WINDOW)
            .http2_max_header_list_size(LARGEST_HEADERS)
            .connect_with_connector(connector)
            .await
            .map_err(|error| refused(&error))?;
        let client = Grpc::new(channel)
            .max_decoding_message_size(LARGEST_MESSAGE)
            .max_encoding_message_size(LARGEST_MESSAGE);
        Ok(Self { protocol, client })
    }

    pub(super) async fn call<R: Message>(
        &self,
        call: Call,
        request: impl Message,
    ) -> Result<R, Status> {
        let path =
            format!("/tfplugin{}.Provider/{}", self.protocol as u8, call.name(self.protocol));
        let path =
            PathAndQuery::try_from(path).map_err(|error| Status::from_error(error.into()))?;
        self.unary(path, request).await
    }

    /// The plugin drops the connection without an answer, so the outcome says nothing.
    pub(super) async fn ask_to_exit(self) {
        _ = self
            .unary::<()>(PathAndQuery::from_static("/plugin.GRPCController/Shutdown"), ())
            .await;
    }

    /// A plugin offers what its code prints as a stream, and blocks once too much is left unread.
    pub(super) async fn drain_printed(self, mut lines: Lines) -> Result<(), Status> {
        let path = PathAndQuery::from_static("/plugin.GRPCStdio/StreamStdio");
        let codec = ProstCodec::<(), wire::Printed>::default();
        let mut client = self.ready().await?;
        let mut stream = client.server_streaming(Request::new(()), path, codec).await?.into_inner();
        while let Some(printed) = stream.message().await? {
            lines.feed(&printed.data);
        }
        Ok(())
    }

    async fn unary<R: Message>(&self, path: PathAndQuery, body: impl Message) -> Result<R, Status> {
        let mut client = self.ready().await?;
        Ok(client.unary(Request::new(body), path, ProstCodec::default()).await?.into_inner())
    }

    async fn ready(&self) -> Result<Grpc<Channel>, Status> {
        let mut client = self.client.clone();
        client.ready().await.map_err(|error| Status::from_error(error.into()))?;
        Ok(client)
    }
}
