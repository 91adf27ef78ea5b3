//! Calls to one repository's API: paging, rate limits and empty answers.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use clru::CLruCache;
use px_agents::text::{headline, one_line};
use reqwest::Method;
use serde_json::Value;

use crate::transport::{Response, Transport};
use crate::{Error, Result};

const PAGE_SIZE: usize = 50;
/// A server that never runs out of pages would otherwise be read for ever.
const MAX_PAGES: usize = 200;
/// A rate limit that ends this soon is waited out, this often.
const MAX_WAIT: Duration = Duration::from_secs(20);
const WAITS: u32 = 3;
/// A longer answer is a log, which is read once.
const MAX_KEPT_BYTES: usize = 1 << 20;

const KEPT_ANSWERS: NonZeroUsize = NonZeroUsize::new(512).unwrap();

/// The last answer for each path.
type Answers = CLruCache<String, Response>;

pub(crate) struct Api {
    transport: Transport,
    /// What goes before a path of the repository.
    pub(crate) root: String,
    /// GitHub counts no request against the rate limit whose answer is still the same.
    answers: Mutex<Answers>,
}

impl Api {
    pub(crate) fn new(transport: Transport, root: String) -> Self {
        Self { transport, root, answers: Mutex::new(Answers::new(KEPT_ANSWERS)) }
    }

    pub(crate) async fn get(&self, path: &str) -> Result<Value> {
        json(&self.request(Method::GET, &format!("{}{path}", self.root), None).await?)
    }

    /// Like [`Self::get`], for what may not exist or not be shown to this user.
    pub(crate) async fn find(&self, path: &str) -> Result<Value> {
        absent_as_none(self.get(path).await).map(Option::unwrap_or_default)
    }

    pub(crate) async fn text(&self, path: &str) -> Result<Option<String>> {
        let response = self.request(Method::GET, &format!("{}{path}", self.root), None).await;
        Ok(absent_as_none(response)?.map(|it| String::from_utf8_lossy(&it.body).into_owned()))
    }

    pub(crate) async fn send(&self, method: Method, path: &str, body: Value) -> Result<Value> {
        self.send_to(method, &format!("{}{path}", self.root), body).await
    }

    /// It is no error if that is gone already.
    pub(crate) async fn delete(&self, path: &str) -> Result<()> {
        match self.request(Method::DELETE, &format!("{}{path}", self.root), None).await {
            Err(Error::Refused { status: 404, .. }) => Ok(()),
            deleted => deleted.map(drop),
        }
    }

    /// For a path that is not the repository's.
    pub(crate) async fn send_to(&self, method: Method, path: &str, body: Value) -> Result<Value> {
        json(&self.request(method, path, Some(&body)).await?)
    }

    pub(crate) async fn list(&self, path: &str) -> Result<Vec<Value>> {
        self.list_in(path, "").await
    }

    /// Like [`Self::list_in`], for what may not exist or not be shown to this user.
    pub(crate) async fn find_list(&self, path: &str, pointer: &str) -> Result<Option<Vec<Value>>> {
        absent_as_none(self.list_in(path, pointer).await)
    }

    /// Reads the list at the JSON `pointer`, until a page brings nothing new or says that it is the
    /// last. A short page proves nothing, because servers cap the size, and some of Forgejo's lists
    /// give everything on every page.
    pub(crate) async fn list_in(&self, path: &str, pointer: &str) -> Result<Vec<Value>> {
        let joint = if path.contains('?') { '&' } else { '?' };
        let mut seen = HashSet::new();
        let mut all = Vec::new();
        for page in 1..=MAX_PAGES {
            let path = format!(
                "{}{path}{joint}page={page}&limit={PAGE_SIZE}&per_page={PAGE_SIZE}",
                self.root
            );
            let response = self.request(Method::GET, &path, None).await?;
            let items = json(&response)?.pointer(pointer).cloned().unwrap_or_default();
            let mut items =
                serde_json::from_value::<Option<Vec<Value>>>(items)?.unwrap_or_default();
            items.retain(|item| seen.insert(item.get("id").unwrap_or(item).to_string()));
            let is_last = items.is_empty()
                || response.header("link").is_some_and(|links| !links.contains("\"next\""));
            all.append(&mut items);
            if is_last {
                break;
            }
        }
        Ok(all)
    }

    fn answers(&self) -> MutexGuard<'_, Answers> {
        self.answers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn request(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Response> {
        for _ in 0..=WAITS {
            let known = self.answers().get(path).filter(|_| method == Method::GET).cloned();
            let tag = known.as_ref().and_then(|known| known.header("etag"));
            let response = self.transport.send(&method, path, body, tag).await?;
            tracing::debug!(%method, path, response.status, "the forge answered");
            // The tag of a page does not change when another page comes after it.
            if let Some(known) = known.filter(|_| response.status == 304) {
                return Ok(Response { body: known.body, ..response });
            }
            let wait = response.header("retry-after");
            // Of a secondary limit, GitHub may give no sign but its message.
            let is_spent = || {
                let said = String::from_utf8_lossy(&response.body).to_lowercase();
                wait.is_some()
                    || response.header("x-ratelimit-remaining") == Some("0")
                    || ["rate limit", "abuse detection"].iter().any(|words| said.contains(words))
            };
            match response.status {
                200..=299 => {
                    let is_kept = method == Method::GET && response.body.len() <= MAX_KEPT_BYTES;
                    if is_kept && response.header("etag").is_some() {
                        self.answers().put(path.into(), response.clone());
                    }
                    return Ok(response);
                }
                status if status == 429 || (status == 403 && is_spent()) => {
                    let wait =
                        wait.and_then(|seconds| seconds.parse().ok()).map(Duration::from_secs);
                    tokio::time::sleep(
                        wait.filter(|it| *it <= MAX_WAIT).ok_or(Error::RateLimited)?,
                    )
                    .await;
                }
                status => {
                    let whole = String::from_utf8_lossy(&response.body);
                    let said = json(&response).unwrap_or_default();
                    let message = said["message"].as_str().filter(|_| said["errors"][0].is_null());
                    let answer = headline(&one_line(message.unwrap_or(&whole)), 300);
                    return Err(Error::Refused {
                        request: format!("{method} {path}"),
                        status,
                        answer,
                    });
                }
            }
        }
        Err(Error::RateLimited)
    }
}

fn json(response: &Response) -> Result<Value> {
    match response.body.trim_ascii() {
        [] => Ok(Value::Null),
        body => Ok(serde_json::from_slice(body)?),
    }
}

pub(crate) fn absent_as_none<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Refused { status: 403 | 404 | 410, .. }) => Ok(None),
        result => result.map(Some),
    }
}

/// Fails unless `repository` is `owner/name`, with at most `groups` more parts before the name.
pub(crate) fn ensure_plain(repository: &str, groups: usize) -> Result<()> {
    let plain = |part: &str| {
        !part.trim_matches('.').is_empty()
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let parts = repository.split('/');
    let is_valid =
        (2..=2 + groups).contains(&parts.clone().count()) && parts.into_iter().all(plain);
    is_valid.then_some(()).ok_or_else(|| Error::InvalidRepository(repository.to_owned()))
}

/// `text` as one part of a path or a query.
pub(crate) fn encoded(text: &str) -> String {
    const RESERVED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
    percent_encoding::utf8_percent_encode(text, RESERVED).to_string()
}

pub(crate) fn time(value: &Value) -> Option<jiff::Timestamp> {
    text(value).parse().ok()
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Those of `values` that say something, each on its own lines.
pub(crate) fn paragraphs(values: &[&Value]) -> String {
    let texts = values.iter().map(|value| text(value).trim()).filter(|text| !text.is_empty());
    texts.collect::<Vec<_>>().join("\n")
}
