//! A server on loopback that answers as a test says, with paging and tags as GitHub and GitLab document it.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::{Arc, Mutex};

use px_core::agents::Environment;
use px_tests::{Dir, World};
use serde_json::{Value, json};
use tiny_http::{Header, Request, Response, Server};

/// Far fewer than a client asks for.
const PAGE_SIZE: usize = 2;

pub(super) struct Reply {
    pub(super) status: u16,
    pub(super) headers: Vec<(&'static str, String)>,
    /// A text is sent as it is, and null as nothing.
    pub(super) body: Value,
}

impl From<Value> for Reply {
    fn from(body: Value) -> Self {
        Self { status: if body.is_null() { 204 } else { 200 }, headers: Vec::new(), body }
    }
}

type Route = (String, Box<dyn FnMut(&Value) -> Reply + Send>);

#[derive(Default)]
struct State {
    routes: Vec<Route>,
    /// The method and the path of each, and its body.
    requests: Vec<(String, Value)>,
    /// How many count against a rate limit: all that got more than "not modified".
    counted: usize,
}

pub(super) struct StandIn {
    pub(super) url: String,
    server: Arc<Server>,
    state: Arc<Mutex<State>>,
}

impl StandIn {
    /// Routes are named without `root`.
    pub(super) fn start(root: &'static str) -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let own =
            Self { url: format!("http://{}", server.server_addr()), server, state: Arc::default() };
        let server = Arc::clone(&own.server);
        let state = Arc::clone(&own.state);
        std::thread::spawn(move || {
            server.incoming_requests().for_each(|it| answer(it, root, &state))
        });
        own
    }

    /// The world with `program`, whose every request goes to this server.
    pub(super) fn serve(&self, world: &World, program: &str) -> Dir {
        with_program(world, program, &self.url)
    }

    pub(super) fn environment(&self, world: &World, program: &str) -> Environment {
        self.serve(world, program).env.into_iter().collect()
    }

    pub(super) fn set(&self, route: &str, body: Value) {
        self.on(route, move |_| body.clone().into());
    }

    pub(super) fn on(&self, route: &str, reply: impl FnMut(&Value) -> Reply + Send + 'static) {
        self.state.lock().unwrap().routes.insert(0, (route.into(), Box::new(reply)));
    }

    pub(super) fn refuse(&self, route: &str, status: u16, headers: &[(&'static str, &str)]) {
        let headers: Vec<_> =
            headers.iter().map(|(name, value)| (*name, (*value).to_owned())).collect();
        self.on(route, move |_| Reply {
            status,
            headers: headers.clone(),
            body: json!({"message": "Refused"}),
        });
    }

    pub(super) fn counted(&self) -> usize {
        self.state.lock().unwrap().counted
    }

    /// The body of each request to `route`.
    pub(super) fn received(&self, route: &str) -> Vec<Value> {
        let state = self.state.lock().unwrap();
        state.requests.iter().filter(|(to, _)| to == route).map(|(_, body)| body.clone()).collect()
    }
}

/// The world with `gh` or `glab`, which reaches nothing but `url`.
pub(super) fn with_program(world: &World, program: &str, url: &str) -> Dir {
    world.install(program);
    let vars = [
        ("GH_ENTERPRISE_TOKEN", "dummy"),
        ("GITLAB_TOKEN", "dummy"),
        ("GH_NO_UPDATE_NOTIFIER", "1"),
        ("GH_TELEMETRY", "false"),
        ("GLAB_CHECK_UPDATE", "false"),
        ("GLAB_SEND_TELEMETRY", "false"),
        ("HTTPS_PROXY", url),
    ];
    vars.iter().fold(Dir::clone(world), |dir, (name, value)| dir.with(name, value))
}

impl Drop for StandIn {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn answer(mut request: Request, root: &str, state: &Mutex<State>) {
    let url = request.url().to_owned();
    let (path, query) = url.split_once('?').unwrap_or((&url, ""));
    let route = format!("{} {}", request.method(), path.strip_prefix(root).unwrap_or(path));
    let body: Value = serde_json::from_reader(request.as_reader()).unwrap_or_default();
    let has_token = request.headers().iter().any(|header| header.value.as_str().ends_with("dummy"));

    let mut state = state.lock().unwrap();
    let found = state.routes.iter_mut().find(|(known, _)| has_token && *known == route.trim());
    let missing = Reply { status: 404, headers: Vec::new(), body: json!({"message": "Not Found"}) };
    let mut reply = found.map_or(missing, |(_, reply)| reply(&body));
    state.requests.push((route, body));

    if let Some(items) = reply.body.as_array_mut() {
        let page: usize =
            query.split('&').find_map(|it| it.strip_prefix("page=")?.parse().ok()).unwrap_or(1);
        let relation = if items.len() > page * PAGE_SIZE { "next" } else { "first" };
        reply.headers.push(("Link", format!("<{path}?page={}>; rel=\"{relation}\"", page + 1)));
        *items = items.iter().skip((page - 1) * PAGE_SIZE).take(PAGE_SIZE).cloned().collect();
    }
    let (kind, text) = match reply.body {
        Value::Null => ("text/plain", String::new()),
        Value::String(text) => ("text/plain", text),
        json => ("application/json", json.to_string()),
    };
    let tag = format!("W/\"{:x}\"", BuildHasherDefault::<DefaultHasher>::new().hash_one(&text));
    let is_known = |it: &Header| it.field.equiv("If-None-Match") && it.value == *tag;
    if reply.status == 200 && request.headers().iter().any(is_known) {
        reply.status = 304;
    } else {
        state.counted += 1;
    }
    reply.headers.push(("ETag", tag));
    reply.headers.push(("Content-Type", kind.into()));
    let mut response = Response::from_data(text).with_status_code(reply.status);
    for (name, value) in reply.headers {
        response.add_header(Header::from_bytes(name, value).unwrap());
    }
    let _ = request.respond(response);
}
