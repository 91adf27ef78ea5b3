//! Getting a request to a forge's API.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use px_agents::process::{Activity, Process};
use px_agents::{CancellationToken, Environment, text};
use reqwest::{Method, Url};
use serde_json::Value;

use crate::{Error, Result};

const TIMEOUT: Duration = Duration::from_secs(30);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Of a longer answer, which only a log can be, about this much of the end is kept.
const MAX_ANSWER_BYTES: usize = 16 << 20;
/// Since 2.97, `gh` prints no log that has colours without this. Earlier ones refuse it.
const ESCAPES_FLAG: &str = "--allow-escape-sequences";

pub(crate) enum Transport {
    Http {
        client: reqwest::Client,
        token: String,
    },
    /// `gh` or `glab`, whose `api` commands take the same arguments.
    Program {
        path: PathBuf,
        env: Environment,
        takes_escapes_flag: AtomicBool,
    },
}

#[derive(Clone)]
pub(crate) struct Response {
    pub(crate) status: u16,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) body: Vec<u8>,
}

impl Transport {
    pub(crate) fn http(token: &str) -> Result<Self> {
        let client = reqwest::Client::builder().timeout(TIMEOUT).connect_timeout(CONNECT_TIMEOUT);
        Ok(Self::Http { client: client.build().map_err(unreachable)?, token: token.into() })
    }

    pub(crate) fn program(name: &'static str, env: Environment) -> Result<Self> {
        let path = env.find_program(name, Path::new("/")).ok_or(Error::NoProgram(name))?;
        // Colours would spoil the JSON.
        Ok(Self::Program {
            path,
            env: env.without(&["CLICOLOR_FORCE", "GH_FORCE_TTY"]).with("NO_COLOR", "1"),
            takes_escapes_flag: AtomicBool::new(name == "gh"),
        })
    }

    /// With `known`, the tag of an earlier answer, the forge may answer 304 and nothing more.
    pub(crate) async fn send(
        &self,
        method: &Method,
        path: &str,
        body: Option<&Value>,
        known: Option<&str>,
    ) -> Result<Response> {
        let mut answer = Vec::new();
        match self {
            Self::Http { client, token } => {
                let mut call = client.request(method.clone(), path).bearer_auth(token);
                if let Some(body) = body {
                    call = call.json(body);
                }
                if let Some(tag) = known {
                    call = call.header("If-None-Match", tag);
                }
                let mut response = call.send().await.map_err(unreachable)?;
                while let Some(bytes) = response.chunk().await.map_err(unreachable)? {
                    keep(&mut answer, &bytes);
                }
                let headers = response.headers().iter();
                let headers = headers.filter_map(|(name, value)| {
                    Some((name.to_string(), value.to_str().ok()?.into()))
                });
                Ok(Response {
                    status: response.status().as_u16(),
                    headers: headers.collect(),
                    body: answer,
                })
            }
            Self::Program { path: program, env, takes_escapes_flag } => {
                let has_flag = takes_escapes_flag.load(Ordering::Relaxed);
                let input = ["--input", "-", "--header", "Content-Type: application/json"];
                let mut process = Process::new(program, Path::new("/"), env)
                    .args(["api", "--method", method.as_str(), path, "--include"])
                    .args(has_flag.then_some(ESCAPES_FLAG))
                    .args(known.map(|tag| format!("--header=If-None-Match: {tag}")))
                    .args(body.iter().flat_map(|_| input));
                process.input = body.map(|body| body.to_string().into()).unwrap_or_default();
                process.time_limit = Some(TIMEOUT);
                let never = CancellationToken::new();
                let finished = process.run(&never, |activity| {
                    if let Activity::Stdout(bytes) = activity {
                        keep(&mut answer, bytes);
                    }
                });
                let finished = finished.await.map_err(unreachable)?;
                if has_flag && finished.stderr.contains(&format!("unknown flag: {ESCAPES_FLAG}")) {
                    takes_escapes_flag.store(false, Ordering::Relaxed);
                    return Box::pin(self.send(method, path, body, known)).await;
                }
                // A program that fails after a good status has not printed the whole answer.
                let is_whole = |it: &Response| it.status >= 300 || finished.ending.is_success();
                match Response::printed(&answer).filter(is_whole) {
                    Some(response) => Ok(response),
                    None if finished.ending.is_success() => {
                        Ok(Response { status: 200, headers: Vec::new(), body: answer })
                    }
                    None => {
                        let said = text::headline(&text::one_line(&finished.stderr), 300);
                        Err(Error::Unreachable(format!("{said} ({})", finished.ending)))
                    }
                }
            }
        }
    }
}

impl Response {
    /// Reads what `--include` prints: a status line, headers, an empty line and the body.
    fn printed(bytes: &[u8]) -> Option<Self> {
        let mut lines = bytes.strip_prefix(b"HTTP/")?.split_inclusive(|byte| *byte == b'\n');
        let status = str::from_utf8(lines.next()?).ok()?.split_whitespace().nth(1)?.parse().ok()?;
        let head =
            lines.by_ref().map(String::from_utf8_lossy).take_while(|line| !line.trim().is_empty());
        let headers = head.filter_map(|line| {
            line.split_once(':').map(|(name, value)| (name.into(), value.trim().into()))
        });
        Some(Self { status, headers: headers.collect(), body: lines.collect::<Vec<_>>().concat() })
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        let found = self.headers.iter().find(|(own, _)| own.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str())
    }
}

fn keep(answer: &mut Vec<u8>, bytes: &[u8]) {
    answer.extend_from_slice(bytes);
    if answer.len() > 2 * MAX_ANSWER_BYTES {
        answer.drain(..MAX_ANSWER_BYTES);
    }
}

/// A server's address, and its host with any port.
pub(crate) fn server(base_url: &str) -> Result<(String, String)> {
    let url =
        Url::parse(base_url.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let url = url.ok_or_else(|| Error::InvalidAddress(base_url.to_owned()))?;
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    let host = format!("{}{port}", url.host_str().unwrap_or_default());
    Ok((url.as_str().trim_end_matches('/').to_owned(), host))
}

/// The innermost cause is the one that says "connection refused".
fn unreachable(error: impl std::error::Error + 'static) -> Error {
    let causes =
        std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    Error::Unreachable(causes.last().map(ToString::to_string).unwrap_or_default())
}
