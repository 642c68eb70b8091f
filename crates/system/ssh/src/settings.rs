//! Where to connect to, and how. Nothing here implements `Debug`, because it may hold secrets.

use std::path::PathBuf;
use std::time::Duration;

use crate::Platform;

pub struct Settings {
    pub target: Login,
    /// A server that forwards the connection to the target.
    pub bastion: Option<Login>,
    /// A proxy on the way to the bastion, or to the target if there is no bastion.
    pub proxy: Option<Proxy>,
    /// An agent, which is used to log in and is forwarded to the target's commands.
    pub agent: Option<Agent>,
    pub platform: Platform,
    /// How long to keep trying to connect.
    pub timeout: Duration,
    /// How long a server may leave keep-alive messages and other requests unanswered.
    pub patience: Duration,
}

pub struct Address {
    /// A name or an IP address, without brackets.
    pub host: String,
    pub port: u16,
}

/// A server, and the credentials for it.
pub struct Login {
    pub address: Address,
    pub user: String,
    pub password: Option<String>,
    /// The text of a key file, in PEM or OpenSSH's format.
    pub private_key: Option<String>,
    /// An OpenSSH certificate for the private key.
    pub certificate: Option<String>,
    /// The server's public key, or that of the authority which signed its certificate. Without one,
    /// any server is trusted.
    pub host_key: Option<String>,
}

pub struct Proxy {
    pub protocol: ProxyProtocol,
    pub address: Address,
    /// A user name and a password.
    pub credentials: Option<(String, String)>,
}

#[derive(Clone, Copy)]
pub enum ProxyProtocol {
    HttpConnect,
    Socks5,
}

pub struct Agent {
    pub socket: PathBuf,
    /// The key to offer first: its comment in the agent or the end of that, or the path of its file.
    pub identity: Option<String>,
    /// The folder that a relative path in `identity` starts from.
    pub working_dir: PathBuf,
}

impl Address {
    /// The host and port as they are written in a URL.
    pub(crate) fn authority(&self) -> String {
        let Self { host, port } = self;
        if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
    }
}
