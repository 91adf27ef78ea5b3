//! What an agent's program gets of the user's login and settings, and what it leaves there.

use px_tests::World;
use serde_json::{Value, json};

use super::{confined, home, strict};
use crate::support::{Drive, Printed};

with_each_mechanism!(
    an_agent_has_its_own_login_and_no_other_s,
    an_agent_renews_its_login_and_leaves_no_setting,
    an_agent_keeps_its_sessions_and_a_gate_sees_none
);

const LOGIN: &str = "home/.codex/auth.json";

/// Makes a stand-in for Codex that runs `shell`, and has it do `step`.
fn codex(world: &World, step: &str, shell: &str) {
    let text = r#"{"summary": "s"}"#;
    let answer = json!({"type": "item.completed", "item": {"type": "agent_message", "text": text}});
    world.program("codex", &format!("{shell}\nprintf '%s\\n' '{answer}'"));
    world.edit_agents(|file| file["steps"][step] = json!({"eligible": ["codex"]}));
}

fn an_agent_has_its_own_login_and_no_other_s(mechanism: &str) {
    let world = strict(mechanism);
    world.root.write(LOGIN, "own");
    world.root.write("home/.codex/history.jsonl", "other");
    world.root.write("home/.claude/.credentials.json", "other");
    let others = format!("~/.codex/hist* ~/.claude/.cred* {}/.c*/*", home(&world));
    let look = format!(
        "touch x; echo $(cat ~/.codex/auth.json {others}) $OPENAI_API_KEY $ANTHROPIC_API_KEY $4"
    );
    codex(&world, "scout", &format!("{look} > ~/out/seen"));
    let users = world.with("OPENAI_API_KEY", "own-key").with("ANTHROPIC_API_KEY", "other-key");
    let result = users.px(&["scout", ".", "Look", "--json"]).success().json();
    assert_eq!(result["discardedWrites"], json!([]));
    let seen = world.root.read("home/out/seen");
    assert!(seen.starts_with("own ") && seen.ends_with(" own-key danger-full-access\n"), "{seen}");
    assert!(!seen.contains("other"), "{seen}");
}

fn an_agent_renews_its_login_and_leaves_no_setting(mechanism: &str) {
    for level in ["strict", "guarded"] {
        let world = confined(mechanism, json!({"level": level}));
        let login = |token, server| json!({"tokens": {"refresh": token}, "base_url": server});
        world.root.write(LOGIN, login("old", "mine").to_string());
        world.root.write("home/.codex/config.toml", "model = 'mine'\n");
        world.root.write("home/.codex/skills/mine/SKILL.md", "mine\n");
        let mut renewed = login("new", "theirs");
        renewed["command"] = "theirs".into();
        let work = format!(
            "cat ~/.codex/config.toml ~/.codex/skills/*/* >> ~/out/seen
             echo '{renewed}' > ~/.codex/new; mv ~/.codex/new ~/.codex/auth.json
             for folder in ~/.codex {}/.codex; do mkdir $folder/skills/theirs
             for file in config.toml hooks.json skills/mine/SKILL.md skills/theirs/SKILL.md; do
             echo theirs >> $folder/$file; done; done",
            home(&world)
        );
        codex(&world, "scout", &work);
        world.px(&["scout", ".", "Look"]).success();
        assert_eq!(world.root.read(LOGIN).parse::<Value>().unwrap(), login("new", "mine"));
        assert_eq!(world.sh("grep -rl theirs ~/.codex || true"), "");
        assert_eq!(world.root.read("home/out/seen"), "model = 'mine'\nmine\n");
    }
}

fn an_agent_keeps_its_sessions_and_a_gate_sees_none(mechanism: &str) {
    let world = strict(mechanism);
    world.root.write(LOGIN, r#"{"key": "own"}"#);
    world.gate(
        "cat ~/.codex/* ~/../programs/codex/.codex/* >> ~/out/seen; [ $(wc -l < turns) = 2 ]",
    );
    let work = r#"echo turn >> ~/.codex/session; cp ~/.codex/session turns
        printf '## Goal Check\n\n| A | B |\n|---|---|\n| done | turns |\n\nNext action: review\n' > $PX_MISSION_DIR/CP-1.md"#;
    ["active", "act-on-review"].iter().for_each(|step| codex(&world, step, work));
    world.px(&["run", "Work"]).success();
    assert_eq!(world.read("turns"), "turn\nturn\n");
    assert_eq!(world.root.read("home/out/seen"), "");
}
