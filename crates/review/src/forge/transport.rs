//! Getting a request to a forge's API.

use std::path::{Path, PathBuf};
use std::time::Duration;

use px_agents::process::{Activity, Process};
use px_agents::{CancellationToken, Environment, text};
use serde_json::Value;

use super::ForgeError;

const TIMEOUT: Duration = Duration::from_secs(30);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub(super) enum Method {
    Get,
    Post,
    Patch,
}

pub(super) enum Transport {
    Http { client: reqwest::Client, api: String, token: String },
    Gh { program: PathBuf, env: Environment },
}

impl Transport {
    pub(super) fn http(base_url: &str, token: &str) -> Result<Self, ForgeError> {
        let client = reqwest::Client::builder().timeout(TIMEOUT).connect_timeout(CONNECT_TIMEOUT);
        let api = format!("{}/api/v1", base_url.trim_end_matches('/'));
        Ok(Self::Http { client: client.build().map_err(unreachable)?, api, token: token.into() })
    }

    pub(super) fn gh(env: &Environment) -> Result<Self, ForgeError> {
        let program = env.find_program("gh", Path::new("/"));
        let missing = || ForgeError::Unreachable("the gh program is not on the PATH".into());
        Ok(Self::Gh { program: program.ok_or_else(missing)?, env: env.clone() })
    }

    pub(super) async fn send(
        &self,
        method: Method,
        path: &str,
        body: Option<Value>,
    ) -> Result<Vec<u8>, ForgeError> {
        let method = match method {
            Method::Get => reqwest::Method::GET,
            Method::Post => reqwest::Method::POST,
            Method::Patch => reqwest::Method::PATCH,
        };
        let request = format!("{method} {path}");
        let refused =
            |answer: &str| ForgeError::Refused { request, answer: text::headline(answer, 300) };
        match self {
            Self::Http { client, api, token } => {
                let mut call = client.request(method, format!("{api}/{path}")).bearer_auth(token);
                if let Some(body) = &body {
                    call = call.json(body);
                }
                let response = call.send().await.map_err(unreachable)?;
                let status = response.status();
                let bytes = response.bytes().await.map_err(unreachable)?;
                match status.is_success() {
                    true => Ok(bytes.into()),
                    false => Err(refused(&format!("{status} {}", String::from_utf8_lossy(&bytes)))),
                }
            }
            Self::Gh { program, env } => {
                let mut process = Process::new(program, Path::new("/"), env)
                    .args(["api", "--method", method.as_str(), path])
                    .args(body.iter().flat_map(|_| ["--input", "-"]));
                process.input = body.map(|body| body.to_string().into()).unwrap_or_default();
                process.time_limit = Some(TIMEOUT);
                let mut answer = Vec::new();
                let never = CancellationToken::new();
                let finished = process.run(&never, |activity| {
                    if let Activity::Stdout(bytes) = activity {
                        answer.extend_from_slice(bytes);
                    }
                });
                let finished = finished.await.map_err(unreachable)?;
                match finished.ending.is_success() {
                    true => Ok(answer),
                    false => {
                        Err(refused(&format!("{} ({})", finished.stderr.trim(), finished.ending)))
                    }
                }
            }
        }
    }
}

/// The innermost cause is the one that says "connection refused".
fn unreachable(error: impl std::error::Error + 'static) -> ForgeError {
    let causes =
        std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    ForgeError::Unreachable(causes.last().map(ToString::to_string).unwrap_or_default())
}
