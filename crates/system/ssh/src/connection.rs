//! One attempt to connect and log in, and the connection that it gives.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use russh::client::{self, ChannelOpenHandle, DisconnectReason, Handle, Msg, Session};
use russh::keys::PublicKeyOrCertificate;
use russh::{Channel, Disconnect, Preferred, cipher, kex, mac};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::timeout;

use crate::authentication::log_in;
use crate::host_key::HostKey;
use crate::private_key::UserKey;
use crate::{Agent, Error, Login, Result, Settings, agent, proxy};

/// How many keep-alive messages are sent within [`Settings::patience`].
const KEEP_ALIVES: u32 = 60;
const CLOSING_LIMIT: Duration = Duration::from_secs(1);

/// These follow russh's defaults, for servers in FIPS mode and for old ones. OpenTofu offers them too.
const MORE_KEY_EXCHANGES: [kex::Name; 4] =
    [kex::ECDH_SHA2_NISTP256, kex::ECDH_SHA2_NISTP384, kex::ECDH_SHA2_NISTP521, kex::DH_G14_SHA1];
const MORE_CIPHERS: [cipher::Name; 1] = [cipher::AES_128_GCM];
const MORE_MACS: [mac::Name; 1] = [mac::HMAC_SHA1];

/// The servers on the way to the target, with their keys parsed.
pub(crate) struct Route<'a> {
    pub settings: &'a Settings,
    bastion: Option<Server<'a>>,
    target: Server<'a>,
}

struct Server<'a> {
    login: &'a Login,
    key: Option<UserKey>,
    host_key: Option<HostKey>,
    /// The agent that this server's commands may use.
    forwarded: Option<&'a Agent>,
}

/// A connection to one server, on which the user is logged in.
pub(crate) struct Connection {
    handle: Handle<Events>,
    notes: Arc<Notes>,
    patience: Duration,
    /// The connection that carries this one.
    bastion: Option<Box<Connection>>,
}

/// What the connection's background task has learnt.
#[derive(Default)]
struct Notes {
    why_closed: OnceLock<String>,
    rejected_certificate: OnceLock<()>,
}

impl<'a> Route<'a> {
    /// Fails for mistakes that no later attempt could get past.
    pub(crate) fn new(settings: &'a Settings) -> Result<Self> {
        let target = Server::new(&settings.target, settings.agent.as_ref())?;
        let bastion = settings.bastion.as_ref().map(|it| Server::new(it, None)).transpose();
        Ok(Self { settings, target, bastion: bastion.map_err(at_bastion)? })
    }

    pub(crate) async fn connect(&self) -> Result<Connection> {
        let Self { settings, bastion, target } = self;
        let dial = |it: &'a Login| proxy::dial(&it.address, settings.proxy.as_ref());
        let Some(bastion) = bastion else {
            return target.connect(settings, || dial(target.login)).await;
        };
        let bastion =
            bastion.connect(settings, || dial(bastion.login)).await.map_err(at_bastion)?;
        let connection = target.connect(settings, || bastion.tunnel_to(target.login)).await?;
        Ok(Connection { bastion: Some(bastion.into()), ..connection })
    }
}

fn at_bastion(error: Error) -> Error {
    error.context("at the bastion")
}

impl<'a> Server<'a> {
    fn new(login: &'a Login, forwarded: Option<&'a Agent>) -> Result<Self> {
        let host = &login.address.host;
        if host.contains(|it: char| it.is_whitespace() || it.is_control()) {
            return Err(Error::new("the host name holds a space or a line break")
                .hint("If it comes from a file or a command, pass it through trimspace()."));
        }
        let key = login.private_key.as_ref();
        let key = key.map(|it| UserKey::parse(it, login.certificate.as_deref())).transpose()?;
        let host_key = login.host_key.as_ref().map(|it| HostKey::parse(it, host)).transpose()?;
        Ok(Self { login, key, host_key, forwarded })
    }

    /// The host key may be an authority's or the server's own, so the server is first asked for a
    /// certificate. If that is rejected, it is asked for a plain key on a second connection.
    async fn connect<Stream, Dialling>(
        &self,
        settings: &Settings,
        dial: impl Fn() -> Dialling,
    ) -> Result<Connection>
    where
        Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static,
        Dialling: Future<Output = Result<Stream>>,
    {
        let handshake = async |notes: &Arc<Notes>, wants_certificate| {
            let events = Events {
                host_key: self.host_key.clone(),
                agent: self.forwarded.map(|it| it.socket.clone()),
                notes: notes.clone(),
            };
            let config = self.config(settings.patience, wants_certificate);
            client::connect_stream(config.into(), dial().await?, events).await
        };
        let notes = Arc::default();
        let handle = match handshake(&notes, self.host_key.is_some()).await {
            Err(first) if notes.rejected_certificate.get().is_some() => {
                handshake(&notes, false).await.map_err(|_| first)?
            }
            other => other?,
        };
        let mut it = Connection { handle, notes, patience: settings.patience, bastion: None };
        let agent = settings.agent.as_ref();
        let result = log_in(&mut it.handle, self.login, self.key.as_ref(), agent).await;
        result.map_err(|error| it.explain(error)).map(|()| it)
    }

    fn config(&self, patience: Duration, wants_certificate: bool) -> client::Config {
        let usual = Preferred::DEFAULT;
        let key = self.host_key.as_ref().map_or(usual.key, HostKey::algorithms);
        let preferred = Preferred {
            host_key_certificates: if wants_certificate { key.clone() } else { Vec::new().into() },
            key,
            kex: [&usual.kex[..], &MORE_KEY_EXCHANGES].concat().into(),
            cipher: [&usual.cipher[..], &MORE_CIPHERS].concat().into(),
            mac: [&usual.mac[..], &MORE_MACS].concat().into(),
            compression: usual.compression,
        };
        let mut config = client::Config::default();
        config.preferred = preferred;
        config.keepalive_interval = Some(patience / KEEP_ALIVES);
        config.keepalive_max = KEEP_ALIVES as usize;
        // This also ends a write to a full socket, during which no keep-alive can be sent.
        config.inactivity_timeout = Some(patience);
        config
    }
}

impl Connection {
    pub(crate) async fn open_session(&self) -> Result<Channel<Msg>> {
        let channel = timeout(self.patience, self.handle.channel_open_session()).await;
        let channel = channel.map_err(|_| Error::new("the server does not open a session"))?;
        channel.map_err(|error| self.explain(error.into()))
    }

    async fn tunnel_to(&self, target: &Login) -> Result<russh::ChannelStream<Msg>> {
        let (host, port) = (&target.address.host, target.address.port.into());
        match self.handle.channel_open_direct_tcpip(host, port, "0.0.0.0", 0).await {
            Ok(channel) => Ok(channel.into_stream()),
            Err(russh::Error::ChannelOpenFailure(russh::ChannelOpenFailure::ConnectFailed)) => {
                Err(Error::new("the bastion cannot reach the host"))
            }
            Err(russh::Error::ChannelOpenFailure(_)) => {
                Err(Error::new("the bastion refuses to forward the connection")
                    .hint("Check AllowTcpForwarding and PermitOpen on the bastion."))
            }
            Err(error) => Err(at_bastion(self.explain(error.into()))),
        }
    }

    /// Adds the reason why the connection ended, if it has.
    pub(crate) fn explain(&self, error: Error) -> Error {
        match self.notes.why_closed.get().filter(|why| **why != error.reason) {
            Some(why) => Error { reason: format!("{}: {why}", error.reason), ..error },
            None => error,
        }
    }

    /// Says goodbye to each server, so that none logs a broken connection.
    pub(crate) async fn close(self) {
        let mut next = Some(self);
        while let Some(Self { handle, bastion, .. }) = next {
            let goodbye = async {
                _ = handle.disconnect(Disconnect::ByApplication, "", "").await;
                _ = handle.await;
            };
            _ = timeout(CLOSING_LIMIT, goodbye).await;
            next = bastion.map(|it| *it);
        }
    }
}

/// Answers what a server does on its own initiative.
struct Events {
    host_key: Option<HostKey>,
    agent: Option<PathBuf>,
    notes: Arc<Notes>,
}

impl client::Handler for Events {
    type Error = Error;

    async fn check_server_key(&mut self, presented: &PublicKeyOrCertificate) -> Result<bool> {
        let verdict = self.host_key.as_ref().map_or(Ok(()), |it| it.verify(presented));
        if verdict.is_err() && presented.certificate().is_some() {
            _ = self.notes.rejected_certificate.set(());
        }
        verdict.map(|()| true)
    }

    async fn server_channel_open_agent_forward(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<()> {
        // Dropping the reply refuses the channel.
        if let Some(socket) = self.agent.clone() {
            reply.accept().await;
            tokio::spawn(agent::forward(channel, socket));
        }
        Ok(())
    }

    async fn disconnected(&mut self, reason: DisconnectReason<Error>) -> Result<()> {
        _ = self.notes.why_closed.set(match reason {
            DisconnectReason::ReceivedDisconnect(it) => format!("the server said {:?}", it.message),
            DisconnectReason::Error(error) => error.reason,
        });
        Ok(())
    }
}
