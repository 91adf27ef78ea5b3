//! The settings, and a system with no mechanism.

use serde_json::json;

use super::{confined, guarded, implement, strict};
use crate::support::{Drive, PX, Printed, assert_has, eventually};

#[test]
fn a_repository_can_only_tighten() {
    let world = strict("landlock");
    world.root.sh("mkdir elsewhere");
    let writable = ["records", "elsewhere"].map(|folder| world.root.path.join(folder));
    world.configure(json!({"sandbox": {"level": "off", "writable": writable}}));
    implement(&world, "echo $PX_SANDBOX > x; ! touch ../elsewhere/x ../home/out/x");
    let said = world.px(&["run", "Work"]).success().err();
    assert_eq!(said.matches("can only tighten").count(), 2, "{said}");
    assert_eq!(world.root.sh("cat app/x; ls elsewhere; ls home/out"), "strict");
}

#[test]
fn a_setting_that_cannot_be_meant_is_named() {
    for (settings, said) in [
        (json!({"level": "strcit"}), "strcit"),
        (json!({"writable": ["build"]}), "must start with / or ~/"),
        (json!({"hosts": ["https://example.com/"]}), "is not a host"),
        (json!({"levle": "off"}), "sandbox.levle"),
        (json!({"network": []}), "sandbox.network"),
    ] {
        let world = guarded("landlock");
        world.sandbox(settings);
        assert_has(world.px(&["run", "Work"]).code(1).err(), said);
        assert_eq!(world.calls(), [""; 0]);
    }
    for (adapters, said) in [
        (json!({"sandbox": {"allowedHosts": []}}), "adapters.sandbox.allowedHosts"),
        (json!({"verification": {"command": "true", "clean": true}}), "verification.clean"),
    ] {
        let world = strict("landlock");
        world.configure(adapters);
        assert_has(world.px(&["run", "Work"]).code(1).err(), said);
    }
}

#[test]
fn a_bubblewrap_that_is_not_allowed_gives_way_to_landlock() {
    let world = guarded("auto");
    world.program("bwrap", "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1");
    assert_has(world.px(&["doctor"]).out(), "guarded, by Landlock");
    world.sandbox(json!({"level": "strict", "mechanism": "bubblewrap"}));
    assert_has(world.px(&["run", "Work"]).code(1).err(), "setting up uid map");
}

#[test]
fn with_no_mechanism_px_starts_nothing() {
    for world in [guarded("none"), strict("none")] {
        world.gate("touch ~/out/ran");
        world.write("README.md", "new\n");
        for command in
            [&["run", "Work"][..], &["setup"], &["scout", ".", "Look"], &["review-code", "working"]]
        {
            let said = world.px(command).code(1).err();
            ["nothing here can confine", "install bubblewrap", r#""level": "off""#]
                .iter()
                .for_each(|it| assert_has(&said, it));
        }
        assert!(world.calls().is_empty() && !world.root.has("home/out/ran"));
        world.git("checkout -q README.md");
        world.sandbox(json!({"level": "off", "mechanism": "none"})).px(&["run", "Work"]).success();
    }
}

#[test]
fn with_no_sandbox_px_says_what_a_step_did() {
    for (act, said) in [
        ("git rev-parse mission/work > .git/refs/heads/main", "branch main went from"),
        ("touch .git/hooks/post-checkout", "hooks/post-checkout changed"),
        ("git config core.fsmonitor false", "core.fsmonitor changed"),
    ] {
        let world = confined("none", json!({"level": "off"}));
        implement(&world, &format!("touch x; (cd ../app; {act})"));
        assert_has(world.px(&["run", "Work", "--no-integrate"]).success().err(), said);
    }
}

#[test]
fn with_no_gate_no_agent_s_change_lands() {
    let world = strict("landlock");
    let before = world.commit("No gate", &[("workflow.config.json", "{}")]);
    assert_has(world.px(&["run", "Work"]).code(1).err(), "px setup");
    assert_eq!(world.calls(), [""; 0]);
    world.px(&["run", "Work", "--no-integrate"]).success();
    assert_has(world.px(&["integrate", "work"]).code(1).err(), "px setup --no-tests");
    assert_eq!(world.id("main"), before);

    world.px(&["setup", "--no-tests"]).success();
    world.commit("No tests", &[]);
    let said = world.px(&["integrate", "work"]).success().err();
    assert!(world.has("work.txt") && !said.contains("no gate"), "{said}");
}

#[test]
fn the_user_s_own_work_meanwhile_is_no_alarm() {
    for level in ["off", "strict"] {
        let world = confined("landlock", json!({"level": level}));
        implement(&world, "touch x; once ready; await go");
        let mut command = world.command(PX);
        let px = command
            .args(["run", "Work"])
            .stderr(std::process::Stdio::piped())
            .stdout(std::process::Stdio::null())
            .spawn()
            .unwrap();
        eventually("the agent runs", || world.root.has("records/once-ready"));
        world.commit("Mine", &[("mine", "")]);
        world.git("branch -q --track topic main; git commit -q --amend -m Better; git gc -q");
        world.root.sh("mkdir records/once-go");
        let output = px.wait_with_output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && !said.contains("while an agent"), "{said}");
        assert_eq!(world.git("log --format=%s"), "Work\nBetter\nStart");
    }
}
