//! The agent programs: where each comes from, and the settings that tie it to a stand-in.

use px_tests::Dir;
use serde_json::{Value, json};

use super::dialect::Dialect;

/// Stands in for every key. No server but the stand-in ever sees it.
const KEY: &str = "dummy";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub(crate) enum Program {
    Codex,
    Claude,
    #[value(alias = "qwen")]
    Opencode,
    Gemini,
    #[value(alias = "mistral")]
    Vibe,
    Pi,
}

impl Program {
    pub(super) const ALL: [Self; 6] =
        [Self::Codex, Self::Claude, Self::Opencode, Self::Gemini, Self::Vibe, Self::Pi];

    /// Its command, which px also takes as the agent's name.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Codex => "codex",
            Self::Claude => "claude",
            Self::Opencode => "opencode",
            Self::Gemini => "gemini",
            Self::Vibe => "vibe",
            Self::Pi => "pi",
        }
    }

    /// What px calls it in its records.
    pub(super) fn agent(self) -> &'static str {
        match self {
            Self::Opencode => "qwen",
            Self::Vibe => "mistral",
            _ => self.name(),
        }
    }

    /// Its package, and the pinned version.
    pub(super) fn package(self) -> (&'static str, &'static str) {
        match self {
            Self::Codex => ("@openai/codex", "0.177.3"),
            Self::Claude => ("@anthropic-ai/claude-code", "2.1.358"),
            Self::Opencode => ("opencode-ai", "1.19.5"),
            Self::Gemini => ("@google/gemini-cli", "0.72.0"),
            Self::Vibe => ("mistral-vibe", "3.0.3"),
            Self::Pi => ("@earendil-works/pi-coding-agent", "1.11.0"),
        }
    }

    /// The program that reviews its work, and takes over from it. Each does so for one other.
    pub(super) fn partner(self) -> Self {
        Self::ALL[(self as usize + 1) % Self::ALL.len()]
    }

    pub(super) fn dialect(self) -> Dialect {
        match self {
            Self::Codex => Dialect::Responses,
            Self::Claude => Dialect::Messages,
            Self::Opencode | Self::Vibe | Self::Pi => Dialect::Chat,
            Self::Gemini => Dialect::Gemini,
        }
    }

    /// Writes its settings in `home`, and gives its variables. `url` is its only endpoint, and
    /// telemetry and updates are off. Permissions are left to px.
    pub(super) fn configure(self, home: &Dir, url: &str) -> Vec<(&'static str, String)> {
        let on = |name| (name, "1".to_owned());
        match self {
            Self::Codex => {
                let config = format!(
                    "model = 'stand-in'\nmodel_provider = 'stand-in'\ncheck_for_update_on_startup = false\n\
                     analytics.enabled = false\nfeedback.enabled = false\n\
                     features = {{ plugins = false, apps = false }}\n\
                     [model_providers.stand-in]\nname = 'stand-in'\nbase_url = '{url}/v1'\n\
                     wire_api = 'responses'\nenv_key = 'OPENAI_API_KEY'\n"
                );
                home.write(".codex/config.toml", config);
                vec![("OPENAI_API_KEY", KEY.into())]
            }
            Self::Claude => vec![
                ("ANTHROPIC_BASE_URL", url.into()),
                // As for a subscription, which is what has usage limits.
                ("CLAUDE_CODE_OAUTH_TOKEN", KEY.into()),
                on("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"),
                on("DISABLE_AUTOUPDATER"),
                on("DISABLE_TELEMETRY"),
                on("DISABLE_ERROR_REPORTING"),
            ],
            Self::Opencode => {
                let provider = json!({
                    "npm": "@ai-sdk/openai-compatible",
                    "options": {"baseURL": format!("{url}/v1"), "apiKey": KEY},
                    "models": {"model": {}},
                });
                let config = json!({
                    "model": "stand-in/model",
                    "enabled_providers": ["stand-in"],
                    "provider": {"stand-in": provider},
                    "autoupdate": false,
                    "share": "disabled",
                });
                home.write(".config/opencode/opencode.json", config.to_string());
                vec![
                    on("OPENCODE_DISABLE_AUTOUPDATE"),
                    on("OPENCODE_DISABLE_MODELS_FETCH"),
                    on("OPENCODE_DISABLE_DEFAULT_PLUGINS"),
                    on("OPENCODE_DISABLE_LSP_DOWNLOAD"),
                    // It would fetch its plugin library for each folder of settings.
                    ("npm_config_offline", "true".into()),
                ]
            }
            Self::Gemini => {
                let settings = json!({
                    "security": {"auth": {"selectedType": "gemini-api-key"}},
                    "model": {"name": "gemini-2.5-pro"},
                    "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
                    "privacy": {"usageStatisticsEnabled": false},
                    "telemetry": {"enabled": false},
                });
                home.write(".gemini/settings.json", settings.to_string());
                vec![("GOOGLE_GEMINI_BASE_URL", url.into()), ("GEMINI_API_KEY", KEY.into())]
            }
            Self::Vibe => {
                let config = format!(
                    "active_model = 'stand-in'\nenable_telemetry = false\nenable_update_checks = false\n\
                     enable_auto_update = false\nenable_connectors = false\nexperiments.enable = false\n\
                     console_base_url = '{url}'\nvibe_base_url = '{url}'\n\
                     [[providers]]\nname = 'mistral'\nbackend = 'mistral'\napi_base = '{url}/v1'\n\
                     api_key_env_var = 'MISTRAL_API_KEY'\n\
                     [[models]]\nname = 'stand-in'\nalias = 'stand-in'\nprovider = 'mistral'\n"
                );
                home.write(".vibe/config.toml", config);
                vec![("MISTRAL_API_KEY", KEY.into())]
            }
            Self::Pi => {
                let provider = json!({
                    "baseUrl": format!("{url}/v1"), "api": "openai-completions",
                    "apiKey": "$STAND_IN_KEY", "models": [{"id": "model"}],
                });
                let settings = json!({"defaultProvider": "stand-in", "defaultModel": "model"});
                home.write(
                    ".pi/agent/models.json",
                    json!({"providers": {"stand-in": provider}}).to_string(),
                );
                home.write(".pi/agent/settings.json", settings.to_string());
                vec![("STAND_IN_KEY", KEY.into()), on("PI_OFFLINE"), ("PI_TELEMETRY", "0".into())]
            }
        }
    }

    /// The argument that makes it speak the Agent Client Protocol.
    pub(super) fn acp_word(self) -> Option<&'static str> {
        match self {
            Self::Opencode => Some("acp"),
            Self::Gemini => Some("--acp"),
            Self::Codex | Self::Claude | Self::Vibe | Self::Pi => None,
        }
    }

    /// A start as its user would make, in a project whose settings they have trusted.
    pub(super) fn trusting_start(self) -> &'static str {
        match self {
            Self::Codex => "codex exec --trust --dangerously-bypass-hook-trust Hello",
            Self::Claude => "claude --print Hello",
            Self::Opencode => "opencode run Hello",
            Self::Gemini => {
                "GEMINI_CLI_TRUST_WORKSPACE=true gemini --approval-mode=yolo --prompt Hello"
            }
            Self::Vibe => "vibe --trust --prompt Hello",
            Self::Pi => "pi --approve --print Hello",
        }
    }

    /// The name and the arguments of the tool call that reads a file.
    pub(super) fn read(self, path: &str) -> (&'static str, Value) {
        match self {
            Self::Codex => self.shell(&format!("cat {path}")),
            Self::Claude => ("Read", json!({"file_path": path})),
            Self::Opencode => ("read", json!({"filePath": path})),
            Self::Gemini => ("read_file", json!({"file_path": path})),
            Self::Vibe => ("read_file", json!({"path": path})),
            Self::Pi => ("read", json!({"path": path})),
        }
    }

    pub(super) fn write(self, path: &str, text: &str) -> (&'static str, Value) {
        match self {
            Self::Codex => {
                let lines: String = text.lines().map(|line| format!("+{line}\n")).collect();
                self.shell(&format!("apply_patch <<'END'\n*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\nEND"))
            }
            Self::Claude => ("Write", json!({"file_path": path, "content": text})),
            Self::Opencode => ("write", json!({"filePath": path, "content": text})),
            Self::Gemini => ("write_file", json!({"file_path": path, "content": text})),
            Self::Vibe => ("write_file", json!({"path": path, "content": text})),
            Self::Pi => ("write", json!({"path": path, "content": text})),
        }
    }

    pub(super) fn shell(self, command: &str) -> (&'static str, Value) {
        match self {
            Self::Codex => ("exec_command", json!({"cmd": command, "login": false})),
            Self::Claude => ("Bash", json!({"command": command})),
            Self::Opencode => ("bash", json!({"command": command, "description": "Run it"})),
            Self::Gemini => ("run_shell_command", json!({"command": command})),
            Self::Vibe | Self::Pi => ("bash", json!({"command": command})),
        }
    }
}
