//! A stand-in model on loopback, which follows a script.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Result, anyhow};
use serde_json::{Value, json};

use super::Program;
use super::dialect::{Output, Refusal, Response};

/// One reply of the model.
#[derive(Clone, Debug)]
pub(super) enum Move {
    Read(&'static str),
    Write(&'static str, &'static str),
    Shell(&'static str),
    Say(&'static str),
    /// A structured answer, through the program's own means where the request offers one.
    Answer(Value),
    /// It is repeated for as long as the program asks.
    Refuse(Refusal),
}

/// A request for the model's next move.
#[derive(Clone)]
pub(super) struct Request {
    /// Which start of the program made it, from 1.
    pub(super) run: usize,
    pub(super) body: Value,
}

impl Request {
    /// Whether any string in it holds `part`.
    pub(super) fn has(&self, part: &str) -> bool {
        fn has(value: &Value, part: &str) -> bool {
            match value {
                Value::String(text) => text.contains(part),
                Value::Array(items) => items.iter().any(|item| has(item, part)),
                Value::Object(fields) => fields.values().any(|field| has(field, part)),
                _ => false,
            }
        }
        has(&self.body, part)
    }
}

struct State {
    program: Program,
    /// The folder with an entry for each start of the program.
    starts: PathBuf,
    runs: Vec<VecDeque<Move>>,
    requests: Vec<Request>,
    replies: usize,
}

pub(super) struct Model {
    server: Arc<tiny_http::Server>,
    state: Arc<Mutex<State>>,
}

impl Model {
    /// `runs` has the moves for each start of the program. Everything that it is asked goes to `log`.
    pub(super) fn start(
        program: Program,
        runs: Vec<Vec<Move>>,
        starts: PathBuf,
        log: PathBuf,
    ) -> Result<Self> {
        let server =
            Arc::new(tiny_http::Server::http("127.0.0.1:0").map_err(|error| anyhow!(error))?);
        let runs = runs.into_iter().map(Into::into).collect();
        let state =
            Arc::new(Mutex::new(State { program, starts, runs, requests: Vec::new(), replies: 0 }));
        let model = Self { server: server.clone(), state: state.clone() };
        std::thread::spawn(move || {
            for mut request in server.incoming_requests() {
                let body: Value =
                    serde_json::from_reader(std::io::BufReader::new(request.as_reader()))
                        .unwrap_or_default();
                let line = json!({"url": request.url(), "body": body});
                let _ = px_core::agents::store::append(&log, format!("{line}\n").as_bytes());
                let Response { status, headers, body } = lock(&state).respond(request.url(), body);
                let mut response = tiny_http::Response::from_string(body).with_status_code(status);
                headers
                    .into_iter()
                    .filter_map(|(name, value)| tiny_http::Header::from_bytes(name, value).ok())
                    .for_each(|header| response.add_header(header));
                // The program may have been ended meanwhile.
                let _ = request.respond(response);
            }
        });
        Ok(model)
    }

    pub(super) fn url(&self) -> String {
        format!("http://{}", self.server.server_addr())
    }

    pub(super) fn requests(&self) -> Vec<Request> {
        lock(&self.state).requests.clone()
    }

    /// Whether every move of the script was asked for.
    pub(super) fn is_played_out(&self) -> bool {
        lock(&self.state).runs.iter().all(VecDeque::is_empty)
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

impl State {
    fn respond(&mut self, path: &str, body: Value) -> Response {
        let program = self.program;
        let dialect = self.program.dialect();
        if !dialect.generates(path) {
            return Response::json(
                404,
                &json!({"error": {"message": "the stand-in has no such thing"}}),
            );
        }
        self.replies += 1;
        let run = self.starts.read_dir().map_or(0, Iterator::count);
        // A request with no tools is the program's own, for a title or the like.
        let Some(tools) = body["tools"].as_array().filter(|tools| !tools.is_empty()) else {
            return dialect.stream(&Output::Text("A title".into()), self.replies);
        };
        let has_answer_tool = tools.iter().any(|tool| tool["name"] == "StructuredOutput");
        self.requests.push(Request { run, body });
        let mut spare = VecDeque::new();
        let moves = self.runs.get_mut(run.wrapping_sub(1)).unwrap_or(&mut spare);
        let call = |(name, input)| Output::Call(name, input);
        let output = match moves.pop_front().unwrap_or(Move::Say("There is no more.")) {
            Move::Read(path) => call(program.read(path)),
            Move::Write(path, text) => call(program.write(path, text)),
            Move::Shell(command) => call(program.shell(command)),
            Move::Say(text) => Output::Text(text.into()),
            Move::Answer(answer) if has_answer_tool => Output::Call("StructuredOutput", answer),
            Move::Answer(answer) => Output::Text(answer.to_string()),
            Move::Refuse(refusal) => {
                moves.push_front(Move::Refuse(refusal));
                return dialect.refuse(refusal);
            }
        };
        dialect.stream(&output, self.replies)
    }
}
