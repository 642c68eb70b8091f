//! The handshake line, and the gRPC connection that it leads to.

use std::path::PathBuf;

use bytes::Bytes;
use h2::client::SendRequest;
use tokio::net::UnixStream;

use super::grpc::{Reply, Status};
use super::output::Lines;
use crate::wire::{self, Call, Message, Protocol};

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
    client: SendRequest<Bytes>,
}

impl Connection {
    pub(super) async fn open(Handshake { protocol, socket }: Handshake) -> Result<Self, String> {
        let refused = |error: &dyn std::fmt::Display| format!("accepted no connection ({error})");
        let stream = UnixStream::connect(socket).await.map_err(|error| refused(&error))?;
        let (client, connection) = h2::client::Builder::new()
            .initial_window_size(WINDOW)
            .initial_connection_window_size(WINDOW)
            .max_header_list_size(LARGEST_HEADERS)
            .enable_push(false)
            .handshake(stream)
            .await
            .map_err(|error| refused(&error))?;
        // Each call hears of a failure by itself.
        tokio::spawn(async { _ = connection.await });
        Ok(Self { protocol, client })
    }

    pub(super) async fn call<R: Message>(
        &self,
        call: Call,
        request: impl Message,
    ) -> Result<R, Status> {
        let (version, name) = (self.protocol as u8, call.name(self.protocol));
        let uri = format!("http://localhost/tfplugin{version}.Provider/{name}");
        Reply::to(&self.client, &uri, request).await?.only().await
    }

    /// The plugin drops the connection without an answer, so the outcome says nothing.
    pub(super) async fn ask_to_exit(self) {
        _ = Reply::to(&self.client, "http://localhost/plugin.GRPCController/Shutdown", ()).await;
    }

    /// A plugin offers what its code prints as a stream, and blocks once too much is left unread.
    pub(super) async fn drain_printed(self, mut lines: Lines) -> Result<(), Status> {
        let uri = "http://localhost/plugin.GRPCStdio/StreamStdio";
        let mut reply = Reply::to(&self.client, uri, ()).await?;
        while let Some(printed) = reply.next::<wire::Printed>().await? {
            lines.feed(&printed.data);
        }
        Ok(())
    }
}
