//! Uses the keys of an SSH agent, and forwards the agent to a server.

use std::path::PathBuf;

use russh::Channel;
use russh::client::Msg;
use russh::keys::PublicKey;
use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use tokio::net::UnixStream;

use crate::{Agent, Error, Result, private_key};

pub(crate) type AgentConnection = AgentClient<UnixStream>;

impl Agent {
    pub(crate) async fn connect(&self) -> Result<AgentConnection> {
        let stream = UnixStream::connect(&self.socket).await.map_err(|error| {
            Error::new(format!("the SSH agent cannot be reached: {error}"))
                .hint("Check SSH_AUTH_SOCK, or set agent = false.")
        })?;
        Ok(AgentClient::connect(stream))
    }

    /// The agent's keys with the preferred one first, since a server allows only a few tries.
    pub(crate) async fn identities(
        &self,
        connection: &mut AgentConnection,
    ) -> Result<Vec<AgentIdentity>> {
        let mut all = connection.request_identities().await.map_err(|error| {
            Error::new(format!("the SSH agent did not list its keys: {error}"))
                .hint("Check SSH_AUTH_SOCK, or set agent = false.")
        })?;
        if let Some(wanted) = &self.identity {
            let in_file = self.key_in_file(wanted).await;
            all.sort_by_key(|it| {
                let is_in_file = in_file
                    .as_ref()
                    .is_some_and(|key| key.key_data() == it.public_key().key_data());
                (!is_in_file && it.comment() != wanted, !it.comment().ends_with(wanted))
            });
        }
        Ok(all)
    }

    /// Also looks in the `.pub` file beside `path`, because the private key may be encrypted.
    async fn key_in_file(&self, path: &str) -> Option<PublicKey> {
        for name in [path.to_owned(), format!("{path}.pub")] {
            let Ok(text) = tokio::fs::read_to_string(self.working_dir.join(name)).await else {
                continue;
            };
            let of_private = || Some(private_key::parse(&text).ok()?.public_key().clone());
            if let Some(key) = PublicKey::from_openssh(text.trim()).ok().or_else(of_private) {
                return Some(key);
            }
        }
        None
    }
}

/// Joins a channel that the server has opened to the agent. If that fails, the channel is closed,
/// and the remote program that wanted the agent reports it.
pub(crate) async fn forward(channel: Channel<Msg>, socket: PathBuf) {
    let mut remote = channel.into_stream();
    if let Ok(mut local) = UnixStream::connect(socket).await {
        _ = tokio::io::copy_bidirectional(&mut remote, &mut local).await;
    }
}
