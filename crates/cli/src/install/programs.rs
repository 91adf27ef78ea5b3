//! The files that each agent program reads. `docs/ecosystem.md` names the source of each.

use serde_json::{Value, json};

use super::commands::{ALL, Command};
use super::settings::Entry;

const PI_EXTENSION: &str = r#"// Announces the handoffs that wait in this repository.
export default function (pi) {
  pi.on("session_start", async (_event, ctx) => {
    const { stdout } = await pi.exec("px", ["continue", "--hook"], { timeout: 5000 });
    if (stdout.trim()) ctx.ui.notify(JSON.parse(stdout).systemMessage, "info");
  });
}
"#;

const OPENCODE_PLUGIN: &str = r#"// Tells each session of the handoffs that wait in this repository.
export const Px = async ({ $, directory }) => ({
  "experimental.chat.system.transform": async (_input, { system }) => {
    const said = await $`px continue --hook`.cwd(directory).nothrow().text();
    if (said.trim()) system.push(JSON.parse(said).systemMessage);
  },
});
"#;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub(crate) enum Program {
    Claude,
    Codex,
    Opencode,
    Gemini,
    Vibe,
    Pi,
}

pub(super) enum Want {
    /// A file that is all px's.
    File(String),
    /// Some entries in a file of the user's.
    Entries(Vec<Entry>),
}

/// A file for each command, at `<folder>/<name><ending>`.
fn each_command(
    folder: &str,
    ending: &str,
    text: impl Fn(&Command) -> String,
) -> Vec<(String, Want)> {
    let file = |command: &Command| {
        (format!("{folder}/{}{ending}", command.name), Want::File(text(command)))
    };
    ALL.iter().map(file).collect()
}

fn skills(folder: &str) -> Vec<(String, Want)> {
    each_command(folder, "/SKILL.md", |command| {
        let name = command.name;
        let description = json!(command.description);
        format!("---\nname: {name}\ndescription: {description}\n---\n\n{}", command.body(None))
    })
}

fn markdown_commands(folder: &str) -> Vec<(String, Want)> {
    each_command(folder, ".md", |command| {
        let body = command.body(Some("$ARGUMENTS"));
        format!("---\ndescription: {}\n---\n\n{body}", json!(command.description))
    })
}

fn toml_commands(folder: &str) -> Vec<(String, Want)> {
    each_command(folder, ".toml", |command| {
        let body = command.body(Some("{{args}}"));
        format!("description = {}\nprompt = \"\"\"\n{body}\"\"\"\n", json!(command.description))
    })
}

impl Program {
    /// By path from the top of the checkout.
    pub(super) fn files(self) -> Vec<(String, Want)> {
        let server = |table, value: Value| Entry::Server { table, value };
        let stdio = json!({"command": "px", "args": ["mcp"]});
        let settings =
            |path: &str, entries: Vec<Entry>| vec![(path.to_owned(), Want::Entries(entries))];
        let parts = match self {
            Self::Claude => [
                skills(".claude/skills"),
                settings(".mcp.json", vec![server("mcpServers", stdio)]),
                settings(".claude/settings.json", vec![Entry::StartHook]),
            ],
            Self::Codex => {
                // Codex passes a server only the variables that it is told to.
                let stdio = json!({"command": "px", "args": ["mcp"], "env_vars": ["PARALLIX_HOME", "PX_AGENT", "PX_DEPTH"]});
                [
                    skills(".agents/skills"),
                    settings(".codex/config.toml", vec![server("mcp_servers", stdio)]),
                    settings(".codex/hooks.json", vec![Entry::StartHook]),
                ]
            }
            Self::Opencode => {
                let local = server("mcp", json!({"type": "local", "command": ["px", "mcp"]}));
                let mut wiring = settings(
                    "opencode.json",
                    vec![local, Entry::Schema("https://opencode.ai/config.json")],
                );
                wiring.push((".opencode/plugins/px.js".into(), Want::File(OPENCODE_PLUGIN.into())));
                [skills(".opencode/skills"), markdown_commands(".opencode/commands"), wiring]
            }
            Self::Gemini => [
                skills(".gemini/skills"),
                toml_commands(".gemini/commands"),
                settings(
                    ".gemini/settings.json",
                    vec![server("mcpServers", stdio), Entry::StartHook],
                ),
            ],
            Self::Vibe => {
                let value =
                    json!({"name": "px", "transport": "stdio", "command": "px", "args": ["mcp"]});
                let server = Entry::ListedServer { list: "mcp_servers", value };
                [skills(".vibe/skills"), settings(".vibe/config.toml", vec![server]), Vec::new()]
            }
            Self::Pi => [
                skills(".pi/skills"),
                markdown_commands(".pi/prompts"),
                vec![(".pi/extensions/px.ts".into(), Want::File(PI_EXTENSION.into()))],
            ],
        };
        parts.into_iter().flatten().collect()
    }
}
