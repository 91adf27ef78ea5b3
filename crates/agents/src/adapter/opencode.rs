//! opencode: `opencode run --format json`.

use serde_json::{Value, json};

use super::interface::{count, option, text};
use super::{Adapter, Launch, Transcript};
use crate::process::Process;
use crate::sandbox::{self, ProgramNeeds};
use crate::{Access, Usage};

pub(crate) struct Opencode;

impl Adapter for Opencode {
    fn prepare(&self, launch: &Launch<'_>, mut process: Process) -> std::io::Result<Process> {
        if !launch.full_access {
            let allow = |allowed: bool| if allowed { "allow" } else { "deny" };
            let permissions = json!({
                "edit": allow(launch.access != Access::ReadOnly),
                "bash": allow(launch.access == Access::Write),
                "webfetch": "deny",
                "external_directory": "deny",
            });
            process.env = process.env.with("OPENCODE_PERMISSION", permissions.to_string());
        }
        // The checkout's own settings could start servers for its reviewer.
        if launch.access == Access::ReadOnly {
            process.env = process.env.with("OPENCODE_DISABLE_PROJECT_CONFIG", "1");
        }
        // Left alone, it names each session with a small model of whichever provider it has.
        if let Some(model) = launch.local_model {
            let config = json!({"enabled_providers": [model.split('/').next()], "small_model": model, "share": "disabled"});
            process.env = process.env.with("OPENCODE_CONFIG_CONTENT", config.to_string());
        }
        Ok(process
            .args(["run", "--format=json", "--pure", "--print-logs", "--log-level=ERROR"])
            .args(launch.full_access.then_some("--auto"))
            .args(option("model", launch.choice.model.as_ref()))
            .args(option("variant", launch.choice.effort.as_ref()))
            .args(option("session", launch.resume)))
    }

    fn read(&self, event: &Value, transcript: &mut Transcript) {
        transcript.set_conversation(&event["sessionID"]);
        let part = &event["part"];
        match text(&event["type"]) {
            "text" => transcript.say(text(&part["text"])),
            "tool_use" => transcript.call_tool(text(&part["tool"]), &part["state"]["input"]),
            "step_finish" => {
                let tokens = &part["tokens"];
                let cache = &part["tokens"]["cache"];
                let sum = |values: &[&Value]| {
                    values.iter().map(|v| count(v)).fold(0, u64::saturating_add)
                };
                transcript.usage += Usage {
                    input_tokens: sum(&[&tokens["input"], &cache["read"], &cache["write"]]),
                    output_tokens: sum(&[&tokens["output"], &tokens["reasoning"]]),
                    cached_tokens: count(&cache["read"]),
                    cost_usd: part["cost"].as_f64().unwrap_or_default(),
                    ..Usage::default()
                };
            }
            "error" => transcript.error = Some(describe(&event["error"])),
            _ => {}
        }
    }

    /// It waits out a 429 for as long as the provider says, and only its log tells of that.
    fn read_log(&self, line: &str, transcript: &mut Transcript) -> bool {
        // The small model only names the session.
        if line.contains(r#" message="stream error" "#)
            && line.contains(" small=false ")
            && let Some((_, error)) = line.split_once(" error.error=")
        {
            let quoted = serde_json::Deserializer::from_str(error).into_iter().next();
            transcript.logged_error = Some(quoted.and_then(Result::ok).unwrap_or(error.to_owned()));
        }
        !line.starts_with("timestamp=")
    }

    fn runs_locally(&self) -> bool {
        true
    }

    fn oldest(&self) -> Option<&'static str> {
        Some("1.18.3")
    }

    fn needs(&self) -> Option<&'static ProgramNeeds> {
        Some(&sandbox::OPENCODE)
    }

    fn reopen(&self, id: &str) -> Option<Vec<String>> {
        Some(vec![format!("--session={id}")])
    }

    fn login(&self) -> &'static str {
        "run `opencode auth login`"
    }
}

fn describe(error: &Value) -> String {
    let data = &error["data"];
    let mut lines = vec![data["message"].as_str().unwrap_or(text(&error["name"])).to_owned()];
    lines.extend(data["statusCode"].as_u64().map(|code| format!("status {code}")));
    let retry_after = data["responseHeaders"]["retry-after"].as_str();
    lines.extend(retry_after.map(|after| format!("Retry-After: {after}")));
    lines.extend(data["responseBody"].as_str().map(str::to_owned));
    lines.join("\n")
}
