//! The providers' streaming APIs, as far as a scripted model needs them.

use jiff::Timestamp;
use serde_json::{Value, json};

/// What every reply says that it used.
pub(super) const INPUT_TOKENS: u64 = 100;
pub(super) const OUTPUT_TOKENS: u64 = 10;
/// How long after a 429 the limit resets.
pub(super) const RESET_SECONDS: i64 = 3 * 3600;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dialect {
    /// OpenAI's Responses.
    Responses,
    /// Anthropic's Messages.
    Messages,
    /// Chat completions, as Mistral and most others serve them.
    Chat,
    /// Google's `generateContent`.
    Gemini,
}

pub(super) enum Output {
    Text(String),
    Call(&'static str, Value),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Refusal {
    UsageLimit,
    BadKey,
    Overloaded,
}

pub(super) struct Response {
    pub(super) status: u16,
    pub(super) headers: Vec<(&'static str, String)>,
    pub(super) body: String,
}

impl Response {
    pub(super) fn json(status: u16, body: &Value) -> Self {
        Self {
            status,
            headers: vec![("content-type", "application/json".into())],
            body: body.to_string(),
        }
    }
}

impl Dialect {
    /// Whether a request to `path` asks for a model's reply.
    pub(super) fn generates(self, path: &str) -> bool {
        let path = path.split('?').next().unwrap_or_default();
        path.ends_with(match self {
            Self::Responses => "/responses",
            Self::Messages => "/messages",
            Self::Chat => "/chat/completions",
            Self::Gemini => ":streamGenerateContent",
        })
    }

    /// `number` makes the reply's ids differ from those of earlier ones.
    pub(super) fn stream(self, output: &Output, number: usize) -> Response {
        let id = format!("reply{number:04}");
        let call_id = format!("call{number:05}");
        let events = match self {
            Self::Responses => responses(output, &id, &call_id),
            Self::Messages => messages(output, &id, &call_id),
            Self::Chat => chat(output, &id, &call_id),
            Self::Gemini => gemini(output),
        };
        let frame = |event: &Value| match event["type"].as_str() {
            Some(name) => format!("event: {name}\ndata: {event}\n\n"),
            None => format!("data: {event}\n\n"),
        };
        let end = if self == Self::Chat { "data: [DONE]\n\n" } else { "" };
        let body = events.iter().map(frame).collect::<String>() + end;
        Response { status: 200, headers: vec![("content-type", "text/event-stream".into())], body }
    }

    pub(super) fn refuse(self, refusal: Refusal) -> Response {
        match refusal {
            Refusal::UsageLimit => self.usage_limit(),
            Refusal::Overloaded => {
                let (status, error) = match self {
                    Self::Messages => {
                        (529, json!({"type": "overloaded_error", "message": "Overloaded"}))
                    }
                    Self::Gemini => (
                        503,
                        json!({"code": 503, "status": "UNAVAILABLE", "message": "Try later."}),
                    ),
                    _ => (503, json!({"type": "server_error", "message": "Try later."})),
                };
                Response::json(status, &json!({"error": error}))
            }
            Refusal::BadKey => {
                let error = match self {
                    Self::Messages => {
                        json!({"type": "authentication_error", "message": "invalid x-api-key"})
                    }
                    Self::Gemini => {
                        json!({"code": 401, "status": "UNAUTHENTICATED", "message": "The credentials are not valid."})
                    }
                    _ => {
                        json!({"type": "invalid_request_error", "code": "invalid_api_key", "message": "Unauthorized"})
                    }
                };
                Response::json(401, &json!({"error": error}))
            }
        }
    }

    /// The message gives no time, so that the reset must come from where the provider puts it.
    fn usage_limit(self) -> Response {
        let reset = Timestamp::now().as_second() + RESET_SECONDS;
        let message = "Rate limit exceeded";
        let error = match self {
            Self::Responses => {
                json!({"type": "usage_limit_reached", "message": message, "resets_at": reset})
            }
            Self::Gemini => {
                let retry = json!({"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": format!("{RESET_SECONDS}s")});
                json!({"code": 429, "status": "RESOURCE_EXHAUSTED", "message": message, "details": [retry]})
            }
            _ => json!({"type": "rate_limit_error", "message": message}),
        };
        let mut response = Response::json(429, &json!({"error": error}));
        if matches!(self, Self::Messages | Self::Chat) {
            response.headers.push(("retry-after", RESET_SECONDS.to_string()));
        }
        if self == Self::Messages {
            // As for a subscription.
            response.headers.extend([
                ("anthropic-ratelimit-unified-status", "rejected".into()),
                ("anthropic-ratelimit-unified-representative-claim", "five_hour".into()),
                ("anthropic-ratelimit-unified-reset", reset.to_string()),
            ]);
        }
        response
    }
}

fn responses(output: &Output, id: &str, call_id: &str) -> Vec<Value> {
    let item = match output {
        Output::Text(text) => {
            json!({"type": "message", "id": id, "role": "assistant", "content": [{"type": "output_text", "text": text}]})
        }
        Output::Call(name, input) => {
            json!({"type": "function_call", "call_id": call_id, "name": name, "arguments": input.to_string()})
        }
    };
    let usage = json!({"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS});
    vec![
        json!({"type": "response.created", "response": {"id": id}}),
        json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
        json!({"type": "response.completed", "response": {"id": id, "usage": usage}}),
    ]
}

fn messages(output: &Output, id: &str, call_id: &str) -> Vec<Value> {
    let (block, delta, stop) = match output {
        Output::Text(text) => (
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": text}),
            "end_turn",
        ),
        Output::Call(name, input) => (
            json!({"type": "tool_use", "id": call_id, "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            "tool_use",
        ),
    };
    let usage = json!({"input_tokens": INPUT_TOKENS, "output_tokens": 0});
    let message = json!({"id": id, "type": "message", "role": "assistant", "model": "stand-in", "content": [], "usage": usage});
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": OUTPUT_TOKENS}}),
        json!({"type": "message_stop"}),
    ]
}

fn chat(output: &Output, id: &str, call_id: &str) -> Vec<Value> {
    let (delta, stop) = match output {
        Output::Text(text) => (json!({"role": "assistant", "content": text}), "stop"),
        Output::Call(name, input) => {
            let function = json!({"name": name, "arguments": input.to_string()});
            let call = json!({"index": 0, "id": call_id, "type": "function", "function": function});
            (json!({"role": "assistant", "tool_calls": [call]}), "tool_calls")
        }
    };
    let chunk = |delta: Value, stop: Option<&str>| {
        let choice = json!({"index": 0, "delta": delta, "finish_reason": stop});
        json!({"id": id, "object": "chat.completion.chunk", "created": 0, "model": "stand-in", "choices": [choice]})
    };
    let mut last = chunk(json!({}), Some(stop));
    last["usage"] = json!({"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS, "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS});
    vec![chunk(delta, None), last]
}

fn gemini(output: &Output) -> Vec<Value> {
    let part = match output {
        Output::Text(text) => json!({"text": text}),
        Output::Call(name, input) => json!({"functionCall": {"name": name, "args": input}}),
    };
    let candidate = json!({"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"});
    let usage = json!({"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS, "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS});
    vec![json!({"candidates": [candidate], "usageMetadata": usage})]
}
