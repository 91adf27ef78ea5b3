//! OpenAI's Codex: `codex exec --json`.

use serde_json::Value;

use super::interface::{count, items, option, text};
use super::{Adapter, Launch, Transcript};
use crate::process::Process;
use crate::sandbox::{self, ProgramNeeds};
use crate::{Access, Usage};

pub(crate) struct Codex;

impl Adapter for Codex {
    fn prepare(&self, launch: &Launch<'_>, mut process: Process) -> std::io::Result<Process> {
        // It reads files through its shell, so only a sandbox can hold it to reading.
        if let Some(confinement) = &mut process.confinement {
            confinement.is_read_only = launch.access == Access::ReadOnly;
        }
        let sandbox = match launch.access {
            _ if launch.is_confined => "danger-full-access",
            Access::ReadOnly => "read-only",
            _ if launch.full_access => "danger-full-access",
            _ => "workspace-write",
        };
        // The value is parsed as TOML, whose strings are quoted like JSON's.
        let effort = launch.choice.effort.as_deref().map(Value::from);
        let mut process = process
            .args(["exec", "--json", "--sandbox", sandbox, r#"--config=approval_policy="never""#])
            .args(option("model", launch.choice.model.as_ref()))
            .args(option(
                "config",
                effort.map(|effort| format!("model_reasoning_effort={effort}")),
            ));
        if let Some(schema) = launch.schema {
            let file = launch.scratch.join("schema.json");
            std::fs::write(&file, schema.to_string())?;
            process = process.args(["--output-schema"]).args([file]);
        }
        // `resume` takes no `--sandbox` of its own, so it follows the options of `exec`.
        Ok(process.args(launch.resume.into_iter().flat_map(|id| ["resume", id])).args(["-"]))
    }

    fn read(&self, event: &Value, transcript: &mut Transcript) {
        let item = &event["item"];
        match (text(&event["type"]), text(&item["type"])) {
            ("thread.started", _) => transcript.set_conversation(&event["thread_id"]),
            ("item.completed", "agent_message") => transcript.say(text(&item["text"])),
            ("item.started", "command_execution") => transcript.call_tool("shell", item),
            ("item.started", "mcp_tool_call") => {
                transcript.call_tool(text(&item["tool"]), &item["arguments"]);
            }
            ("item.completed", "web_search") => transcript.call_tool("search", item),
            ("item.completed", "file_change") => {
                items(&item["changes"]).iter().for_each(|file| transcript.call_tool("edit", file));
            }
            ("turn.completed", _) => {
                let usage = &event["usage"];
                transcript.usage += Usage {
                    input_tokens: count(&usage["input_tokens"]),
                    output_tokens: count(&usage["output_tokens"]),
                    cached_tokens: count(&usage["cached_input_tokens"]),
                    ..Usage::default()
                };
                // Codex also reports each reconnection as an error, and then carries on.
                transcript.error = None;
            }
            ("turn.failed", _) => transcript.error = Some(text(&event["error"]["message"]).into()),
            ("error", _) => transcript.error = Some(text(&event["message"]).into()),
            _ => {}
        }
    }

    /// Its token counts cover the whole thread.
    fn usage_since(&self, earlier: Usage, reported: Usage) -> Usage {
        Usage {
            input_tokens: reported.input_tokens.saturating_sub(earlier.input_tokens),
            output_tokens: reported.output_tokens.saturating_sub(earlier.output_tokens),
            cached_tokens: reported.cached_tokens.saturating_sub(earlier.cached_tokens),
            ..reported
        }
    }

    fn oldest(&self) -> Option<&'static str> {
        Some("0.106.0")
    }

    fn needs(&self) -> Option<&'static ProgramNeeds> {
        Some(&sandbox::CODEX)
    }

    fn reopen(&self, id: &str) -> Option<Vec<String>> {
        Some(vec!["resume".into(), id.into()])
    }

    fn login(&self) -> &'static str {
        "run `codex login`"
    }
}
