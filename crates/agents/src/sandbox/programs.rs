//! What each built-in agent's program needs in order to work.

use std::path::PathBuf;

use super::{HostPattern, places};
use crate::Environment;

#[derive(Debug)]
pub(crate) struct ProgramNeeds {
    /// Its logins, settings and sessions, written as in [`places`].
    state: &'static [&'static str],
    /// The starts of the names of its variables.
    variables: &'static [&'static str],
    provider: &'static [&'static str],
    /// A variable that gives its provider another address.
    address: Option<&'static str>,
}

pub(crate) const CODEX: ProgramNeeds = ProgramNeeds {
    state: &["CODEX_HOME/"],
    variables: &["OPENAI_", "CODEX_"],
    provider: &["api.openai.com", "auth.openai.com", "chatgpt.com"],
    address: Some("OPENAI_BASE_URL"),
};

pub(crate) const CLAUDE: ProgramNeeds = ProgramNeeds {
    state: &["CLAUDE_CONFIG_DIR/", "HOME/.claude.json", "XDG_CACHE_HOME/claude-cli-nodejs/"],
    variables: &["ANTHROPIC_", "CLAUDE_"],
    provider: &["api.anthropic.com", "claude.ai", "console.anthropic.com", "platform.claude.com"],
    address: Some("ANTHROPIC_BASE_URL"),
};

pub(crate) const GEMINI: ProgramNeeds = ProgramNeeds {
    state: &["GEMINI_CLI_HOME/.gemini/"],
    variables: &["GEMINI_", "GOOGLE_API_KEY"],
    provider: &[
        "cloudcode-pa.googleapis.com",
        "generativelanguage.googleapis.com",
        "oauth2.googleapis.com",
    ],
    address: Some("GOOGLE_GEMINI_BASE_URL"),
};

/// It serves many providers. The operator lists the hosts and keys of any but its own.
pub(crate) const OPENCODE: ProgramNeeds = ProgramNeeds {
    state: &[
        "XDG_CACHE_HOME/opencode/",
        "XDG_CONFIG_HOME/opencode/",
        "XDG_DATA_HOME/opencode/",
        "XDG_STATE_HOME/opencode/",
    ],
    variables: &["OPENCODE_"],
    provider: &["models.dev", "opencode.ai"],
    address: None,
};

pub(crate) const VIBE: ProgramNeeds = ProgramNeeds {
    state: &["VIBE_HOME/"],
    variables: &["MISTRAL_", "VIBE_"],
    provider: &["api.mistral.ai"],
    address: None,
};

pub(super) const ALL: [&ProgramNeeds; 5] = [&CODEX, &CLAUDE, &GEMINI, &OPENCODE, &VIBE];

/// Those of the program whose name `program` starts with, as that of its ACP adapter does.
pub(crate) fn needs_of(program: &str) -> Option<&'static ProgramNeeds> {
    let mut known = ["codex", "claude", "gemini", "opencode", "vibe"].into_iter().zip(ALL);
    known.find(|(name, _)| program.split('-').next() == Some(name)).map(|(_, needs)| needs)
}

impl ProgramNeeds {
    pub(super) fn state(&self, env: &Environment) -> Vec<PathBuf> {
        places::find(self.state, env)
    }

    pub(super) fn create_state(&self, env: &Environment) {
        places::create(self.state, env);
    }

    pub(super) fn reads_variable(&self, name: &str) -> bool {
        self.variables.iter().any(|start| name.starts_with(start))
    }

    pub(super) fn hosts(&self, env: &Environment) -> Vec<HostPattern> {
        let address = self.address.and_then(|name| env.text(name)?.parse::<http::Uri>().ok());
        let other = address.and_then(|uri| Some(HostPattern::new(uri.host()?, uri.port_u16())));
        self.provider.iter().map(|name| HostPattern::new(name, Some(443))).chain(other).collect()
    }
}
