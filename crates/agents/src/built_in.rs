//! The agents that px knows without being told, and the form of the operator's own.

use crate::adapter::{self, Adapter};
use crate::{Agent, AgentName};

pub(crate) struct BuiltIn {
    names: &'static [&'static str],
    program: &'static str,
    adapter: &'static dyn Adapter,
}

pub(crate) const BUILT_IN: &[BuiltIn] = &[
    BuiltIn { names: &["codex"], program: "codex", adapter: &adapter::Codex },
    BuiltIn { names: &["claude"], program: "claude", adapter: &adapter::Claude },
    BuiltIn { names: &["mistral", "vibe"], program: "vibe", adapter: &adapter::Vibe },
    // Newer versions of parallix call this one `custom`.
    BuiltIn {
        names: &["qwen", "opencode", "custom"],
        program: "opencode",
        adapter: &adapter::Opencode,
    },
    BuiltIn { names: &["gemini"], program: "gemini", adapter: &adapter::Gemini },
    BuiltIn { names: &["pi"], program: "pi", adapter: &adapter::Pi },
];

impl BuiltIn {
    pub(crate) fn agent(&self) -> Agent {
        Agent {
            aliases: self.names[1..].iter().map(|name| (*name).into()).collect(),
            adapter: self.adapter,
            runs_locally: self.adapter.runs_locally(),
            ..command_agent(&self.names[0].into(), self.program, &[])
        }
    }
}

pub(crate) fn command_agent(name: &AgentName, program: &str, args: &[String]) -> Agent {
    Agent {
        name: name.clone(),
        aliases: Vec::new(),
        family: name.as_str().into(),
        adapter: &adapter::Command,
        program: program.to_owned(),
        args: args.to_vec(),
        path: None,
        embedded: None,
        offer: None,
        full_access: false,
        runs_locally: false,
        local_model: None,
        limit_patterns: Vec::new(),
    }
}
