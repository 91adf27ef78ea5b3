//! As much of Gitea's API as `px watch` uses, in memory, so that a benchmark measures px alone.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Result, anyhow};
use px_tests::Dir;
use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};

const TIME: &str = "2020-01-01T00:00:00Z";

pub(super) struct Forge {
    pub(super) url: String,
    state: Arc<Mutex<State>>,
}

pub(super) struct State {
    /// The bare repository.
    repo: Dir,
    /// Issues and pull requests, by number.
    items: BTreeMap<u64, Value>,
    /// The one comment of each issue, whose id is the issue's number.
    comments: BTreeMap<u64, Value>,
    pub(super) requests: usize,
    pub(super) polls: usize,
    pub(super) pulls: usize,
    pub(super) merged: usize,
}

impl Forge {
    pub(super) fn start(repo: Dir) -> Result<Self> {
        let server = Server::http("127.0.0.1:0").map_err(|error| anyhow!(error))?;
        let state = State {
            repo,
            items: BTreeMap::new(),
            comments: BTreeMap::new(),
            requests: 0,
            polls: 0,
            pulls: 0,
            merged: 0,
        };
        let forge =
            Self { url: format!("http://{}", server.server_addr()), state: Arc::new(state.into()) };
        let state = Arc::clone(&forge.state);
        std::thread::spawn(move || {
            for mut request in server.incoming_requests() {
                let body = serde_json::from_reader(request.as_reader()).unwrap_or_default();
                let path = request.url().split('?').next().unwrap_or_default();
                let path: Vec<_> =
                    path.split('/').skip("/api/v1/repos/own/app".split('/').count()).collect();
                let answer = lock(&state).answer(request.method().as_str(), &path, &body);
                let last_page = Header::from_bytes("Link", "").into_iter();
                let _ = request.respond(
                    last_page
                        .fold(Response::from_string(answer.to_string()), Response::with_header),
                );
            }
        });
        Ok(forge)
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

impl State {
    pub(super) fn open_issue(&mut self) {
        self.add(json!({"title": "Work", "body": "Do it.", "labels": [{"name": "px"}]}));
    }

    fn add(&mut self, mut item: Value) -> u64 {
        let number = self.items.len() as u64 + 1;
        let fields = [
            ("id", json!(number)),
            ("number", json!(number)),
            ("state", json!("open")),
            ("updated_at", json!(TIME)),
        ];
        fields.into_iter().for_each(|(key, value)| item[key] = value);
        self.items.insert(number, item);
        number
    }

    fn item(&self, number: u64) -> Value {
        let mut item = self.items.get(&number).cloned().unwrap_or_default();
        if let Some(branch) = item["head"]["ref"].as_str().filter(|_| item["state"] == "open") {
            item["head"]["sha"] = self.repo.read(&format!("refs/heads/{branch}")).trim().into();
        }
        item
    }

    fn answer(&mut self, method: &str, path: &[&str], body: &Value) -> Value {
        self.requests += 1;
        let number = path.iter().find_map(|part| part.parse().ok()).unwrap_or_default();
        match (method, path) {
            ("GET", [kind @ ("issues" | "pulls")]) => {
                self.polls += usize::from(*kind == "issues");
                let open = self.items.iter().filter(|(_, it)| {
                    it["state"] == "open" && it["head"].is_null() == (*kind == "issues")
                });
                open.map(|(number, _)| self.item(*number)).collect()
            }
            ("GET", ["issues", _, "timeline"]) => {
                let label = json!({"id": 0, "type": "label", "body": "1", "label": {"name": "px"}, "created_at": TIME});
                std::iter::once(label).chain(self.comments.get(&number).cloned()).collect()
            }
            ("GET", ["collaborators", ..]) => json!({"permission": "write"}),
            ("POST", ["issues", _, "comments"]) | ("PATCH", ["issues", "comments", _]) => {
                let comment = json!({"id": number, "type": "comment", "body": body["body"], "created_at": TIME});
                self.comments.insert(number, comment.clone());
                comment
            }
            ("POST", ["pulls"]) => {
                self.pulls += 1;
                let head = json!({"ref": body["head"], "repo": {"full_name": "own/app"}});
                let number =
                    self.add(json!({"title": body["title"], "body": body["body"], "head": head}));
                self.item(number)
            }
            ("POST", ["pulls", _, "merge"]) => self.merge(number),
            (_, ["issues" | "pulls", _]) => self.item(number),
            (_, [] | ["branches", ..]) => json!({}),
            _ => json!([]),
        }
    }

    fn merge(&mut self, number: u64) -> Value {
        let mut pull = self.item(number);
        let head = pull["head"]["sha"].as_str().unwrap_or_default();
        let squash = self.repo.git(&format!(
            "commit-tree -p main -m Work $(git merge-tree --write-tree main {head})"
        ));
        self.repo.git(&format!("update-ref refs/heads/main {squash}"));
        let closes = pull["body"]
            .as_str()
            .and_then(|it| it.strip_prefix("Closes #")?.lines().next()?.parse().ok());
        if let Some(issue) = closes.and_then(|issue| self.items.get_mut(&issue)) {
            issue["state"] = "closed".into();
        }
        pull["state"] = "closed".into();
        pull["merged_at"] = TIME.into();
        pull["merge_commit_sha"] = squash.into();
        self.items.insert(number, pull);
        self.merged += 1;
        Value::Null
    }
}
