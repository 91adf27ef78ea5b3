//! Google's Gemini CLI: `gemini --output-format stream-json`.

use serde_json::Value;

use super::interface::{count, option, text};
use super::{Adapter, Launch, Transcript};
use crate::process::Process;
use crate::sandbox::{self, ProgramNeeds};
use crate::{Access, Usage};

pub(crate) struct Gemini;

impl Adapter for Gemini {
    fn prepare(&self, launch: &Launch<'_>, mut process: Process) -> std::io::Result<Process> {
        if launch.is_confined {
            process.env = process.env.with("GEMINI_SANDBOX", "false");
        }
        // Without a terminal, whatever would ask for approval is denied.
        let permissions: &[&str] = match launch.access {
            Access::ReadOnly => &["--approval-mode=default"],
            _ if launch.full_access => &["--approval-mode=yolo"],
            Access::Edit => &["--approval-mode=auto_edit"],
            Access::Write => &["--approval-mode=auto_edit", "--allowed-tools=run_shell_command"],
        };
        // `--policy` is the newer way to allow a tool, and would displace the operator's own rules.
        // It does not start in a folder that it does not trust, and each checkout is new to it.
        Ok(process
            .args(["--output-format=stream-json", "--skip-trust"])
            .args(permissions)
            .args(option("model", launch.choice.model.as_ref()))
            .args(option("resume", launch.resume)))
    }

    fn read(&self, event: &Value, transcript: &mut Transcript) {
        match text(&event["type"]) {
            "init" => transcript.set_conversation(&event["session_id"]),
            "message" if event["role"] == "assistant" => {
                transcript.say_more(text(&event["content"]))
            }
            "tool_use" => {
                transcript.end_message();
                transcript.set_answer("");
                transcript.call_tool(text(&event["tool_name"]), &event["parameters"]);
            }
            "error" if event["severity"] != "warning" => {
                transcript.error = Some(text(&event["message"]).into());
            }
            "result" => {
                transcript.end_message();
                let stats = &event["stats"];
                transcript.usage += Usage {
                    input_tokens: count(&stats["input_tokens"]),
                    output_tokens: count(&stats["output_tokens"]),
                    cached_tokens: count(&stats["cached"]),
                    ..Usage::default()
                };
                let said = event["error"]["message"].as_str().map(str::to_owned);
                let said = said.or(transcript.error.take()).unwrap_or_default();
                transcript.error = (event["status"] == "error").then_some(said);
            }
            _ => {}
        }
    }

    /// Each provider's error comes with a stack trace.
    fn read_log(&self, line: &str, _: &mut Transcript) -> bool {
        !line.starts_with("    at ")
    }

    /// It exits with the HTTP status, of which a byte is kept, and its event leaves the status out.
    fn status_in(&self, exit_code: i32) -> Option<u16> {
        [401, 429].into_iter().find(|status| i32::from(status % 256) == exit_code)
    }

    fn oldest(&self) -> Option<&'static str> {
        Some("0.72.0")
    }

    fn needs(&self) -> Option<&'static ProgramNeeds> {
        Some(&sandbox::GEMINI)
    }

    fn reopen(&self, id: &str) -> Option<Vec<String>> {
        Some(vec![format!("--resume={id}")])
    }

    fn login(&self) -> &'static str {
        "run `gemini` and sign in, or set GEMINI_API_KEY"
    }
}
