//! Google's Gemini CLI: `gemini --output-format stream-json`.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::interface::{count, items, option, text};
use super::{Adapter, Launch, Transcript};
use crate::process::Process;
use crate::sandbox::{self, ProgramNeeds};
use crate::{Access, Environment, Usage, store};

/// With the lowest priority, so that every rule of the user's wins.
const ALLOW_SHELL: &str = "[[rule]]\ntoolName = \"run_shell_command\"\ndecision = \"allow\"\n\
                           priority = 0\nallowRedirection = true\n";

pub(crate) struct Gemini;

impl Adapter for Gemini {
    fn prepare(&self, launch: &Launch<'_>, mut process: Process) -> std::io::Result<Process> {
        if launch.is_confined {
            process.env = process.env.with("GEMINI_SANDBOX", "false");
        }
        // Without a terminal, whatever would ask for approval is denied.
        let mode = match launch.access {
            Access::ReadOnly => "default",
            _ if launch.full_access => "yolo",
            _ => "auto_edit",
        };
        let mut policies = Vec::new();
        if launch.access == Access::Write && !launch.full_access {
            let file = launch.scratch.join("px.toml");
            std::fs::write(&file, ALLOW_SHELL)?;
            policies = users_policies(&process.env);
            process.confinement.iter_mut().for_each(|it| it.readable.extend(policies.clone()));
            policies.push(file);
        }
        // It does not start in a folder that it does not trust, and each checkout is new to it.
        Ok(process
            .args(["--output-format=stream-json", "--skip-trust"])
            .args(option("approval-mode", Some(mode)))
            .args(policies.iter().filter_map(|path| option("policy", Some(path.display()))))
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
        [401, 429, 500, 502, 503, 504]
            .into_iter()
            .find(|status| i32::from(status % 256) == exit_code)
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

/// Where the user's own rules are. A `--policy` displaces them, unless they are named too.
fn users_policies(env: &Environment) -> Vec<PathBuf> {
    let Some(home) = env.get("GEMINI_CLI_HOME").or(env.get("HOME")) else { return Vec::new() };
    let folder = Path::new(home).join(".gemini");
    let settings: Value =
        store::read_json(&folder.join("settings.json")).ok().flatten().unwrap_or_default();
    let named: Vec<_> = items(&settings["policyPaths"]).iter().map(|it| text(it).into()).collect();
    if named.is_empty() { vec![folder.join("policies")] } else { named }
}
