//! `workers` in `agents.json`.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

/// Where `px worker` and `--on-workers` meet.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Workers")]
#[non_exhaustive]
pub struct WorkerSettings {
    /// The Temporal server, as `host:port`.
    pub server: String,
    /// The git repository that code and prompts travel through.
    pub exchange: String,
    /// Temporal's namespace; by default, `default`.
    pub namespace: Option<String>,
    /// The name that a team's workers share; by default, `px`.
    pub queue: Option<String>,
    /// Connect with TLS. `{}` trusts the system's authorities.
    pub tls: Option<Tls>,
    /// A file with an API key, in place of `TEMPORAL_API_KEY`. A key turns TLS on beyond loopback.
    pub api_key_file: Option<PathBuf>,
    /// Allow a connection without TLS beyond loopback.
    #[serde(default)]
    pub allow_plain: bool,
}

/// Files in PEM form. A relative path starts in the folder of `agents.json`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Tls {
    /// The authority that signed the server's certificate.
    pub ca: Option<PathBuf>,
    /// This machine's certificate.
    pub cert: Option<PathBuf>,
    /// Its private key.
    pub key: Option<PathBuf>,
    /// The name in the server's certificate, if that is not its host's.
    pub server_name: Option<String>,
}
