//! The Pi coding agent: `pi --mode json`.

use serde_json::Value;

use super::interface::{count, items, text};
use super::{Adapter, Launch, Transcript};
use crate::process::Process;
use crate::sandbox::{self, ProgramNeeds};
use crate::{Access, Usage};

pub(crate) struct Pi;

impl Adapter for Pi {
    fn prepare(&self, launch: &Launch<'_>, process: Process) -> std::io::Result<Process> {
        // It asks for no permission, so what it may do is a matter of its tools.
        let access: &[&str] = match launch.access {
            _ if launch.full_access => &[],
            Access::ReadOnly => {
                &["--tools", "read,grep,find,ls", "--no-approve", "--no-mcp", "--no-extensions"]
            }
            Access::Edit => &["--tools", "read,grep,find,ls,edit,write"],
            Access::Write => &["--tools", "read,grep,find,ls,edit,write,bash"],
        };
        // It takes `--name=value` for a flag of an extension.
        let options = [
            ("--model", launch.choice.model.as_deref()),
            ("--thinking", launch.choice.effort.as_deref()),
            ("--session", launch.resume),
        ];
        let options = options.into_iter().filter_map(|(name, value)| Some([name, value?]));
        Ok(process.args(["--mode", "json", "--offline"]).args(access).args(options.flatten()))
    }

    fn read(&self, event: &Value, transcript: &mut Transcript) {
        let message = &event["message"];
        match text(&event["type"]) {
            "session" => transcript.set_conversation(&event["id"]),
            "tool_execution_start" => {
                transcript.call_tool(text(&event["toolName"]), &event["args"])
            }
            "message_end" if message["role"] == "assistant" => {
                let said = items(&message["content"]).iter().map(|part| text(&part["text"]));
                transcript.say(&said.collect::<String>());
                let usage = &message["usage"];
                let sent = ["input", "cacheRead", "cacheWrite"].map(|key| count(&usage[key]));
                transcript.usage += Usage {
                    input_tokens: sent.into_iter().fold(0, u64::saturating_add),
                    output_tokens: count(&usage["output"]),
                    cached_tokens: count(&usage["cacheRead"]),
                    cost_usd: usage["cost"]["total"].as_f64().unwrap_or_default(),
                    ..Usage::default()
                };
                // It exits with 0 after an error, and a retry of its own may still succeed.
                let reason = text(&message["stopReason"]);
                transcript.error = matches!(reason, "error" | "aborted")
                    .then(|| message["errorMessage"].as_str().unwrap_or(reason).to_owned());
            }
            _ => {}
        }
    }

    fn oldest(&self) -> Option<&'static str> {
        Some("1.11.0")
    }

    fn needs(&self) -> Option<&'static ProgramNeeds> {
        Some(&sandbox::PI)
    }

    fn reopen(&self, id: &str) -> Option<Vec<String>> {
        Some(vec!["--session".into(), id.into()])
    }

    fn login(&self) -> &'static str {
        "run `pi`, and then `/login`"
    }
}
