//! What each built-in agent's program needs in order to work.

use std::ffi::OsString;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::{HostPattern, places};
use crate::Environment;
use crate::text::pattern;

/// Its places are written as in [`places`].
#[derive(Debug)]
pub(crate) struct ProgramNeeds {
    pub(super) name: &'static str,
    /// Where it keeps things. A step has these to itself.
    pub(super) state: &'static [&'static str],
    /// What a step gets copies of.
    pub(super) settings: &'static [&'static str],
    /// The same, and it may renew these.
    pub(super) logins: &'static [&'static str],
    /// The starts of the names of its variables.
    variables: &'static [&'static str],
    hosts: &'static [&'static str],
    /// Other providers that it knows by name, each with its host and the start of its variables.
    providers: &'static [(&'static str, &'static str, &'static str)],
}

pub(crate) const CODEX: ProgramNeeds = ProgramNeeds {
    name: "codex",
    state: &["CODEX_HOME"],
    settings: &[
        "CODEX_HOME/.env",
        "CODEX_HOME/AGENTS.md",
        "CODEX_HOME/AGENTS.override.md",
        "CODEX_HOME/agents",
        "CODEX_HOME/config.toml",
        "CODEX_HOME/hooks",
        "CODEX_HOME/hooks.json",
        "CODEX_HOME/prompts",
        "CODEX_HOME/rules",
        "CODEX_HOME/skills",
    ],
    logins: &["CODEX_HOME/auth.json"],
    variables: &["OPENAI_", "CODEX_"],
    hosts: &["api.openai.com", "auth.openai.com", "chatgpt.com"],
    providers: &[],
};

pub(crate) const CLAUDE: ProgramNeeds = ProgramNeeds {
    name: "claude",
    state: &["CLAUDE_CONFIG_DIR", "HOME/.claude.json"],
    settings: &[
        "CLAUDE_CONFIG_DIR/.claude.json",
        "CLAUDE_CONFIG_DIR/CLAUDE.md",
        "CLAUDE_CONFIG_DIR/agents",
        "CLAUDE_CONFIG_DIR/commands",
        "CLAUDE_CONFIG_DIR/hooks",
        "CLAUDE_CONFIG_DIR/plugins",
        "CLAUDE_CONFIG_DIR/rules",
        "CLAUDE_CONFIG_DIR/settings.json",
        "CLAUDE_CONFIG_DIR/skills",
        "HOME/.claude.json",
    ],
    logins: &["CLAUDE_CONFIG_DIR/.credentials.json"],
    variables: &["ANTHROPIC_", "CLAUDE_"],
    hosts: &["api.anthropic.com", "claude.ai", "console.anthropic.com", "platform.claude.com"],
    providers: &[],
};

pub(crate) const GEMINI: ProgramNeeds = ProgramNeeds {
    name: "gemini",
    state: &["GEMINI_CLI_HOME/.gemini"],
    settings: &[
        "GEMINI_CLI_HOME/.gemini/.env",
        "GEMINI_CLI_HOME/.gemini/GEMINI.md",
        "GEMINI_CLI_HOME/.gemini/commands",
        "GEMINI_CLI_HOME/.gemini/extensions",
        "GEMINI_CLI_HOME/.gemini/gemini-credentials.json",
        "GEMINI_CLI_HOME/.gemini/google_accounts.json",
        "GEMINI_CLI_HOME/.gemini/policies",
        "GEMINI_CLI_HOME/.gemini/settings.json",
        "GEMINI_CLI_HOME/.gemini/skills",
    ],
    logins: &["GEMINI_CLI_HOME/.gemini/oauth_creds.json"],
    variables: &["GEMINI_", "GOOGLE_API_KEY", "GOOGLE_CLOUD_PROJECT", "GOOGLE_GEMINI_"],
    hosts: &[
        "cloudcode-pa.googleapis.com",
        "generativelanguage.googleapis.com",
        "oauth2.googleapis.com",
    ],
    providers: &[],
};

/// Those of the programs that are tied to no one provider.
const PROVIDERS: &[(&str, &str, &str)] = &[
    ("alibaba", "dashscope-intl.aliyuncs.com", "DASHSCOPE_"),
    ("anthropic", "api.anthropic.com", "ANTHROPIC_"),
    ("deepseek", "api.deepseek.com", "DEEPSEEK_"),
    ("github-copilot", "api.githubcopilot.com", "COPILOT_"),
    ("google", "generativelanguage.googleapis.com", "GOOGLE_GENERATIVE_AI_"),
    ("google", "generativelanguage.googleapis.com", "GEMINI_API_KEY"),
    ("groq", "api.groq.com", "GROQ_"),
    ("lmstudio", "localhost:1234", "LMSTUDIO_"),
    ("mistral", "api.mistral.ai", "MISTRAL_"),
    ("ollama", "localhost:11434", "OLLAMA_"),
    ("openai", "api.openai.com", "OPENAI_"),
    ("openai", "auth.openai.com", "OPENAI_"),
    ("openai", "chatgpt.com", "OPENAI_"),
    ("openai-codex", "auth.openai.com", "OPENAI_"),
    ("openai-codex", "chatgpt.com", "OPENAI_"),
    ("openrouter", "openrouter.ai", "OPENROUTER_"),
    ("xai", "api.x.ai", "XAI_"),
];

pub(crate) const OPENCODE: ProgramNeeds = ProgramNeeds {
    name: "opencode",
    state: &[
        "XDG_CACHE_HOME/opencode",
        "XDG_CONFIG_HOME/opencode",
        "XDG_DATA_HOME/opencode",
        "XDG_STATE_HOME/opencode",
    ],
    settings: &[
        "XDG_CACHE_HOME/opencode/models.json",
        "XDG_CONFIG_HOME/opencode",
        "XDG_STATE_HOME/opencode/model.json",
    ],
    logins: &["XDG_DATA_HOME/opencode/auth.json"],
    variables: &["OPENCODE_"],
    hosts: &["models.dev", "models.opencode.ai", "opencode.ai"],
    providers: PROVIDERS,
};

pub(crate) const VIBE: ProgramNeeds = ProgramNeeds {
    name: "vibe",
    state: &["VIBE_HOME"],
    settings: &[
        "VIBE_HOME/.env",
        "VIBE_HOME/AGENTS.md",
        "VIBE_HOME/agents",
        "VIBE_HOME/config.toml",
        "VIBE_HOME/hooks.toml",
        "VIBE_HOME/prompts",
        "VIBE_HOME/skills",
        "VIBE_HOME/tools",
    ],
    logins: &[],
    variables: &["MISTRAL_", "VIBE_"],
    hosts: &["api.mistral.ai"],
    providers: &[],
};

pub(crate) const PI: ProgramNeeds = ProgramNeeds {
    name: "pi",
    state: &["PI_CODING_AGENT_DIR"],
    settings: &[
        "PI_CODING_AGENT_DIR/AGENTS.md",
        "PI_CODING_AGENT_DIR/APPEND_SYSTEM.md",
        "PI_CODING_AGENT_DIR/SYSTEM.md",
        "PI_CODING_AGENT_DIR/bin",
        "PI_CODING_AGENT_DIR/extensions",
        "PI_CODING_AGENT_DIR/models.json",
        "PI_CODING_AGENT_DIR/prompts",
        "PI_CODING_AGENT_DIR/settings.json",
        "PI_CODING_AGENT_DIR/skills",
    ],
    logins: &["PI_CODING_AGENT_DIR/auth.json"],
    variables: &["PI_"],
    hosts: &[],
    providers: PROVIDERS,
};

pub(super) const ALL: [&ProgramNeeds; 6] = [&CODEX, &CLAUDE, &GEMINI, &OPENCODE, &VIBE, &PI];

/// The files among its settings that can name a provider.
const PROVIDER_FILES: [&str; 8] = [
    ".env",
    "auth.json",
    "config.toml",
    "model.json",
    "models.json",
    "opencode.json",
    "opencode.jsonc",
    "settings.json",
];
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?i-u:base_?url|api_base)["']? *[:=] *["']?(https?://[^ \r\n"']+)"#)
});
static KEY_VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?-u)(?:(?:env_key|key_env_var) *= *["']|\{env:|"apiKey" *: *"\$\{?)(\w+)"#)
});

/// Those of the program whose name `program` starts with, as that of its ACP adapter does.
pub(crate) fn needs_of(program: &str) -> Option<&'static ProgramNeeds> {
    ALL.into_iter().find(|needs| program.split('-').next() == Some(needs.name))
}

/// Whom a program asks, and with which variables.
#[derive(Default)]
pub(super) struct Provider {
    pub(super) hosts: Vec<HostPattern>,
    /// The starts of their names.
    pub(super) variables: Vec<String>,
}

impl ProgramNeeds {
    /// The provider that the user's settings and variables name, or the `args` of this run.
    pub(super) fn provider(&self, env: &Environment, args: &[OsString]) -> Provider {
        let mut files = places::find(&[self.settings, self.logins].concat(), env);
        let in_own_folder = files.iter().filter(|it| it.path.ends_with(self.name));
        files.extend(in_own_folder.flat_map(|it| it.entries()).collect::<Vec<_>>());
        // opencode's `models.json` is a catalogue of every provider.
        let can_name_one = |path: &Path| {
            PROVIDER_FILES.iter().any(|name| path.ends_with(name))
                && !path.ends_with("opencode/models.json")
        };
        let files = files.iter().filter(|file| can_name_one(&file.path));
        let mut said: Vec<_> = files.filter_map(|file| places::text(&file.path)).collect();
        said.extend(args.iter().map(|arg| arg.to_string_lossy().into_owned()));
        let is_own = |name: &str| self.variables.iter().any(|start| name.starts_with(start));
        let vars =
            env.vars().map(|(name, value)| format!("{}={}", name.display(), value.display()));
        said.extend(vars.filter(|line| is_own(line)));
        let said = said.join("\n");

        let mut hosts = self.hosts.to_vec();
        let mut variables = self.variables.to_vec();
        for (name, host, start) in self.providers {
            let forms = [
                format!("\"{name}\""),
                format!("\"{name}/"),
                format!("={name}/"),
                format!("\n{name}/"),
            ];
            if forms.iter().any(|form| said.contains(form)) {
                hosts.push(host);
                variables.push(start);
            }
        }
        let named = |regex: &Regex| {
            Vec::from_iter(regex.captures_iter(&said).map(|found| found[1].to_owned()))
        };
        let urls = hosts.iter().map(|host| format!("https://{host}")).chain(named(&ADDRESS));
        Provider {
            hosts: urls.filter_map(|url| HostPattern::of_url(&url)).collect(),
            variables: variables.into_iter().map(Into::into).chain(named(&KEY_VARIABLE)).collect(),
        }
    }
}
