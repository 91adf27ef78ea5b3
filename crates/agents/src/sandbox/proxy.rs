//! The one way out of a strict step: an HTTP proxy on loopback that knows the allowed hosts.

use std::io;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, PoisonError};

use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use super::HostPattern;
use crate::Environment;

const MAX_HEAD_BYTES: u64 = 64 << 10;
const MAX_HEADERS: usize = 200;
const MAX_CONNECTIONS: usize = 256;
/// How many different refused hosts are remembered.
const MAX_REFUSED: usize = 32;

/// It stops, with all of its connections, when it is dropped.
pub(super) struct Proxy {
    pub(super) port: u16,
    policy: Arc<Policy>,
    _server: JoinSet<()>,
}

struct Policy {
    allowed: Vec<HostPattern>,
    /// The user's own proxies.
    upstream: Matcher,
    refused: Mutex<Vec<HostPattern>>,
}

impl Proxy {
    /// `other` is the user's proxy where `env` names none.
    pub(super) async fn start(
        allowed: Vec<HostPattern>,
        env: &Environment,
        other: Option<String>,
    ) -> io::Result<Self> {
        let named = |name: &str| {
            env.text(&name.to_lowercase()).or(env.text(name)).unwrap_or_default().to_owned()
        };
        let upstream = Matcher::builder()
            .all(Some(named("ALL_PROXY")).filter(|it| !it.is_empty()).or(other).unwrap_or_default())
            .http(named("HTTP_PROXY"))
            .https(named("HTTPS_PROXY"))
            .no(named("NO_PROXY"))
            .build();
        let policy = Arc::new(Policy { allowed, upstream, refused: Mutex::default() });
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let port = listener.local_addr()?.port();
        let mut server = JoinSet::new();
        server.spawn(accept(listener, Arc::clone(&policy)));
        Ok(Self { port, policy, _server: server })
    }

    pub(super) fn refused(&self) -> Vec<HostPattern> {
        self.policy.refused.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

async fn accept(listener: TcpListener, policy: Arc<Policy>) {
    let mut connections = JoinSet::new();
    while let Ok((client, _)) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        if connections.len() >= MAX_CONNECTIONS {
            connections.join_next().await;
        }
        let policy = Arc::clone(&policy);
        connections.spawn(async move {
            if let Err(error) = serve(BufReader::new(client), &policy).await {
                tracing::debug!(%error, "a connection through the proxy failed");
            }
        });
    }
}

async fn serve(mut client: BufReader<TcpStream>, policy: &Policy) -> io::Result<()> {
    let mut head = Vec::new();
    let mut limited = (&mut client).take(MAX_HEAD_BYTES);
    while limited.read_until(b'\n', &mut head).await? > b"\r\n".len() {}
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    let is_whole = request.parse(&head).is_ok_and(|status| status.is_complete());
    let method = request.method.unwrap_or_default();
    let is_tunnel = method == "CONNECT";
    let target =
        format!("{}{}", if is_tunnel { "https://" } else { "" }, request.path.unwrap_or_default());
    let uri = target.parse::<Uri>().ok().filter(|uri| is_whole && uri.host().is_some());
    let Some(uri) = uri else { return answer(client, "400 Bad Request", "px is a proxy").await };

    let port = uri.port_u16().unwrap_or(if is_tunnel { 443 } else { 80 });
    let host = HostPattern::new(uri.host().unwrap_or_default(), Some(port));
    let address = String::from(host.clone());
    if !policy.allowed.iter().any(|allowed| allowed.allows(&host)) {
        policy.remember(host);
        let text = format!("px's sandbox does not allow {address}");
        return answer(client, "403 Forbidden", &text).await;
    }
    let upstream = policy.upstream.intercept(&uri).filter(|_| !host.is_loopback());
    let next = match upstream.as_ref().map(|proxy| proxy.uri()) {
        Some(to) => format!("{}:{}", to.host().unwrap_or_default(), to.port_u16().unwrap_or(80)),
        None => address.clone(),
    };
    let mut server = match TcpStream::connect(&next).await {
        Ok(server) => server,
        Err(error) => return answer(client, "502 Bad Gateway", &format!("{next}: {error}")).await,
    };
    server.set_nodelay(true)?;

    if is_tunnel && upstream.is_none() {
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    } else {
        let path = uri.path_and_query().map_or("/", |path| path.as_str());
        let target = match (is_tunnel, &upstream) {
            (true, _) => address.clone(),
            (false, Some(_)) => format!("http://{address}{path}"),
            (false, None) => path.to_owned(),
        };
        let mut head = format!("{method} {target} HTTP/1.1\r\n").into_bytes();
        // A second request on this connection could name another host.
        let mut sent = vec![("Connection", &b"close"[..])];
        sent.extend(
            upstream
                .iter()
                .filter_map(|to| Some(("Proxy-Authorization", to.basic_auth()?.as_bytes()))),
        );
        let is_replaced = |name: &str| {
            ["connection", "proxy-connection", "proxy-authorization"]
                .contains(&&*name.to_lowercase())
        };
        sent.extend(
            request.headers.iter().filter(|it| !is_replaced(it.name)).map(|it| (it.name, it.value)),
        );
        for (name, value) in sent {
            head.extend([name.as_bytes(), b": ", value, b"\r\n"].concat());
        }
        server.write_all(&[&head[..], b"\r\n"].concat()).await?;
    }
    tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
}

impl Policy {
    fn remember(&self, host: HostPattern) {
        let mut refused = self.refused.lock().unwrap_or_else(PoisonError::into_inner);
        if refused.len() < MAX_REFUSED && !refused.contains(&host) {
            refused.push(host);
        }
    }
}

async fn answer(mut client: BufReader<TcpStream>, status: &str, text: &str) -> io::Result<()> {
    let length = text.len() + 1;
    let head = format!("HTTP/1.1 {status}\r\nContent-Length: {length}\r\nConnection: close");
    client.write_all(format!("{head}\r\n\r\n{text}\n").as_bytes()).await
}
