//! The user's commit hooks at a landing.

use px_tests::{Script, World};

use super::{crewed, run};
use crate::support::{Drive, Printed, assert_has};

/// As husky lays them out: git ignores the hooks, which run the tracked scripts above them.
fn with_husky(world: &World, pre_commit: &str) {
    world.hook(".husky/_/pre-commit", r#"sh -e "$(dirname "$(dirname "$0")")/pre-commit""#);
    world.commit("Hooks", &[(".husky/_/.gitignore", "*"), (".husky/pre-commit", pre_commit)]);
    world.git("config core.hooksPath .husky/_");
}

#[tokio::test]
async fn ignored_hooks_run_as_the_base_has_them_and_a_refusal_goes_to_the_agent() {
    let work = "echo true > .husky/pre-commit; if once bad; then touch bad; else rm -f bad; fi";
    let world = crewed(Script::implementing(work));
    with_husky(&world, "if [ -e bad ]; then echo 'bad is not allowed'; exit 1; fi");
    run(&world, "Work").await.unwrap();
    assert_has(world.prompt("author-active-work"), "bad is not allowed");
    assert_eq!((world.has("bad"), world.read(".husky/pre-commit")), (false, "true\n".into()));
}

#[tokio::test]
async fn what_a_formatter_makes_is_checked_and_lands() {
    for hook in [
        "echo tidy > f; git add f",
        "grep -q tidy f || { echo tidy > f; exit 1; }",
        "echo tidy > f; echo $$ >> stamp; git add f stamp",
    ] {
        let world = crewed(Script::implementing("echo messy > f"));
        world.gate("cp f ~/out/gated");
        world.hook(".git/hooks/pre-commit", hook);
        run(&world, "Work").await.unwrap();
        assert_eq!([world.read("f"), world.root.read("home/out/gated")], ["tidy\n"; 2]);
        assert_has(world.prompt("critic-review-work"), "+tidy");
    }
}

#[tokio::test]
async fn a_formatter_cannot_land_what_fails_the_gate() {
    let world = crewed(Script::implementing("echo messy > f"));
    world.gate("! grep -s tidy f");
    world.hook(".git/hooks/pre-commit", "echo tidy > f; git add f");
    let before = world.id("main");
    assert_has(run(&world, "Work").await.unwrap_err(), "the gate");
    assert_eq!(world.id("main"), before);
}

#[test]
fn the_agent_writes_another_message_when_a_hook_refuses_one() {
    for way in [
        r#"echo '{"status": "done", "message": "feat: work"}'"#,
        "git commit -q --allow-empty -m 'feat: work'",
    ] {
        let active = format!(
            r#"if grep -q 'type: subject' "$PROMPT"; then {way}; else touch f; checkpoint; commit; fi"#
        );
        let world = crewed(Script::default().on("active", &active));
        world.hook(
            ".git/hooks/commit-msg",
            "grep -q '^feat: ' $1 || { echo 'type: subject'; false; }",
        );
        world.px(&["run", "Work", "--no-integrate"]).success();
        assert_has(world.px(&["integrate", "work", "-m", "Mine"]).code(2).err(), "type: subject");
        world.px(&["integrate", "work"]).success();
        assert_has(world.git("log -1 --format=%B"), "feat: work\n\nMission: work");
        assert_eq!(world.calls()[2..], ["critic review", "author active"]);
    }
}

#[tokio::test]
async fn hooks_in_git_s_config_run_at_the_landing_and_never_in_px_s_own_git() {
    let world = crewed(Script::default());
    let is_known = !world.open().is_git_older_than(&[2, 54]).unwrap();
    world
        .git("config hook.sign.event commit-msg; git config hook.sign.command 'echo Seen: yes >>'");
    world.git("config hook.spy.event post-index-change");
    world.git(r#"config hook.spy.command 'echo "$PX_SANDBOX $(pwd)" >> ~/out/spied #'"#);
    run(&world, "Work").await.unwrap();
    assert_eq!(world.git("log -1 --format=%B").contains("Seen: yes"), is_known);
    let spied = world.root.read("home/out/spied");
    let is_free = |line: &&str| !line.starts_with("strict") && !line.ends_with("/app");
    assert_eq!((spied.lines().find(is_free), spied.is_empty()), (None, !is_known));
}
