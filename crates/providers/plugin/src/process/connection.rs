//! Parses the handshake line that a plugin prints, and makes gRPC calls on the socket that it
//! names.

use std::future::ready;
use std::io;
use std::path::PathBuf;

use hyper_util::rt::TokioIo;
use tokio::net::UnixStream;
use tokio::sync::mpsc::UnboundedSender;
use tonic::client::Grpc;
use tonic::transport::{Channel, Endpoint};
use tonic::{Request, Status};
use tonic_prost::ProstCodec;

use super::output::Lines;
use crate::wire::{self, Message, Method, Protocol};

/// The HTTP/2 flow-control window, which is large enough for a big schema to arrive without a
/// pause.
const WINDOW: u32 = 16 << 20;
/// The error text of a failed call travels in a header, and can be long.
const LARGEST_HEADERS: u32 = 1 << 20;
/// The largest message that a plugin's own gRPC library handles. The default of 4 MB is smaller
/// than the schemas of some providers.
const LARGEST_MESSAGE: usize = i32::MAX as usize;

#[derive(Debug, PartialEq)]
pub(super) struct Handshake {
    protocol: Protocol,
    socket: PathBuf,
}

impl Handshake {
    /// An error completes the sentence "The provider ...".
    pub(super) fn parse(line: &str) -> Result<Self, String> {
        let fields: Vec<_> = line.split('|').collect();
        let ["1", version, network, address, ref rest @ ..] = fields[..] else {
            let start: String = line.chars().take(200).collect();
            return Err(format!("printed {start:?} in place of a plugin's handshake"));
        };
        let Some(protocol) = version.parse().ok().and_then(Protocol::from_number) else {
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
        let stream = UnixStream::connect(socket).await.map_err(|error| refused(&error))?;
        // A channel reconnects when its connection breaks. By then the socket's folder has been
        // removed and anyone could have recreated it, so the connector gives out only this stream.
        let mut stream = Some(TokioIo::new(stream));
        let connector = tower::service_fn(move |_| {
            ready(stream.take().ok_or(io::Error::from(io::ErrorKind::NotConnected)))
        });
        let channel = Endpoint::from_static("http://localhost")
            .initial_stream_window_size(WINDOW)
            .initial_connection_window_size(WINDOW)
            .http2_max_header_list_size(LARGEST_HEADERS)
            .connect_with_connector(connector)
            .await
            .map_err(|error| refused(&error))?;
        Ok(Self { protocol, client: Grpc::new(channel).max_decoding_message_size(LARGEST_MESSAGE) })
    }

    pub(super) async fn call<R: Message>(
        self,
        method: Method,
        request: impl Message,
    ) -> Result<R, Status> {
        let path = self.path(method);
        self.unary(path, request).await
    }

    /// Calls a method that answers with a stream, and passes on each message as it arrives.
    pub(super) async fn stream<R: Message>(
        mut self,
        method: Method,
        request: impl Message,
        messages: UnboundedSender<R>,
    ) -> Result<(), Status> {
        self.client.ready().await.map_err(transport_error)?;
        let path = self.path(method).try_into().map_err(transport_error)?;
        let request = Request::new(request);
        let mut stream = self.client.server_streaming(request, path, ProstCodec::new()).await?;
        while let Some(message) = stream.get_mut().message().await? {
            // The call runs to its end even if nobody listens any more.
            _ = messages.send(message);
        }
        Ok(())
    }

    fn path(&self, method: Method) -> String {
        format!("/tfplugin{}.Provider/{}", self.protocol as u8, method.name(self.protocol))
    }

    /// Asks the plugin to exit. It drops the connection without answering, so the result is
    /// ignored.
    pub(super) async fn ask_to_exit(self) {
        _ = self.unary::<()>("/plugin.GRPCController/Shutdown".into(), ()).await;
    }

    /// Reads the stream through which a plugin forwards what its code prints. The plugin blocks if
    /// too much of that is left unread.
    pub(super) async fn drain_printed(mut self, mut lines: Lines) -> Result<(), Status> {
        self.client.ready().await.map_err(transport_error)?;
        let path = "/plugin.GRPCStdio/StreamStdio".parse().map_err(transport_error)?;
        let codec = ProstCodec::<(), wire::StdioData>::new();
        let mut stream = self.client.server_streaming(Request::new(()), path, codec).await?;
        while let Some(printed) = stream.get_mut().message().await? {
            lines.feed(&printed.data);
        }
        Ok(())
    }

    async fn unary<R: Message>(mut self, path: String, request: impl Message) -> Result<R, Status> {
        self.client.ready().await.map_err(transport_error)?;
        let path = path.try_into().map_err(transport_error)?;
        Ok(self.client.unary(Request::new(request), path, ProstCodec::new()).await?.into_inner())
    }
}

fn transport_error(error: impl std::error::Error + Send + Sync + 'static) -> Status {
    Status::from_error(error.into())
}
