//! Opens a TCP connection, directly or through a proxy.

use std::net::IpAddr;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::{Address, Error, Proxy, ProxyProtocol, Result};

/// A machine that is still booting may drop packets, and a fresh attempt then gets through sooner.
const DIAL_LIMIT: Duration = Duration::from_secs(15);
const LONGEST_RESPONSE_BYTES: usize = 16 * 1024;
const MOST_HEADERS: usize = 128;
const CHECK_LOGIN: &str = "Check proxy_user_name and proxy_user_password.";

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
        None => {
            Err(Error::new("the answer is not HTTP").hint("Check proxy_scheme and proxy_port."))
        }
    }
}

/// The CONNECT request of SOCKS 5 (RFC 1928), after a login with a password (RFC 1929) if the proxy
/// asks for one.
async fn socks_tunnel(mut stream: TcpStream, target: &Address, proxy: &Proxy) -> Result<TcpStream> {
    const VERSION: u8 = 5;
    const NO_LOGIN: u8 = 0;
    const PASSWORD: u8 = 2;
    const CONNECT: u8 = 1;
    const IPV4: u8 = 1;
    const NAME: u8 = 3;
    const IPV6: u8 = 4;
    let refusal = || Error::new("the SOCKS login was refused").hint(CHECK_LOGIN);
    stream.write_all(&[VERSION, 2, NO_LOGIN, PASSWORD]).await?;
    match (read(&mut stream).await?, &proxy.credentials) {
        ([VERSION, NO_LOGIN], _) => {}
        ([VERSION, PASSWORD], Some((user, password))) => {
            stream
                .write_all(&[vec![1], with_length(user)?, with_length(password)?].concat())
                .await?;
            let [_, 0] = read(&mut stream).await? else { return Err(refusal()) };
        }
        ([VERSION, _], _) => return Err(refusal()),
        _ => {
            Err(Error::new("the answer is not SOCKS 5").hint("Check proxy_scheme and proxy_port."))?
        }
    }

    let (kind, host) = match target.host.parse() {
        Ok(IpAddr::V4(address)) => (IPV4, address.octets().to_vec()),
        Ok(IpAddr::V6(address)) => (IPV6, address.octets().to_vec()),
        Err(_) => (NAME, with_length(&target.host)?),
    };
    let request = [&[VERSION, CONNECT, 0, kind], &host[..], &target.port.to_be_bytes()].concat();
    stream.write_all(&request).await?;
    // The reply ends with the proxy's own address and port, which are of no use here.
    let address_length = match read(&mut stream).await? {
        [_, 0, _, IPV4] => 4,
        [_, 0, _, IPV6] => 16,
        [_, 0, _, _] => stream.read_u8().await?.into(),
        [_, code, _, _] => Err(Error::new(format!("the host cannot be reached (SOCKS {code})")))?,
    };
    stream.read_exact(&mut vec![0; address_length + 2]).await?;
    Ok(stream)
}

async fn read<const N: usize>(stream: &mut TcpStream) -> Result<[u8; N]> {
    let mut bytes = [0; N];
    stream.read_exact(&mut bytes).await?;
    Ok(bytes)
}

fn with_length(text: &str) -> Result<Vec<u8>> {
    let length = u8::try_from(text.len())
        .map_err(|_| Error::new("SOCKS allows no name or password of more than 255 bytes"))?;
    Ok([&[length], text.as_bytes()].concat())
}
