//! What an agent reports during a turn, as a transcript.

use agent_client_protocol::v1::schema::{
    ContentBlock, PromptResponse, SessionId, SessionUpdate, StopReason,
};
use agent_client_protocol::{Error, ErrorCode, is_incoming_transport_closed};
use serde_json::json;

use crate::adapter::Transcript;

pub(super) enum Report {
    /// One that the agent can load again.
    Session(SessionId),
    Update(Box<SessionUpdate>),
}

impl Report {
    pub(super) fn write_to(&self, transcript: &mut Transcript) {
        let update = match self {
            Self::Session(id) => return transcript.set_conversation(&json!(id)),
            Self::Update(update) => &**update,
        };
        match update {
            SessionUpdate::AgentMessageChunk(chunk) => {
                if let ContentBlock::Text(piece) = &chunk.content {
                    transcript.say_more(&piece.text);
                }
            }
            SessionUpdate::ToolCall(call) => {
                transcript.end_message();
                transcript.set_answer("");
                let kind = json!(call.kind);
                transcript.call_tool(kind.as_str().unwrap_or_default(), &json!(call.title));
            }
            SessionUpdate::UsageUpdate(usage) => {
                if let Some(cost) = usage.cost.as_ref().filter(|cost| cost.currency == "USD") {
                    transcript.usage.cost_usd = cost.amount;
                }
            }
            _ => {}
        }
    }
}

pub(super) fn write_end(outcome: &Result<PromptResponse, Error>, transcript: &mut Transcript) {
    transcript.end_message();
    let response = match outcome {
        Ok(response) => response,
        Err(error) => return transcript.error = Some(describe(error)),
    };
    if response.stop_reason != StopReason::EndTurn {
        transcript.error = Some(format!("its turn stopped with {}", json!(response.stop_reason)));
    }
    if let Some(usage) = &response.usage {
        let thought = usage.thought_tokens.unwrap_or_default();
        let counted = &mut transcript.usage;
        counted.output_tokens = usage.output_tokens.saturating_add(thought);
        counted.input_tokens =
            usage.total_tokens.saturating_sub(counted.output_tokens).max(usage.input_tokens);
        counted.cached_tokens = usage.cached_read_tokens.unwrap_or_default();
    }
}

/// In words that the diagnosis of a failure knows.
fn describe(error: &Error) -> String {
    let data = error.data.as_ref().map(|data| format!("\n{data}")).unwrap_or_default();
    let said = format!("{}{data}", error.message);
    match i32::from(error.code) {
        _ if is_incoming_transport_closed(error) => "it ended before it had answered".into(),
        _ if error.code == ErrorCode::AUTH_REQUIRED => format!("not logged in: {said}"),
        // Gemini gives its provider's HTTP status as the code.
        status @ 400..=599 => format!("{said} (status {status})"),
        _ => said,
    }
}
