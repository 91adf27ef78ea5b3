//! Reaching the Temporal server that `agents.json` names.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use px_agents::store::{self, FileError};
use px_agents::{Host, Registry, WorkerSettings};
use temporalio_client::tonic::{Code, Status};
use temporalio_client::{
    Client, ClientOptions, ClientTlsOptions, Connection, ConnectionOptions, RetryOptions,
    TlsOptions, Url,
};

use crate::{Error, Result};

/// The variable with the API key, as for Temporal's own programs. No step may see it.
pub const API_KEY_VARIABLE: &str = "TEMPORAL_API_KEY";

const CONNECT_LIMIT: Duration = Duration::from_secs(15);

/// The settings, checked, with their files read.
#[derive(Clone)]
pub(crate) struct Endpoint {
    pub(crate) server: String,
    pub(crate) exchange: String,
    pub(crate) namespace: String,
    pub(crate) queue: String,
    url: Url,
    tls: Option<TlsOptions>,
    api_key: Option<String>,
}

impl Endpoint {
    pub(crate) fn of(host: &Host) -> Result<Self> {
        let registry = Registry::load(host)?;
        let settings =
            registry.workers().ok_or_else(|| Error::NotConfigured(registry.path().to_owned()))?;
        let WorkerSettings { server, exchange, .. } = settings;
        let server = server.trim().to_owned();
        let exchange = exchange.trim().to_owned();
        if !exchange.contains(':') && !Path::new(&exchange).is_absolute() {
            return Err(Error::Setting {
                key: "exchange",
                problem: "must be a git URL or an absolute path",
            });
        }
        let malformed =
            || Error::Setting { key: "server", problem: "must be host:port, with no scheme" };
        let (name, port) = server.rsplit_once(':').ok_or_else(malformed)?;
        if port.parse::<u16>().is_err()
            || name.is_empty()
            || name.contains(['/', '@', '#', '?', '\\'])
        {
            return Err(malformed());
        }
        let is_loopback = name.eq_ignore_ascii_case("localhost")
            || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback());

        let read = |path: &PathBuf| {
            let path = match (path.strip_prefix("~"), host.env.get("HOME")) {
                (Ok(inside), Some(home)) => Path::new(home).join(inside),
                _ => host.home.join(path),
            };
            std::fs::read(&path).map_err(FileError::io(&path))
        };
        let api_key = match &settings.api_key_file {
            Some(file) => Some(store::decode(&read(file)?).trim().to_owned()),
            None => host.env.text(API_KEY_VARIABLE).map(|key| key.trim().to_owned()),
        };
        let implied =
            (api_key.is_some() && !is_loopback && !settings.allow_plain).then(Default::default);
        let tls = match settings.tls.clone().or(implied) {
            None if is_loopback || settings.allow_plain => None,
            None => return Err(Error::Plain(server)),
            Some(tls) => {
                let client = match (&tls.cert, &tls.key) {
                    (Some(cert), Some(key)) => Some(
                        ClientTlsOptions::builder()
                            .client_cert(read(cert)?)
                            .client_private_key(read(key)?)
                            .build(),
                    ),
                    (None, None) => None,
                    _ => {
                        return Err(Error::Setting {
                            key: "tls",
                            problem: "needs both `cert` and `key`, or neither",
                        });
                    }
                };
                let options = TlsOptions::builder()
                    .maybe_server_root_ca_cert(tls.ca.as_ref().map(read).transpose()?)
                    .maybe_domain(tls.server_name)
                    .maybe_client_tls_options(client);
                Some(options.build())
            }
        };
        let scheme = if tls.is_some() { "https" } else { "http" };
        Ok(Self {
            url: format!("{scheme}://{server}").parse().map_err(|_| malformed())?,
            namespace: settings.namespace.clone().unwrap_or_else(|| "default".into()),
            queue: settings.queue.clone().unwrap_or_else(|| "px".into()),
            server,
            exchange,
            tls,
            api_key,
        })
    }

    /// A client that the server knows as `identity`. One that is `impatient` reports a failed call
    /// at once, for a caller that tries again by itself.
    pub(crate) async fn connect(&self, identity: String, impatient: bool) -> Result<Client> {
        let options = ConnectionOptions::new(self.url.clone())
            .identity(identity)
            .maybe_tls_options(self.tls.clone())
            .maybe_api_key(self.api_key.clone())
            .retry_options(if impatient {
                RetryOptions::no_retries()
            } else {
                RetryOptions::default()
            })
            .dns_load_balancing(None)
            .build();
        let connection = tokio::time::timeout(CONNECT_LIMIT, Connection::connect(options)).await;
        let connection = connection
            .map_err(|error| self.failure(&error))?
            .map_err(|error| self.failure(&error))?;
        Client::new(connection, ClientOptions::new(self.namespace.clone()).build())
            .map_err(|error| self.failure(&error))
    }

    /// It gives the innermost cause, which is the one that says something.
    pub(crate) fn failure(&self, error: &(dyn std::error::Error + 'static)) -> Error {
        let cause =
            std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
        let problem = match cause.downcast_ref::<Status>() {
            Some(status) if !status.message().is_empty() => status.message().to_owned(),
            _ => cause.to_string(),
        };
        Error::Server { server: self.server.clone(), problem }
    }
}

/// Whether the server will answer the same to the same call, however long px waits.
pub(crate) fn is_refusal(status: &Status) -> bool {
    use Code::{
        FailedPrecondition, InvalidArgument, PermissionDenied, Unauthenticated, Unimplemented,
    };
    matches!(
        status.code(),
        InvalidArgument | PermissionDenied | Unauthenticated | Unimplemented | FailedPrecondition
    )
}
