use px_tests::World;
use serde_json::{Value, json};

use crate::support::{Drive, Printed, assert_has};

const PROGRAMS: [&str; 6] = ["claude", "codex", "opencode", "gemini", "vibe", "pi"];

fn with_own_settings() -> World {
    let world = World::temporary();
    let files = [
        (
            ".claude/settings.json",
            "{\"model\":\"mine\",\r\n\"hooks\":{\"SessionStart\":[{\"hooks\":[]}]}}",
        ),
        (".claude/skills/scout/SKILL.md", "my own scout"),
        (
            ".codex/config.toml",
            "# my comment\nmodel = 'mine'\n\n[mcp_servers.other]\ncommand = 'x'\n",
        ),
        (".vibe/config.toml", "[[mcp_servers]]\nname = 'other'\n"),
        ("opencode.json", r#"{"mcp": {"px": {"command": ["/my/px", "mcp"]}}}"#),
    ];
    world.commit("Settings", &files);
    world
}

#[test]
fn installing_merges_repeats_and_is_undone_to_the_byte() {
    let world = with_own_settings();
    for program in PROGRAMS {
        assert_has(world.px(&["install", program, "--dry-run"]).success().out(), "would write");
    }
    assert_eq!(world.git("status --porcelain"), "");
    for program in PROGRAMS {
        world.px(&["install", program]).success();
        assert!(!world.px(&["install", program]).success().out().contains("write"));
    }
    let shown = ".mcp.json .claude/settings.json .codex/* .gemini/settings.json opencode.json .vibe/config.toml .claude/skills/scout/* .agents/skills/tdd/* .gemini/commands/scout.toml .pi/prompts/continue.md";
    insta::assert_snapshot!(
        world.sh(&format!(r#"for file in {shown}; do echo "==> $file"; cat $file; echo; done"#))
    );
    for program in PROGRAMS {
        world.px(&["uninstall", program]).success();
    }
    assert_eq!(world.sh("git status --porcelain; git clean -nd"), "");
}

#[test]
fn a_user_s_own_settings_keep_their_links_and_are_never_copied() {
    let world = World::temporary();
    let settings = json!({"token": "kept-secret"});
    world.root.write("dotfiles/claude.json", settings.to_string());
    world.root.write("codex/config.toml", "");
    world.root.sh("ln -s ../dotfiles/claude.json home/.claude.json");
    let outside = world.root.with("CODEX_HOME", world.root.path.join("codex"));
    let files = || world.root.sh("find home codex -type f ! -name installed.json | sort");
    let before = files();
    for program in PROGRAMS {
        outside.px(&["install", program, "--user"]).success();
        assert!(!outside.px(&["install", program, "--user"]).success().out().contains("write"));
    }
    let claude =
        || serde_json::from_str::<Value>(&world.root.read("dotfiles/claude.json")).unwrap();
    assert_eq!(claude()["mcpServers"]["px"]["args"], json!(["mcp"]));
    assert_has(world.root.read("codex/config.toml"), "[mcp_servers.px]");
    for file in [
        ".claude/skills/tdd/SKILL.md",
        ".agents/skills/tdd/SKILL.md",
        ".config/opencode/opencode.json",
        ".gemini/commands/tdd.toml",
        ".vibe/config.toml",
        ".pi/agent/prompts/tdd.md",
    ] {
        assert!(world.root.has(&format!("home/{file}")), "{file}");
    }
    assert_eq!(world.root.sh("grep -rl kept-secret ."), "./dotfiles/claude.json");
    // The hook now runs in every folder.
    assert_eq!(outside.px(&["continue", "--hook"]).success().out(), "");

    for program in PROGRAMS {
        outside.px(&["uninstall", program, "--user"]).success();
    }
    assert_eq!((files(), claude()), (before, settings));
    assert_eq!(world.git("status --porcelain"), "");
}

#[test]
fn what_the_user_changed_since_survives_an_uninstall() {
    let world = with_own_settings();
    for program in ["claude", "codex", "vibe"] {
        world.px(&["install", program]).success();
    }
    world.sh(
        "echo mine >> .claude/skills/tdd/SKILL.md; printf '\\n[later]\\n' >> .codex/config.toml",
    );
    world.write(
        ".claude/settings.json",
        world.read(".claude/settings.json").replace("mine", "newer"),
    );
    world.sh("printf '\\n[later]\\n' >> .vibe/config.toml");
    for program in ["claude", "codex", "vibe"] {
        world.px(&["uninstall", program]).success();
    }
    assert_eq!(
        world.read(".claude/settings.json").parse::<Value>().unwrap(),
        json!({"model": "newer", "hooks": {"SessionStart": [{"hooks": []}]}})
    );
    for path in [".codex/config.toml", ".vibe/config.toml"] {
        assert_eq!(world.read(path), world.git(&format!("show HEAD:{path}")) + "\n\n[later]\n");
    }
    assert_eq!(world.sh("ls .claude/skills"), "scout\ntdd");
}

#[test]
fn settings_that_cannot_be_read_stop_it_before_anything_changes() {
    let world = World::temporary();
    world.commit("Settings", &[(".gemini/settings.json", "{\n  // a comment\n}")]);
    assert_has(world.px(&["install", "gemini"]).code(1).err(), "settings.json:2:");
    assert_eq!(world.git("status --porcelain"), "");
}
