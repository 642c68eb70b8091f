//! [`Client`], which keeps a connection and does the work on it.

use std::time::Duration;

use russh::Channel;
use russh::client::Msg;
use tokio::time::{Instant, sleep, timeout};

use crate::command::{self, Exit};
use crate::connection::{Connection, Route};
use crate::scp::{self, Upload};
use crate::{Error, Platform, Result, Settings, Source};

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// A server may accept a connection and then stall. This leaves time to touch a hardware key.
const ATTEMPT_LIMIT: Duration = Duration::from_secs(60);
/// How long emptying a script may take. The script may have begun to reboot the host.
const CLEAN_UP_LIMIT: Duration = Duration::from_secs(15);

/// What a client has to tell while it works.
pub enum Progress<'a> {
    /// An attempt to connect has failed, and another follows after the pause.
    Retrying { attempt: u32, error: &'a Error, pause: Duration },
    /// The connection was lost between two steps, and is being made again.
    Reconnecting,
    /// A line that a script printed.
    Output(String),
    /// A script has succeeded, but its text is still on the host.
    ScriptRemains(&'a Error),
}

type Report<'a> = &'a dyn Fn(Progress);

pub struct Client<'a> {
    route: Route<'a>,
    connection: Connection,
    report: Report<'a>,
}

impl<'a> Client<'a> {
    pub async fn connect(settings: &'a Settings, report: Report<'a>) -> Result<Self> {
        let route = Route::new(settings)?;
        if let Some(agent) = &settings.agent {
            agent.connect().await?;
        }
        let connection = connect_in_time(&route, report).await?;
        Ok(Self { route, connection, report })
    }

    /// Copies a file or a folder to `destination`.
    pub async fn upload(&mut self, source: &Source, destination: &str) -> Result<()> {
        let upload = Upload::new(source, destination, self.route.settings.platform)?;
        let channel = self.open_session().await?;
        let result = scp::send(channel, &upload, self.route.settings.patience).await;
        result.map_err(|error| self.connection.explain(error))
    }

    /// Uploads a script to `path` and runs it. If it succeeds, its file is emptied, since it may
    /// hold secrets. After a failure the file stays, for whoever looks into that.
    pub async fn run_script(&mut self, mut script: Vec<u8>, path: &str) -> Result<Exit> {
        let platform = self.route.settings.platform;
        let program = platform.program(path)?;
        if platform == Platform::Unix && !script.starts_with(b"#!") {
            script.splice(..0, *b"#!/bin/sh\n");
        }
        let uploaded = self.upload(&Source::bytes(script), path).await;
        uploaded.map_err(|error| error.context("the script was not uploaded"))?;
        if platform == Platform::Unix {
            self.make_executable(path).await?;
        }
        let report = self.report;
        let exit = self.run(&program, &mut |line| report(Progress::Output(line))).await?;
        if exit.is_success()
            && let Err(error) = self.empty(path).await
        {
            report(Progress::ScriptRemains(&error));
        }
        Ok(exit)
    }

    pub async fn close(self) {
        self.connection.close().await;
    }

    async fn make_executable(&mut self, path: &str) -> Result<()> {
        let command = format!("chmod 0755 {}", Platform::Unix.path_argument(path)?);
        let mut last_line = String::new();
        let exit = self.run(&command, &mut |line| last_line = line).await?;
        if exit.is_success() {
            return Ok(());
        }
        Err(Error::new(format!("chmod failed on the script, with {exit}"))
            .quoting(last_line)
            .hint("Set script_path to a file that this user may own."))
    }

    async fn empty(&mut self, path: &str) -> Result<()> {
        let Settings { platform, patience, .. } = *self.route.settings;
        let nothing = Source::bytes(Vec::new());
        let upload = Upload::new(&nothing, path, platform)?;
        let work = async {
            let channel = match self.connection.open_session().await {
                Ok(channel) => channel,
                Err(_) => {
                    self.connection = self.route.connect().await?;
                    self.connection.open_session().await?
                }
            };
            scp::send(channel, &upload, patience).await
        };
        timeout(CLEAN_UP_LIMIT, work).await.map_err(|_| Error::new("the host does not answer"))?
    }

    async fn run(&mut self, command: &str, on_line: &mut dyn FnMut(String)) -> Result<Exit> {
        let channel = self.open_session().await?;
        let result = command::run(channel, command, self.route.settings, on_line).await;
        result.map_err(|error| self.connection.explain(error))
    }

    /// Connects again if need be, because an earlier script may have restarted the server. Some
    /// devices also allow only one session for each connection.
    async fn open_session(&mut self) -> Result<Channel<Msg>> {
        if let Ok(channel) = self.connection.open_session().await {
            return Ok(channel);
        }
        (self.report)(Progress::Reconnecting);
        self.connection = connect_in_time(&self.route, self.report).await?;
        self.connection.open_session().await
    }
}

/// Every failure is tried again, because a machine that is booting may start its server before it
/// has its final host key and its users' keys.
async fn connect_in_time(route: &Route<'_>, report: Report<'_>) -> Result<Connection> {
    let (start, limit) = (Instant::now(), route.settings.timeout);
    let remaining = || limit.saturating_sub(start.elapsed());
    let silence = || Error::new("the host does not answer");
    let (mut attempt, mut pause, mut last) = (0, FIRST_PAUSE, silence());
    while !remaining().is_zero() {
        attempt += 1;
        last = match timeout(remaining().min(ATTEMPT_LIMIT), Box::pin(route.connect())).await {
            Ok(Ok(connection)) => return Ok(connection),
            Ok(Err(error)) => error,
            // An attempt that was cut short says less than the one before it.
            Err(_) if remaining().is_zero() => break,
            Err(_) => silence(),
        };
        // Half of the remaining time is kept for a last attempt, unless that is very little.
        if remaining() < FIRST_PAUSE {
            break;
        }
        pause = pause.min(remaining() / 2);
        report(Progress::Retrying { attempt, error: &last, pause });
        sleep(pause).await;
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
    let hint = "Check the host, the port and the firewall. If the host is slow, raise the timeout.";
    Err(Error { hint: last.hint.or(Some(hint)), ..last }.context("timeout - last error"))
}
