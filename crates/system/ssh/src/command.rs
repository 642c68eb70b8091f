//! Runs one remote command, and passes on its output.

use std::fmt;
use std::time::Duration;

use russh::client::Msg;
use russh::{Channel, ChannelMsg, Pty, Sig};
use tokio::time::timeout;

use crate::lines::Lines;
use crate::{Error, Platform, Result, Settings};

/// An unfinished line is passed on after this much silence, since it may be a prompt that explains
/// why nothing more happens.
const PROMPT_DELAY: Duration = Duration::from_secs(1);

/// How a remote command ended.
#[derive(Debug, PartialEq, Eq)]
pub enum Exit {
    Status(u32),
    Signal(String),
}

impl Exit {
    pub fn is_success(&self) -> bool {
        *self == Self::Status(0)
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status(status) => write!(f, "exit status {status}"),
            Self::Signal(name) => write!(f, "signal {name}"),
        }
    }
}

/// On Unix the command gets a terminal, which `sudo` may demand. That also makes the server send it
/// SIGHUP if the connection is closed. It runs just the same if the server refuses the terminal.
pub(crate) async fn run(
    mut channel: Channel<Msg>,
    command: &str,
    settings: &Settings,
    on_line: &mut dyn FnMut(String),
) -> Result<Exit> {
    if settings.agent.is_some() {
        channel.agent_forward(false).await?;
    }
    if settings.platform == Platform::Unix {
        channel.request_pty(false, "xterm", 80, 40, 0, 0, &[(Pty::ECHO, 0)]).await?;
    }
    channel.exec(true, command).await?;
    channel.eof().await?;

    let (mut output, mut errors, mut exit) = (Lines::default(), Lines::default(), None);
    loop {
        // A command that prints without a pause must not delay an interrupt.
        tokio::task::yield_now().await;
        match timeout(PROMPT_DELAY, channel.wait()).await {
            Ok(Some(ChannelMsg::Data { data })) => output.push(&data, on_line),
            Ok(Some(ChannelMsg::ExtendedData { data, .. })) => errors.push(&data, on_line),
            Ok(Some(ChannelMsg::ExitStatus { exit_status })) => {
                exit = Some(Exit::Status(exit_status));
            }
            Ok(Some(ChannelMsg::ExitSignal { signal_name, .. })) => {
                exit = Some(Exit::Signal(match signal_name {
                    Sig::Custom(name) => name,
                    known => format!("{known:?}"),
                }));
            }
            Ok(Some(ChannelMsg::Failure)) => {
                return Err(Error::new("the server refuses to run commands"));
            }
            Ok(Some(ChannelMsg::Close) | None) => break,
            Ok(Some(_)) => {}
            Err(_) => [&mut output, &mut errors].into_iter().for_each(|it| it.flush(on_line)),
        }
    }
    [output, errors].into_iter().for_each(|mut it| it.flush(on_line));
    exit.ok_or_else(|| {
        Error::new("the remote command ended without an exit status")
            .hint("If the script reboots the host, delay that, as `shutdown -r +1` does.")
    })
}
