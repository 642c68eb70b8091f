//! Turns the arguments of `connection` blocks into SSH settings, with OpenTofu's defaults.

use std::path::Path;
use std::time::Duration;

use trueup_model::parse_duration;
use trueup_ssh::{Address, Agent, Error, Login, Platform, Proxy, ProxyProtocol, Settings};
use trueup_value::Value;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5 * 60);
/// How long a server may stay silent before its connection counts as lost.
const PATIENCE: Duration = Duration::from_secs(2 * 60);
const HIDDEN: &str = "(sensitive value)";

pub(super) struct Connection<'a> {
    pub settings: Settings,
    arguments: Arguments<'a>,
}

/// The evaluated arguments. An empty string or a port of zero counts as not set.
#[derive(Clone, Copy)]
struct Arguments<'a>(&'a Value);

impl<'a> Connection<'a> {
    pub(super) fn new(arguments: &'a Value, working_dir: &Path) -> Result<Self, Error> {
        let arguments = Arguments(arguments);
        if arguments.text("type").is_some_and(|it| it != "ssh") {
            return Err(arguments.invalid("type").hint("Write type = \"ssh\", or leave it out."));
        }
        let platform = match arguments.text("target_platform").as_deref() {
            None | Some("unix") => Platform::Unix,
            Some("windows") => Platform::Windows,
            Some(_) => {
                Err(arguments.invalid("target_platform").hint("Use \"unix\" or \"windows\"."))?
            }
        };
        let target = arguments.target()?;
        let settings = Settings {
            bastion: arguments.bastion(&target)?,
            target,
            proxy: arguments.proxy()?,
            agent: arguments.agent(working_dir)?,
            platform,
            timeout: arguments.timeout().unwrap_or(DEFAULT_TIMEOUT),
            patience: PATIENCE,
        };
        Ok(Self { settings, arguments })
    }

    /// A path for the next script. Each `%RAND%` in `script_path` stands for a random number.
    pub(super) fn new_script_path(&self) -> String {
        let default = match self.settings.platform {
            Platform::Unix => "/tmp/terraform_%RAND%.sh",
            Platform::Windows => "C:/windows/temp/terraform_%RAND%.cmd",
        };
        let pattern = self.arguments.text("script_path").unwrap_or(default.into());
        pattern.replace("%RAND%", &fastrand::i32(0..).to_string())
    }

    pub(super) fn is_secret(&self, argument: &str) -> bool {
        self.arguments.is_secret(argument)
    }

    /// As in OpenTofu, a timeout that is not a duration is ignored. This tells the user so.
    pub(super) fn timeout_notice(&self) -> Option<String> {
        let is_ignored =
            self.arguments.text("timeout").is_some() && self.arguments.timeout().is_none();
        is_ignored.then(|| "The timeout is not a duration such as \"30s\", so 5m is used.".into())
    }

    /// The target for a message, such as `root@10.0.0.5 port 22`.
    pub(super) fn target(&self) -> String {
        let Login { address: Address { host, port }, user, .. } = &self.settings.target;
        let shown = |name, value: &dyn ToString| self.arguments.shown(&[name], value);
        format!("{}@{} port {}", shown("user", user), shown("host", host), shown("port", port))
    }

    /// The lines that are printed before connecting, in the same words as OpenTofu's.
    pub(super) fn description(&self) -> Vec<String> {
        let Settings { target, bastion, proxy, platform, .. } = &self.settings;
        let shown = |name, value: &dyn ToString| self.arguments.shown(&[name], value);
        let mut lines = vec!["Connecting to remote host via SSH...".into()];
        lines.extend(self.describe_login(target, "host", &["user"]));
        let platform = if *platform == Platform::Unix { "unix" } else { "windows" };
        lines.push(format!("  Target Platform: {platform}"));
        if let Some(bastion) = bastion {
            lines.push("Using configured bastion host...".into());
            lines.extend(self.describe_login(bastion, "bastion_host", &["bastion_user", "user"]));
        }
        if let Some(Proxy { address, credentials, .. }) = proxy {
            let (user, password) = credentials.clone().unwrap_or_default();
            lines.extend([
                "Using configured proxy host...".into(),
                format!("  ProxyHost: {}", shown("proxy_host", &address.host)),
                format!("  ProxyPort: {}", shown("proxy_port", &address.port)),
                format!("  ProxyUserName: {}", shown("proxy_user_name", &user)),
                format!("  ProxyUserPassword: {}", !password.is_empty()),
            ]);
        }
        lines
    }

    /// `host` and `user` name the arguments that those values may come from.
    fn describe_login(&self, login: &Login, host: &str, user: &[&str]) -> [String; 7] {
        [
            format!("  Host: {}", self.arguments.shown(&[host], &login.address.host)),
            format!("  User: {}", self.arguments.shown(user, &login.user)),
            format!("  Password: {}", login.password.is_some()),
            format!("  Private key: {}", login.private_key.is_some()),
            format!("  Certificate: {}", login.certificate.is_some()),
            format!("  SSH Agent: {}", self.settings.agent.is_some()),
            format!("  Checking Host Key: {}", login.host_key.is_some()),
        ]
    }
}

impl Arguments<'_> {
    fn target(self) -> Result<Login, Error> {
        let host = self.host("host").ok_or_else(|| {
            Error::new("the connection's host is empty")
                .hint("Check that the attribute which it comes from, such as a public IP, is set.")
        })?;
        Ok(Login {
            address: Address { host, port: self.port("port")?.unwrap_or(22) },
            user: self.text("user").unwrap_or("root".into()),
            password: self.text("password"),
            private_key: self.text("private_key"),
            certificate: self.text("certificate"),
            host_key: self.text("host_key"),
        })
    }

    /// Whatever is not set for the bastion is the same as for the target.
    fn bastion(self, target: &Login) -> Result<Option<Login>, Error> {
        let port = self.port("bastion_port")?.unwrap_or(target.address.port);
        let Some(host) = self.host("bastion_host") else { return Ok(None) };
        let private_key = self.text("bastion_private_key").or(target.private_key.clone());
        let certificate = target.certificate.clone().filter(|_| private_key == target.private_key);
        Ok(Some(Login {
            address: Address { host, port },
            user: self.text("bastion_user").unwrap_or(target.user.clone()),
            password: self.text("bastion_password").or(target.password.clone()),
            private_key,
            certificate: self.text("bastion_certificate").or(certificate),
            host_key: self.text("bastion_host_key").or(target.host_key.clone()),
        }))
    }

    fn proxy(self) -> Result<Option<Proxy>, Error> {
        let port = self.port("proxy_port")?;
        let Some(host) = self.host("proxy_host") else { return Ok(None) };
        let port = port.ok_or(Error::new("the proxy has no port").hint("Set proxy_port."))?;
        let protocol = match self.text("proxy_scheme").as_deref() {
            // OpenTofu uses no TLS for "https" either, and working configurations rely on that.
            None | Some("http" | "https") => ProxyProtocol::HttpConnect,
            Some("socks5" | "socks5h") => ProxyProtocol::Socks5,
            Some(_) => Err(self.invalid("proxy_scheme").hint("Use \"http\" or \"socks5\"."))?,
        };
        let credentials = match (self.text("proxy_user_name"), self.text("proxy_user_password")) {
            (None, None) => None,
            (user, password) => Some((user.unwrap_or_default(), password.unwrap_or_default())),
        };
        Ok(Some(Proxy { protocol, address: Address { host, port }, credentials }))
    }

    /// A running agent is used unless `agent` is false.
    fn agent(self, working_dir: &Path) -> Result<Option<Agent>, Error> {
        let socket = std::env::var_os("SSH_AUTH_SOCK").filter(|it| !it.is_empty());
        match (self.0.get("agent").and_then(|it| it.as_bool()), socket) {
            (Some(false), _) | (None, None) => Ok(None),
            (Some(true), None) => Err(Error::new("agent is true, but SSH_AUTH_SOCK is not set")
                .hint("Start ssh-agent, or remove the argument.")),
            (_, Some(socket)) => Ok(Some(Agent {
                socket: socket.into(),
                identity: self.text("agent_identity"),
                working_dir: working_dir.into(),
            })),
        }
    }

    fn timeout(self) -> Option<Duration> {
        parse_duration(&self.text("timeout")?)
    }

    /// An IPv6 address may be written in brackets.
    fn host(self, name: &str) -> Option<String> {
        let host = self.text(name)?;
        Some(host.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(&host).into())
    }

    fn port(self, name: &str) -> Result<Option<u16>, Error> {
        let Some(value) = self.0.get(name).filter(|it| !it.is_null()) else { return Ok(None) };
        let port = value.as_number().and_then(|it| u16::try_from(it.to_i64()?).ok());
        let invalid = || self.invalid(name).hint("Give a whole number from 1 to 65535.");
        Ok(Some(port.ok_or_else(invalid)?).filter(|it| *it != 0))
    }

    fn text(self, name: &str) -> Option<String> {
        self.0.get(name)?.as_str().filter(|it| !it.is_empty()).map(String::from)
    }

    fn is_secret(self, name: &str) -> bool {
        self.0.get(name).is_some_and(|it| it.marks().is_secret())
    }

    /// Hides a value if one of the arguments that it may come from is secret.
    fn shown(self, names: &[&str], value: &dyn ToString) -> String {
        if names.iter().any(|it| self.is_secret(it)) { HIDDEN.into() } else { value.to_string() }
    }

    fn invalid(self, name: &str) -> Error {
        let text = self.text(name).filter(|_| !self.is_secret(name));
        let text = text.map(|it| format!(" {it:?}")).unwrap_or_default();
        Error::new(format!("the connection's {name}{text} is not valid"))
    }
}
