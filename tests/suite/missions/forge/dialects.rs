//! A server on loopback that speaks as GitHub or GitLab document it, and keeps its state in a real
//! Gitea. So one scene can be played for all three clients.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tiny_http::{Header, Response};

use super::server::Server;

/// When `stranger` edited an issue, by its number. Gitea's API does not say.
pub(super) type Edits = Arc<Mutex<HashMap<String, String>>>;

/// The body, or the status of a refusal.
type Answer = Result<Value, u16>;

pub(super) struct Translator {
    pub(super) url: String,
    server: Arc<tiny_http::Server>,
}

struct Gitea {
    url: String,
    token: String,
    edits: Edits,
    client: reqwest::Client,
    runtime: tokio::runtime::Runtime,
}

impl Translator {
    pub(super) fn start(gitea: &Server, edits: &Edits) -> Self {
        let server = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let own =
            Self { url: format!("http://{}", server.server_addr()), server: Arc::clone(&server) };
        let gitea = Gitea {
            url: format!("{}/api/v1/repos/agent/app", gitea.url),
            token: gitea.token("agent").into(),
            edits: Arc::clone(edits),
            client: reqwest::Client::builder()
                .no_proxy()
                .pool_max_idle_per_host(0)
                .build()
                .unwrap(),
            runtime: tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap(),
        };
        std::thread::spawn(move || {
            for mut request in server.incoming_requests() {
                let body = serde_json::from_reader(request.as_reader()).unwrap_or_default();
                let method = request.method().as_str();
                let (path, query) = request.url().split_once('?').unwrap_or((request.url(), ""));
                let answer = match path.strip_prefix("/api/v4/projects/agent%2Fapp") {
                    Some(path) => gitea.as_gitlab(method, path, query, &body),
                    None => gitea.as_github(
                        method,
                        path.trim_start_matches("/api/v3/repos/agent/app"),
                        query,
                        &body,
                    ),
                };
                let status = answer.as_ref().err().copied().unwrap_or(200);
                let text = answer.unwrap_or(json!({"message": "Refused"})).to_string();
                let kind = Header::from_bytes("Content-Type", "application/json").unwrap();
                let _ = request
                    .respond(Response::from_data(text).with_status_code(status).with_header(kind));
            }
        });
        own
    }
}

impl Drop for Translator {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn each(list: &Value, translate: impl Fn(&Value) -> Option<Value>) -> Value {
    list.as_array().into_iter().flatten().filter_map(translate).collect()
}

impl Gitea {
    fn send(&self, method: &str, path: &str, body: &Value) -> Answer {
        let request = self.client.request(method.parse().unwrap(), format!("{}{path}", self.url));
        self.runtime.block_on(async {
            let response =
                request.bearer_auth(&self.token).json(body).send().await.map_err(|_| 502_u16)?;
            match response.status() {
                status if status.is_success() => Ok(response.json().await.unwrap_or_default()),
                status => Err(status.as_u16()),
            }
        })
    }

    fn get(&self, path: &str) -> Answer {
        self.send("GET", path, &Value::Null)
    }

    fn labellings(&self, issue: &str, query: &str, translate: impl Fn(&Value) -> Value) -> Answer {
        let is_labelling = |it: &Value| it["type"] == "label" && it["body"] == "1";
        let all = if query.contains("page=1&") {
            self.get(&format!("/issues/{issue}/timeline?page=1&limit=50"))?
        } else {
            Value::Null
        };
        Ok(each(&all, |it| is_labelling(it).then(|| translate(it))))
    }

    fn edited_at(&self, issue: &str) -> Option<String> {
        self.edits.lock().unwrap().get(issue).cloned()
    }

    fn as_github(&self, method: &str, path: &str, query: &str, body: &Value) -> Answer {
        match path.split('/').skip(1).collect::<Vec<_>>()[..] {
            ["api", "graphql"] => {
                let at = self.edited_at(body["variables"]["id"].as_str().unwrap_or_default());
                Ok(json!({"data": {"node": {"lastEditedAt": at, "editor": {"login": "stranger"}}}}))
            }
            ["issues", issue, "events"] => self.labellings(issue, query, |it| {
                json!({"id": it["id"], "event": "labeled", "actor": it["user"], "label": it["label"], "created_at": it["created_at"]})
            }),
            ["issues", issue] => self.get(path).map(|mut found| {
                found["node_id"] = issue.into();
                found
            }),
            ["pulls", _, "comments"] | ["commits", _, "check-runs"] | ["actions", ..] => Ok(Value::Null),
            _ => self.send(method, &format!("{path}?{query}"), body),
        }
    }

    fn as_gitlab(&self, method: &str, path: &str, query: &str, body: &Value) -> Answer {
        let listed = format!("?type=issues&{}", query.replace("state=opened", "state=open"));
        let user = |it: &Value| json!({"id": it["user"]["id"], "username": it["user"]["login"]});
        let state = |it: &Value| match () {
            () if it["merged"] == true => "merged",
            () if it["state"] == "open" => "opened",
            () => "closed",
        };
        let issue = |it: &Value| {
            json!({"id": it["id"], "iid": it["number"], "title": it["title"], "description": it["body"], "state": state(it),
                   "updated_at": it["updated_at"], "user_notes_count": it["comments"],
                   "labels": each(&it["labels"], |label| Some(label["name"].clone()))})
        };
        let request = |it: &Value| {
            json!({"id": it["id"], "iid": it["number"], "title": it["title"], "web_url": it["html_url"], "state": state(it),
                   "sha": it["head"]["sha"], "squash_commit_sha": it["merge_commit_sha"], "updated_at": it["updated_at"],
                   "has_conflicts": it["mergeable"] == false, "source_project_id": 1, "target_project_id": 1})
        };
        let latest_status = |number: &str| {
            let head =
                self.get(&format!("/pulls/{number}"))?["head"]["sha"].as_str().unwrap().to_owned();
            Ok::<_, u16>(self.get(&format!("/commits/{head}/statuses"))?[0].clone())
        };
        match (method, &path.split('/').skip(1).collect::<Vec<_>>()[..]) {
            (_, ["issues"]) => Ok(each(&self.get(&format!("/issues{listed}"))?, |it| Some(issue(it)))),
            (_, ["issues", _]) => Ok(issue(&self.get(path)?)),
            (_, ["issues", number, "resource_label_events"]) => self.labellings(number, query, |it| {
                json!({"id": it["id"], "action": "add", "user": user(it), "label": it["label"], "created_at": it["created_at"]})
            }),
            ("GET", [_, number, "notes"]) => {
                let note = |it: &Value| Some(json!({"id": it["id"], "author": user(it), "body": it["body"], "system": false}));
                let mut notes = each(&self.get(&format!("/issues/{number}/comments"))?, note);
                let edit = self.edited_at(number).map(|at| {
                    json!({"id": 0, "author": {"id": 3}, "body": "changed the description", "system": true, "created_at": at})
                });
                notes.as_array_mut().unwrap().extend(edit);
                Ok(notes)
            }
            (_, [_, number, "notes"]) => self.send(method, &format!("/issues/{number}/comments"), body),
            (_, [_, _, "notes", id]) => self.send(&method.replace("PUT", "PATCH"), &format!("/issues/comments/{id}"), body),
            (_, ["members", "all", id]) => Ok(json!({"access_level": if *id == "3" { 20 } else { 30 }})),
            ("GET", ["merge_requests"]) => {
                let branch = query.split('&').find_map(|it| it.strip_prefix("source_branch="));
                let is_wanted = |it: &Value| branch.is_none_or(|branch| it["head"]["ref"] == branch.replace("%2F", "/"));
                Ok(each(&self.get(&format!("/pulls{listed}"))?, |it| is_wanted(it).then(|| request(it))))
            }
            ("GET", ["merge_requests", number]) => {
                let mut found = request(&self.get(&format!("/pulls/{number}"))?);
                if found["state"] == "opened" && let Some(status) = latest_status(number)?["status"].as_str() {
                    found["head_pipeline"] = json!({"id": found["iid"], "sha": found["sha"], "status": status.replace("failure", "failed")});
                }
                Ok(found)
            }
            (_, ["merge_requests", ..]) if body["title"].is_string() => {
                let new = json!({"head": body["source_branch"], "base": body["target_branch"], "title": body["title"], "body": body["description"]});
                Ok(request(&self.send(&method.replace("PUT", "PATCH"), &path.replace("merge_requests", "pulls"), &new)?))
            }
            (_, ["pipelines", number, "jobs"]) => Ok(json!([{"id": number.parse::<u64>().unwrap(), "name": "ci"}])),
            (_, ["jobs", number, "trace"]) => Ok(latest_status(number)?["description"].clone()),
            _ => Err(404),
        }
    }
}
