//! What the tests against OpenSSH's server cannot set up, on a server in this process.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use russh::keys::PrivateKey;
use russh::keys::ssh_key::private::Ed25519Keypair;
use russh::server::{self, Auth, ChannelOpenHandle, Msg, Response, Session};
use russh::{Channel, ChannelId, MethodKind};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;

use crate::{Address, Client, Login, Platform, Result, Settings, Source};

/// Asks two questions, and wants `sesame` for both. It accepts any command, and never runs it.
struct Questioner {
    has_command: Arc<Notify>,
    channels: Vec<Channel<Msg>>,
}

impl server::Handler for Questioner {
    type Error = russh::Error;

    async fn auth_keyboard_interactive<'a>(
        &'a mut self,
        user: &str,
        _: &str,
        response: Option<Response<'a>>,
    ) -> std::result::Result<Auth, russh::Error> {
        Ok(match response.filter(|_| user != "questioned for ever").map(Vec::from_iter) {
            Some(answers) if answers == ["sesame", "sesame"] => Auth::Accept,
            Some(_) => Auth::reject(),
            None => Auth::Partial {
                name: "".into(),
                instructions: "".into(),
                prompts: Cow::Owned(vec![("Password: ".into(), false), ("Again: ".into(), false)]),
            },
        })
    }

    async fn channel_open_session(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> std::result::Result<(), russh::Error> {
        self.channels.push(channel);
        reply.accept().await;
        Ok(())
    }

    async fn exec_request(
        &mut self,
        channel: ChannelId,
        _: &[u8],
        session: &mut Session,
    ) -> std::result::Result<(), russh::Error> {
        self.has_command.notify_one();
        session.channel_success(channel)
    }
}

/// Starts a server, and returns its port. If it `goes_silent`, then its network passes nothing more
/// from the first command on, and the connection stays open.
async fn start_server(goes_silent: bool) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let mut config = server::Config::default();
    config.keys = vec![PrivateKey::from(Ed25519Keypair::from_seed(&[7; 32]))];
    config.methods = [MethodKind::KeyboardInteractive][..].into();
    config.auth_rejection_time = Duration::ZERO;
    let config = Arc::new(config);
    let serve = async move |mut client: TcpStream| {
        let (mut near, far) = tokio::io::duplex(1 << 16);
        let has_command = Arc::new(Notify::new());
        let handler = Questioner { has_command: has_command.clone(), channels: Vec::new() };
        tokio::spawn(server::run_stream(config, far, handler));
        tokio::select! {
            _ = tokio::io::copy_bidirectional(&mut client, &mut near) => {}
            () = has_command.notified(), if goes_silent => std::future::pending().await,
        }
    };
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(serve.clone()(client));
        }
    });
    port
}

fn settings(port: u16, user: &str, password: &str) -> Settings {
    let target = Login {
        address: Address { host: "127.0.0.1".into(), port },
        user: user.into(),
        password: Some(password.into()),
        private_key: None,
        certificate: None,
        host_key: None,
    };
    let (timeout, patience) = (Duration::from_secs(60), Duration::from_secs(2));
    let (bastion, proxy, agent) = Default::default();
    Settings { target, bastion, proxy, agent, platform: Platform::Unix, timeout, patience }
}

async fn log_in_once(user: &str, password: &str) -> Result<()> {
    let settings = settings(start_server(false).await, user, password);
    crate::connection::Route::new(&settings)?.connect().await.map(drop)
}

#[tokio::test]
async fn the_password_answers_every_keyboard_interactive_question() {
    log_in_once("deploy", "sesame").await.unwrap();
    let refusal = log_in_once("deploy", "barley").await.unwrap_err();
    assert!(refusal.reason.contains("authentication failed"), "{refusal:?}");
    let refusal = log_in_once("questioned for ever", "sesame").await.unwrap_err();
    assert!(refusal.reason.contains("keeps asking"), "{refusal:?}");
}

#[tokio::test]
async fn an_upload_ends_if_the_receiver_never_answers() {
    let settings = settings(start_server(false).await, "deploy", "sesame");
    let mut client = Client::connect(&settings, &|_| {}).await.unwrap();
    let error = client.upload(&Source::bytes(vec![1]), "file").await.unwrap_err();
    assert_eq!(error.reason, "the remote scp does not answer");
}

#[tokio::test]
async fn a_command_ends_if_the_network_goes_silent() {
    let settings = settings(start_server(true).await, "deploy", "sesame");
    let connection = crate::connection::Route::new(&settings).unwrap().connect().await.unwrap();
    let channel = connection.open_session().await.unwrap();
    let error = crate::command::run(channel, "true", &settings, &mut drop).await.unwrap_err();
    assert!(connection.explain(error).reason.ends_with("the server stopped answering"));
}
