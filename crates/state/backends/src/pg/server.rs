//! Builds the driver's configuration from the connection parameters, and opens connections with it.

use std::fs;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::config::{ChannelBinding, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;
use trueup_diagnostic::Diagnostic;
use trueup_http::{CertificateCheck, ClientIdentity, TlsSettings};
use trueup_store::BackendResult;

use super::connection::Connection;
use super::parameters::{self, Parameters, password_in};
use crate::Settings;

const CONNECT_SECONDS: u64 = 30;
const KEEPALIVE: Duration = Duration::from_secs(30);
/// Keywords of libpq or of OpenTofu's driver that trueup refuses. Any other unknown keyword is sent
/// to the server as a run-time setting.
const UNSUPPORTED: [&str; 8] = [
    "hostaddr",
    "krbspn",
    "krbsrvname",
    "requirepeer",
    "requiressl",
    "service",
    "sslcrl",
    "sslpassword",
];
/// These are ignored. They choose how OpenTofu's driver encodes values, which changes nothing that
/// is stored.
const ENCODING_OPTIONS: [&str; 3] =
    ["binary_parameters", "client_encoding", "disable_prepared_binary_result"];

pub(super) struct Server {
    /// The server's URL for messages, which has no user or password.
    pub(super) name: String,
    /// Whether the user has chosen an `application_name`.
    pub(super) has_application_name: bool,
    config: Config,
    tls: MakeRustlsConnect,
    /// A connection that is kept for reuse. It holds no lock.
    idle_connection: Mutex<Option<Connection>>,
}

impl Server {
    pub(super) fn new(settings: &Settings) -> Result<Self, Diagnostic> {
        let text = settings.text("conn_str").unwrap_or_default();
        let parameters = parameters::read(text, settings.env);
        let parameters = parameters.map_err(|why| settings.invalid("conn_str", why))?;
        ParameterReader { parameters, settings }.server()
    }

    pub(super) fn connection(&self) -> BackendResult<Connection> {
        let idle_connection =
            self.idle_connection.lock().unwrap_or_else(PoisonError::into_inner).take();
        match idle_connection.filter(|it| !it.is_closed()) {
            Some(connection) => Ok(connection),
            None => Connection::open(&self.name, &self.config, self.tls.clone()),
        }
    }

    pub(super) fn return_connection(&self, connection: Connection) {
        *self.idle_connection.lock().unwrap_or_else(PoisonError::into_inner) = Some(connection);
    }

    pub(super) fn with_connection<T>(
        &self,
        work: impl FnOnce(&Connection) -> BackendResult<T>,
    ) -> BackendResult<T> {
        let connection = self.connection()?;
        work(&connection).inspect(|_| self.return_connection(connection))
    }
}

/// Removes each parameter as it is used, so that those left over can be passed to the server.
struct ParameterReader<'a> {
    parameters: Parameters,
    settings: &'a Settings<'a>,
}

impl ParameterReader<'_> {
    fn server(mut self) -> Result<Server, Diagnostic> {
        if let Some(key) = UNSUPPORTED.iter().find(|it| self.parameters.contains_key(**it)) {
            let problem = self.unusable(format!("trueup does not support {key}"));
            return Err(problem.hint("Remove it from conn_str, or unset its PG variable."));
        }
        let host = self.take("host").unwrap_or("localhost".into());
        let port: u16 = self.number("port")?.unwrap_or(5432);
        if host.contains(',') {
            return Err(self.unusable("trueup does not support a list of hosts"));
        }
        let mut config = Config::new();
        let user = self.take("user").inspect(|user| _ = config.user(user));
        let user = user.or_else(|| whoami::username().ok()).unwrap_or_default();
        let database = self.take("dbname").inspect(|name| _ = config.dbname(name));
        let database = database.unwrap_or_else(|| user.clone());
        let is_socket = host.starts_with('/');
        let listed_as = if is_socket { "localhost" } else { &host };
        let from_file = self.password_from_file([listed_as, &port.to_string(), &database, &user]);
        if let Some(password) = self.take("password").or(from_file) {
            config.password(password);
        }
        let label = self.take("application_name").or(self.take("fallback_application_name"));
        let seconds = self.number("connect_timeout")?.filter(|it: &u32| *it > 0);
        let (mode, tls) = self.tls(is_socket)?;
        config
            .host(&host)
            .port(port)
            .ssl_mode(mode)
            .channel_binding(self.channel_binding()?)
            .application_name(label.as_deref().unwrap_or("trueup"))
            .connect_timeout(Duration::from_secs(seconds.map_or(CONNECT_SECONDS, u64::from)))
            .keepalives_idle(KEEPALIVE)
            .keepalives_interval(KEEPALIVE)
            .keepalives_retries(4)
            .tcp_user_timeout(2 * KEEPALIVE);
        // A connection pooler may refuse `options` even when it is empty.
        if let Some(options) = self.options() {
            config.options(options);
        }
        let name = format!("postgres://{host}:{port}/{database}");
        Ok(Server {
            name,
            has_application_name: label.is_some(),
            config,
            tls,
            idle_connection: Mutex::default(),
        })
    }

    fn tls(&mut self, is_socket: bool) -> Result<(SslMode, MakeRustlsConnect), Diagnostic> {
        let [mode, roots, certificate, key, inline, sni] =
            ["sslmode", "sslrootcert", "sslcert", "sslkey", "sslinline", "sslsni"]
                .map(|it| self.take(it));
        let is_inline = inline.as_deref() == Some("true");
        let is_system = roots.as_deref() == Some("system");
        let check = match mode.as_deref().unwrap_or("require") {
            _ if is_socket => None,
            "disable" => None,
            "require" | "verify-ca" if is_system => Some(CertificateCheck::IssuerAndName),
            "require" if roots.is_none() => Some(CertificateCheck::Nothing),
            "require" | "verify-ca" => Some(CertificateCheck::Issuer),
            "verify-full" => Some(CertificateCheck::IssuerAndName),
            _ => {
                return Err(
                    self.unusable("sslmode must be disable, require, verify-ca or verify-full")
                );
            }
        };
        let load = |key: &str, value: Option<String>| match value.filter(|_| check.is_some()) {
            Some(pem) if is_inline => Ok(Some(pem.into_bytes())),
            Some(path) => fs::read(path)
                .map(Some)
                .map_err(|error| self.unusable(format!("cannot read the file of {key}: {error}"))),
            None => Ok(None),
        };
        let usual = |name: &str| {
            let path = self.in_home(&format!(".postgresql/postgresql.{name}"));
            path.filter(|it| !is_inline && it.exists())?.into_os_string().into_string().ok()
        };
        let roots = load("sslrootcert", roots.filter(|_| !is_system))?;
        let certificate = load("sslcert", certificate.or_else(|| usual("crt")))?;
        let key = load("sslkey", key.or_else(|| usual("key")).filter(|_| certificate.is_some()))?;
        let identity = match (&certificate, &key) {
            (Some(certificate), Some(key)) => Some(ClientIdentity { certificate, key }),
            (Some(_), None) => return Err(self.unusable("sslcert needs sslkey")),
            (None, _) => None,
        };
        let trust = TlsSettings {
            check: check.unwrap_or(CertificateCheck::Nothing),
            roots: roots.as_deref(),
            identity,
        };
        let mut tls = trust.client_config().map_err(|error| self.unusable(error))?;
        tls.enable_sni = sni.is_none_or(|it| it.starts_with('1'));
        let mode = if check.is_some() { SslMode::Require } else { SslMode::Disable };
        Ok((mode, MakeRustlsConnect::new(tls)))
    }

    fn channel_binding(&mut self) -> Result<ChannelBinding, Diagnostic> {
        match self.take("channel_binding").as_deref() {
            // OpenTofu never uses channel binding, so a proxy that terminates TLS works for it.
            None | Some("disable") => Ok(ChannelBinding::Disable),
            Some("prefer") => Ok(ChannelBinding::Prefer),
            Some("require") => Ok(ChannelBinding::Require),
            _ => Err(self.unusable("channel_binding must be disable, prefer or require")),
        }
    }

    /// Like libpq, this ignores a password file that other users can read.
    fn password_from_file(&mut self, wanted: [&str; 4]) -> Option<String> {
        let path = self.take("passfile").map(PathBuf::from).or_else(|| self.in_home(".pgpass"))?;
        let is_private = trueup_os::is_private(&fs::metadata(&path).ok()?);
        password_in(&fs::read_to_string(path).ok().filter(|_| is_private)?, wanted)
    }

    /// Passes the remaining parameters to the server, which refuses any name that it does not know.
    fn options(&mut self) -> Option<String> {
        let written = self.take("options");
        let rest =
            self.parameters.iter().filter(|(key, _)| !ENCODING_OPTIONS.contains(&key.as_str()));
        let rest = rest.map(|(key, value)| {
            let escape = |c: char| (c == '\\' || c.is_whitespace()).then_some('\\');
            let value: String =
                value.chars().flat_map(|c| escape(c).into_iter().chain([c])).collect();
            format!("-c {key}={value}")
        });
        written.into_iter().chain(rest).reduce(|all, next| format!("{all} {next}"))
    }

    fn take(&mut self, key: &str) -> Option<String> {
        self.parameters.remove(key)
    }

    fn number<T: std::str::FromStr>(&mut self, key: &str) -> Result<Option<T>, Diagnostic> {
        let number = self.take(key).map(|it| it.parse()).transpose();
        number.map_err(|_| self.unusable(format!("{key} must be a number in its range")))
    }

    fn in_home(&self, path: &str) -> Option<PathBuf> {
        Some(PathBuf::from(self.settings.variable("HOME")?).join(path))
    }

    fn unusable(&self, why: impl std::fmt::Display) -> Diagnostic {
        self.settings.unusable("connection settings", why)
    }
}
