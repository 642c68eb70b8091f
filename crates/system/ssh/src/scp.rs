//! The sending side of the SCP protocol. OpenTofu uses it too, so hosts that work with OpenTofu
//! have `scp`, whereas they may lack SFTP.
//!
//! The sender announces a file with the line `C<mode> <size> <name>`, and follows its bytes with a
//! zero. `D<mode> 0 <name>` enters a folder, and `E` leaves it. The receiver answers each of these
//! with a zero, or with a one or a two and a message.

use std::path::Path;
use std::time::Duration;

use russh::client::Msg;
use russh::{Channel, ChannelMsg, ChannelReadHalf, ChannelWriteHalf};
use tokio::io::AsyncReadExt;
use tokio::time::timeout;

use crate::source::{Entry, Kind, about, unreadable};
use crate::{Error, Platform, Result, Source};

const CHUNK_BYTES: usize = 256 * 1024;
/// How much of what the receiver prints is kept for an error.
const MESSAGE_BYTES: usize = 4096;
/// The exit status of a shell that did not find its command.
const NOT_FOUND: u32 = 127;

/// An upload whose paths have been checked.
pub(crate) struct Upload<'a> {
    /// The command that starts the receiver.
    command: String,
    source: &'a Kind,
    /// The remote name of a single file.
    name: &'a str,
}

impl<'a> Upload<'a> {
    pub(crate) fn new(
        source: &'a Source,
        destination: &'a str,
        platform: Platform,
    ) -> Result<Self> {
        let (folder, name) = platform.split(destination);
        // Without -d, the receiver takes a missing folder for the name of a file, and writes there.
        let (flags, target) = match source.0 {
            Kind::Tree { needs_folder: true, .. } => ("-d -r -t", destination),
            Kind::Tree { .. } => ("-r -t", destination),
            Kind::Bytes(_) | Kind::File(_) => ("-d -t", folder),
        };
        let command = format!("scp {flags} {}", platform.path_argument(target)?);
        Ok(Self { command, source: &source.0, name })
    }
}

pub(crate) async fn send(
    channel: Channel<Msg>,
    upload: &Upload<'_>,
    patience: Duration,
) -> Result<()> {
    channel.exec(true, &*upload.command).await?;
    let (input, output) = channel.split();
    let (answers, errors, status) = Default::default();
    let receiver = Receiver { input, patience, answers, errors, status };
    let mut transfer = Transfer { output, receiver };
    transfer.receiver.acknowledgement().await?;
    let name = upload.name.as_bytes();
    match upload.source {
        Kind::Bytes(content) => transfer.send_bytes(name, content).await?,
        Kind::File(path) => transfer.send_file(name, path).await?,
        Kind::Tree { entries, .. } => {
            for entry in entries {
                transfer.send_entry(entry).await?;
            }
        }
    }
    transfer.output.eof().await?;
    transfer.receiver.end().await
}

struct Transfer {
    output: ChannelWriteHalf<Msg>,
    receiver: Receiver,
}

impl Transfer {
    async fn send_entry(&mut self, entry: &Entry) -> Result<()> {
        match entry {
            Entry::File(name, path) => self.send_file(name.as_encoded_bytes(), path).await,
            Entry::Enter(name) => self.announce("D0755 0", name.as_encoded_bytes()).await,
            Entry::Leave => self.request(b"E\n").await,
        }
    }

    async fn send_bytes(&mut self, name: &[u8], content: &[u8]) -> Result<()> {
        self.announce(&format!("C0644 {}", content.len()), name).await?;
        self.write(content).await?;
        self.request(b"\0").await
    }

    async fn send_file(&mut self, name: &[u8], path: &Path) -> Result<()> {
        let mut file = tokio::fs::File::open(path).await.map_err(unreadable(path))?;
        let size = file.metadata().await.map_err(unreadable(path))?.len();
        let mut chunk = Vec::new();
        // A small file is read whole, since those in /proc do not give their true size.
        if size <= CHUNK_BYTES as u64 {
            file.read_to_end(&mut chunk).await.map_err(unreadable(path))?;
            return self.send_bytes(name, &chunk).await;
        }
        self.announce(&format!("C0644 {size}"), name).await?;
        let mut rest = file.take(size);
        chunk.resize(CHUNK_BYTES, 0);
        while rest.limit() > 0 {
            match rest.read(&mut chunk).await.map_err(unreadable(path))? {
                0 => return Err(about(path, "a local file shrank during the upload")),
                length => self.write(&chunk[..length]).await?,
            }
        }
        self.request(b"\0").await
    }

    async fn announce(&mut self, head: &str, name: &[u8]) -> Result<()> {
        if name.contains(&b'\n') || name.contains(&0) {
            return Err(Error::new(
                "scp cannot send a name that holds a line break or a zero byte",
            )
            .quoting(format!("{:?}", String::from_utf8_lossy(name)))
            .hint("Rename the file."));
        }
        self.request(&[head.as_bytes(), b" ", name, b"\n"].concat()).await
    }

    async fn request(&mut self, bytes: &[u8]) -> Result<()> {
        self.write(bytes).await?;
        self.receiver.acknowledgement().await
    }

    /// Listens while it writes, because a write would wait for ever for a receiver that has gone.
    async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let mut writing = std::pin::pin!(self.output.data_bytes(bytes.to_vec()));
        loop {
            tokio::select! {
                biased;
                written = &mut writing => return Ok(written?),
                is_open = self.receiver.listen() => if !is_open? {
                    return Err(self.receiver.failure());
                },
            }
        }
    }
}

/// The remote `scp`, and what it has said.
struct Receiver {
    input: ChannelReadHalf,
    patience: Duration,
    /// The part of its standard output that has not been read yet.
    answers: Vec<u8>,
    errors: Vec<u8>,
    status: Option<u32>,
}

impl Receiver {
    /// Takes in one message. Returns false if the channel has closed.
    async fn listen(&mut self) -> Result<bool> {
        let keep = |kept: &mut Vec<u8>, data: &[u8]| {
            kept.extend(data.iter().take(MESSAGE_BYTES.saturating_sub(kept.len())));
        };
        match timeout(self.patience, self.input.wait()).await {
            Ok(Some(ChannelMsg::Data { data })) => keep(&mut self.answers, &data),
            Ok(Some(ChannelMsg::ExtendedData { data, .. })) => keep(&mut self.errors, &data),
            Ok(Some(ChannelMsg::ExitStatus { exit_status })) => self.status = Some(exit_status),
            Ok(Some(ChannelMsg::Failure)) => {
                return Err(Error::new("the server refuses to run commands"));
            }
            Ok(Some(ChannelMsg::Close) | None) => return Ok(false),
            Ok(Some(_)) => {}
            Err(_) => {
                let hint = "Check that the user's login runs commands, and waits for no input.";
                return Err(self.quoted(Error::new("the remote scp does not answer").hint(hint)));
            }
        }
        Ok(true)
    }

    async fn acknowledgement(&mut self) -> Result<()> {
        loop {
            if self.answers.first() == Some(&0) {
                self.answers.remove(0);
                return Ok(());
            }
            let has_message = self.answers.iter().any(|it| [b'\n', 0].contains(it))
                || self.answers.len() >= MESSAGE_BYTES;
            if has_message || !self.listen().await? {
                return Err(self.failure());
            }
        }
    }

    async fn end(&mut self) -> Result<()> {
        while self.listen().await? {}
        if self.status == Some(0) { Ok(()) } else { Err(self.failure()) }
    }

    fn failure(&self) -> Error {
        self.quoted(match (self.answers.first(), self.status) {
            (Some(1 | 2), _) => Error::new("the remote scp failed")
                .hint("Check that the remote folder exists, and that this user may write there."),
            (Some(_), _) => Error::new("the remote login printed text in place of starting scp")
                .hint("Check the user, and that its shell prints nothing when it runs a command."),
            (None, Some(NOT_FOUND)) => Error::new("the remote host has no scp")
                .hint("Install OpenSSH's client programs there."),
            (None, Some(status)) => Error::new(format!("the remote scp exited with {status}")),
            (None, None) => Error::new("the remote scp ended early"),
        })
    }

    fn quoted(&self, error: Error) -> Error {
        let said = if self.answers.is_empty() { &self.errors } else { &self.answers };
        error.quoting(String::from_utf8_lossy(said).trim_matches(|it| it <= ' '))
    }
}
