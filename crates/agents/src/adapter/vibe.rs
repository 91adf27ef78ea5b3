//! Mistral's Vibe: `vibe --prompt --output streaming`.

use std::path::Path;

use serde_json::Value;

use super::interface::{count, items, option, text};
use super::{Adapter, Launch, Transcript};
use crate::process::Process;
use crate::sandbox::{self, ProgramNeeds};
use crate::{Access, Usage, store};

pub(crate) struct Vibe;

impl Adapter for Vibe {
    fn prepare(&self, launch: &Launch<'_>, mut process: Process) -> std::io::Result<Process> {
        // `--trust` loads the checkout's own settings, which a reviewer must not take.
        let permissions: &[&str] = match launch.access {
            Access::ReadOnly => {
                &["--agent=ask", "--enabled-tools=read_file", "--enabled-tools=grep"]
            }
            _ if launch.full_access => &["--trust", "--auto-approve"],
            Access::Edit => &["--trust", "--agent=accept-edits"],
            Access::Write => &["--trust", "--auto-approve", "--disabled-tools=web_*"],
        };
        if let Some(model) = &launch.choice.model {
            process.env = process.env.with("VIBE_ACTIVE_MODEL", model);
        }
        // With no text after it, `--prompt` reads stdin.
        Ok(process
            .args(["--output=streaming", "--output-dir"])
            .args([launch.scratch])
            .args(permissions)
            .args(option("resume", launch.resume))
            .args(["--prompt"]))
    }

    fn read(&self, event: &Value, transcript: &mut Transcript) {
        transcript.set_conversation(&event["sessionId"]);
        match text(&event["type"]) {
            "message"
                if event["role"] == "assistant" && event["outcome"]["type"] != "discarded" =>
            {
                let blocks = items(&event["content"]).iter().filter_map(|b| b["text"].as_str());
                transcript.say(&blocks.collect::<Vec<_>>().join("\n\n"));
            }
            "effect" => {
                transcript.call_tool(text(&event["detail"]["toolName"]), &event["detail"]["input"]);
            }
            _ => {}
        }
    }

    /// Usage and errors are not in the stream, only in the export that every run leaves.
    fn collect(&self, scratch: &Path, transcript: &mut Transcript) {
        let Ok(Some(export)) = store::read_json::<Value>(&scratch.join("export.json")) else {
            return;
        };
        transcript.set_conversation(&export["session_id"]);
        let usage = &export["usage"];
        transcript.usage += Usage {
            input_tokens: count(&usage["input_tokens"]),
            output_tokens: count(&usage["output_tokens"]),
            cached_tokens: count(&usage["cached_input_tokens"]),
            cost_usd: export["cost_usd"].as_f64().unwrap_or_default(),
            ..Usage::default()
        };
        transcript.error = export["error"]["message"].as_str().map(str::to_owned);
    }

    fn oldest(&self) -> Option<&'static str> {
        Some("2.26.1")
    }

    fn needs(&self) -> Option<&'static ProgramNeeds> {
        Some(&sandbox::VIBE)
    }

    fn reopen(&self, id: &str) -> Option<Vec<String>> {
        Some(vec![format!("--resume={id}")])
    }

    fn login(&self) -> &'static str {
        "run `vibe --setup`"
    }
}
