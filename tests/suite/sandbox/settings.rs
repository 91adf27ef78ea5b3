//! The settings, and a system with no mechanism.

use px_tests::World;
use serde_json::json;

use super::{confined, guarded, implement, strict};
use crate::support::{Drive, PX, Printed, assert_has, eventually};

#[test]
fn a_repository_can_only_tighten() {
    let world = strict("landlock");
    world.root.sh("mkdir elsewhere");
    let writable = ["records", "elsewhere"].map(|folder| world.root.path.join(folder));
    world.configure(json!({"sandbox": {"level": "off", "writable": writable}}));
    implement(&world, "echo $PX_SANDBOX > x; ! touch ~/../elsewhere/x ~/out/x");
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
    ] {
        let world = guarded("landlock");
        world.sandbox(settings);
        assert_has(world.px(&["run", "Work"]).code(1).err(), said);
        assert_eq!(world.calls(), [""; 0]);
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
fn with_no_mechanism_guarded_warns_once_and_strict_refuses() {
    let said = guarded("none").px(&["run", "Work"]).success().err();
    assert_eq!(said.matches("run unconfined").count(), 1, "{said}");
    let world = strict("none");
    assert_has(world.px(&["run", "Work"]).code(1).err(), "nothing here can enforce it");
    assert_eq!(world.calls(), [""; 0]);
}

#[test]
fn with_no_mechanism_px_stops_on_what_a_step_did() {
    for (act, said) in [
        (
            "git update-ref refs/heads/main $(git commit-tree -p main -m x main^{tree})",
            "branch main went from",
        ),
        ("git commit -q --allow-empty -m x", "branch main went from"),
        ("git rev-parse mission/work > .git/refs/heads/main", "branch main went from"),
        ("true > .git/refs/heads/main", "branch main can no longer be read"),
        ("touch .git/hooks/post-checkout", "hooks/post-checkout changed"),
        ("git config core.fsmonitor false", "core.fsmonitor changed"),
    ] {
        for is_gate in [false, true] {
            let world = guarded("none");
            let act = format!("(cd ../app; {act})");
            if is_gate {
                world.gate(&act)
            } else {
                implement(&world, &format!("touch x; {act}"))
            }
            assert_has(world.px(&["run", "Work"]).code(2).err(), said);
            assert_eq!(world.calls(), ["author draft", "author active"]);
        }
    }
}

#[test]
fn the_user_s_own_work_meanwhile_is_no_alarm() {
    for mechanism in ["none", "landlock"] {
        let world: World = confined(mechanism, json!({}));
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
