//! Opens a TCP connection, directly or through a proxy.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_socks::tcp::Socks5Stream;

use crate::{Address, Error, Proxy, ProxyProtocol, Result};

/// A machine that is still booting may drop packets, and a fresh attempt then gets through sooner.
const DIAL_LIMIT: Duration = Duration::from_secs(15);
const LONGEST_RESPONSE_BYTES: usize = 16 * 1024;
const MOST_HEADERS: usize = 128;
const CHECK_LOGIN: &str = "Check proxy_user_name and proxy_user_password.";
const CHECK_SCHEME: &str = "Check proxy_scheme and proxy_port.";

pub(crate) async fn dial(target: &Address, proxy: Option<&Proxy>) -> Result<TcpStream> {
    let Some(proxy) = proxy else { return dial_directly(target).await };
    let tunnel = async {
        let stream = dial_directly(&proxy.address).await?;
        match proxy.protocol {
            ProxyProtocol::HttpConnect => http_tunnel(stream, target, proxy).await,
            ProxyProtocol::Socks5 => socks_tunnel(stream, target, proxy).await,
        }
    };
    tunnel.await.map_err(|error| error.context("at the proxy"))
}

async fn dial_directly(Address { host, port }: &Address) -> Result<TcpStream> {
    let stream = tokio::time::timeout(DIAL_LIMIT, TcpStream::connect((&**host, *port))).await;
    let stream = stream.map_err(|_| Error::new("the host does not answer"))??;
    // An upload waits for an answer to each small message, which Nagle's algorithm would delay.
    stream.set_nodelay(true)?;
    Ok(stream)
}

async fn http_tunnel(mut stream: TcpStream, target: &Address, proxy: &Proxy) -> Result<TcpStream> {
    let authority = target.authority();
    let mut request = format!("CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n");
    if let Some((user, password)) = &proxy.credentials {
        let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
        request += &format!("Proxy-Authorization: Basic {encoded}\r\n");
    }
    stream.write_all((request + "\r\n").as_bytes()).await?;

    // The SSH server's greeting follows the response at once, so nothing beyond that may be read.
    let mut head = Vec::new();
    while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") {
        head.push(stream.read_u8().await?);
        if head.len() > LONGEST_RESPONSE_BYTES {
            break;
        }
    }
    let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
    let mut response = httparse::Response::new(&mut headers);
    let is_complete = response.parse(&head).is_ok_and(|it| it.is_complete());
    match response.code.filter(|_| is_complete) {
        Some(200..300) => Ok(stream),
        Some(407) => Err(Error::new("HTTP status 407").hint(CHECK_LOGIN)),
        Some(code) => Err(Error::new(format!("HTTP status {code}"))),
        None => Err(Error::new("the answer is not HTTP").hint(CHECK_SCHEME)),
    }
}

async fn socks_tunnel(stream: TcpStream, target: &Address, proxy: &Proxy) -> Result<TcpStream> {
    use tokio_socks::Error::*;
    let target = (&*target.host, target.port);
    let tunnel = match &proxy.credentials {
        Some((user, password)) => {
            Socks5Stream::connect_with_password_and_socket(stream, target, user, password).await
        }
        None => Socks5Stream::connect_with_socket(stream, target).await,
    };
    tunnel.map(Socks5Stream::into_inner).map_err(|error| match error {
        Io(error) => error.into(),
        AuthorizationRequired | NoAcceptableAuthMethods | PasswordAuthFailure(_) => {
            Error::new("the SOCKS login was refused").hint(CHECK_LOGIN)
        }
        InvalidResponseVersion => Error::new("the answer is not SOCKS 5").hint(CHECK_SCHEME),
        other => Error::new(other.to_string()),
    })
}
