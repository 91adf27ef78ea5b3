//! Anthropic's Claude Code: `claude --print --output-format stream-json`.

use jiff::Timestamp;
use serde_json::Value;

use super::interface::{count, items, option, text};
use super::{Adapter, Launch, Transcript};
use crate::process::Process;
use crate::sandbox::{self, ProgramNeeds};
use crate::{Access, Usage};

pub(crate) struct Claude;

impl Adapter for Claude {
    fn prepare(&self, launch: &Launch<'_>, process: Process) -> std::io::Result<Process> {
        let permissions: &[&str] = match launch.access {
            // The checkout's own settings could add hooks and permissions for its reviewer.
            Access::ReadOnly => &[
                "--permission-mode=dontAsk",
                "--disallowedTools=Edit,Write,NotebookEdit",
                "--setting-sources=user",
                "--strict-mcp-config",
            ],
            // Claude Code refuses to skip permissions as root.
            _ if launch.full_access && px_os::is_root() => {
                &["--permission-mode=acceptEdits", "--allowedTools=Bash,WebFetch,WebSearch"]
            }
            _ if launch.full_access => &["--dangerously-skip-permissions"],
            Access::Edit => &["--permission-mode=acceptEdits"],
            Access::Write => &["--permission-mode=acceptEdits", "--allowedTools=Bash"],
        };
        // Partial messages keep a long thought from looking like silence.
        Ok(process
            .args([
                "--print",
                "--output-format=stream-json",
                "--verbose",
                "--include-partial-messages",
            ])
            .args(permissions)
            .args(launch.is_confined.then_some(r#"--settings={"sandbox":{"enabled":false}}"#))
            .args(option("model", launch.choice.model.as_ref()))
            .args(option("effort", launch.choice.effort.as_ref()))
            .args(option("json-schema", launch.schema))
            .args(option("resume", launch.resume)))
    }

    fn read(&self, event: &Value, transcript: &mut Transcript) {
        transcript.set_conversation(&event["session_id"]);
        match text(&event["type"]) {
            "assistant" => {
                transcript.is_logged_out = event["error"] == "authentication_failed";
                for block in items(&event["message"]["content"]) {
                    match text(&block["type"]) {
                        "text" => transcript.say(text(&block["text"])),
                        "tool_use" => transcript.call_tool(text(&block["name"]), &block["input"]),
                        _ => {}
                    }
                }
            }
            "rate_limit_event" => {
                let info = &event["rate_limit_info"];
                let on_overage = text(&info["overageStatus"]).starts_with("allowed");
                let resets_at =
                    info["resetsAt"].as_i64().and_then(|s| Timestamp::from_second(s).ok());
                transcript.limit =
                    (info["status"] == "rejected" && !on_overage).then_some(resets_at);
            }
            "result" => read_result(event, transcript),
            _ => {}
        }
    }

    /// Its cost covers the whole session, and its token counts do not.
    fn usage_since(&self, earlier: Usage, reported: Usage) -> Usage {
        Usage { cost_usd: (reported.cost_usd - earlier.cost_usd).max(0.0), ..reported }
    }

    fn oldest(&self) -> Option<&'static str> {
        Some("2.1.100")
    }

    fn needs(&self) -> Option<&'static ProgramNeeds> {
        Some(&sandbox::CLAUDE)
    }

    fn reopen(&self, id: &str) -> Option<Vec<String>> {
        Some(vec![format!("--resume={id}")])
    }

    fn login(&self) -> &'static str {
        "run `claude auth login`"
    }
}

fn read_result(event: &Value, transcript: &mut Transcript) {
    let usage = &event["usage"];
    let cached_tokens = count(&usage["cache_read_input_tokens"]);
    let uncached =
        count(&usage["input_tokens"]).saturating_add(count(&usage["cache_creation_input_tokens"]));
    transcript.usage += Usage {
        input_tokens: uncached.saturating_add(cached_tokens),
        output_tokens: count(&usage["output_tokens"]),
        cached_tokens,
        cost_usd: event["total_cost_usd"].as_f64().unwrap_or_default(),
        ..Usage::default()
    };
    let subtype = text(&event["subtype"]);
    if subtype.starts_with("error") {
        let errors = items(&event["errors"]).iter().map(text);
        let result = event["result"].as_str().filter(|_| subtype == "error_during_execution");
        let said: Vec<_> = errors.chain(result).collect();
        transcript.error = Some(if said.is_empty() { subtype.into() } else { said.join("\n") });
    } else if event["is_error"] == true {
        let status = event["api_error_status"].as_u64().map(|code| format!("\nstatus {code}"));
        transcript.error =
            Some(format!("{}{}", text(&event["result"]), status.unwrap_or_default()));
    } else if event["structured_output"].is_object() {
        transcript.set_answer(&event["structured_output"].to_string());
    } else if let Some(result) = event["result"].as_str() {
        transcript.set_answer(result);
    }
}
