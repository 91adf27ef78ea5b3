//! The one commit that lands.

use px_tests::{Script, World};
use serde_json::json;

use super::{assert_no_leftovers, crewed};
use crate::support::{Drive, Printed, assert_has};

fn with_notes(world: &World, gate: &str) {
    world.configure(json!({"missions": {"records": "notes"}, "verification": {"command": gate}}));
}

#[test]
fn the_message_is_that_of_the_agent_s_first_commit_with_every_trailer() {
    let commits = r#"touch a; git add a; git commit -qm 'feat: add a' -m 'Why.' -m 'Co-authored-by: A <a@example.com>'
        touch b; git add b; git commit -qm 'Mend it' -m 'Fixes: #7'"#;
    let world = crewed(Script::default().on("active", commits));
    world.px(&["run", "Work", "--signoff"]).success();
    assert_eq!(
        world.git("log -1 --format=%B"),
        "feat: add a\n\nWhy.\n\nCo-authored-by: A <a@example.com>\nFixes: #7\nMission: work\n\
         Implementer: author\nReviewer: critic\nSigned-off-by: Test <test@example.com>"
    );
    assert_has(world.prompt("critic-review-work"), "feat: add a\n\nWhy.");
    assert_has(world.prompt("author-active-work"), "Start\n");
}

#[test]
fn an_agent_that_only_edits_lands_its_files_and_its_message_in_two_calls() {
    let work =
        r#"touch f; printf '%s\n' '{"status": "done", "message": "Add f\n\n# Why\nIt helps."}'"#;
    let world = crewed(Script::default().on("active", work));
    with_notes(&world, "ls > ~/out/gated");
    world.px(&["run", "--quick", "Work"]).success();
    assert_eq!(world.git("show --name-only --format=%B"), "Add f\n\n# Why\nIt helps.\n\n\nf");
    assert_eq!(world.calls(), ["author active", "critic review"]);
    assert!(!world.root.read("home/out/gated").contains("missions"));
    for part in ["# Mission: Work", "f is changed", "# Review by critic: approved"] {
        assert_has(world.git("notes --ref=px show"), part);
        assert_has(world.px(&["log", "work"]).out(), part);
    }
    assert_eq!(world.px(&["status", "work", "--json"]).json()["missions"][0]["state"], "done");
    assert_no_leftovers(&world);
}

#[test]
fn the_records_come_back_when_a_landing_fails() {
    let world = crewed(Script::implementing(
        r#"cat "$PX_MISSION_DIR/MISSION.md"; if once 1; then touch bad; else mv bad good; fi"#,
    ));
    let gates = json!({"gates": {"all": {"command": "test ! -e bad"}}});
    world.write("config/integration-pipelines.json", gates.to_string());
    with_notes(&world, "true");
    world.px(&["run", "Work"]).success();
    assert_eq!(world.git("show --name-only --format="), "good");
    assert_has(world.git("notes --ref=px show"), "## Goal Check");
}

#[test]
fn missions_that_land_side_by_side_each_keep_their_note() {
    let world = crewed(Script::default());
    world.unconfigure();
    world.px(&["setup", "--no-trial", "--command=true"]).success();
    world.px(&["run", "One", "Two", "Three", "--jobs=3"]).success();
    assert_eq!(
        (world.git("notes --ref=px list").lines().count(), world.has("missions")),
        (3, false)
    );
}

const THREE_COMMITS: &str = "save() { git add --all; git commit -qm \"$1\"; }
    touch a; save 'Add a'; echo more > a; save WIP; touch b; save 'Add b'; touch c";

#[test]
fn the_agent_s_commits_can_be_kept_without_px_s_own() {
    let world = crewed(Script::default().on("active", THREE_COMMITS));
    with_notes(&world, "true");
    world.px(&["run", "Work", "--no-integrate"]).success();
    world.commit("Meanwhile", &[("other", "")]);
    world.hook(".git/hooks/commit-msg", r#"echo 'Seen: yes' >> "$1""#);
    world.px(&["integrate", "work", "--keep-commits", "--signoff"]).success();
    let trailers = "Signed-off-by: Test <test@example.com>\nSeen: yes";
    assert_eq!(
        world.git("log -2 --name-only --format=%B"),
        format!("Add b\n\n{trailers}\n\n\nb\nc\nAdd a\n\n{trailers}\n\n\na")
    );
    assert_eq!(world.git("show HEAD~:a"), "more");
    assert_eq!(world.px(&["diff", "work", "--json"]).json()["files"].as_array().unwrap().len(), 3);
    assert_no_leftovers(&world);
}

#[test]
fn commits_that_hold_what_no_one_has_checked_land_as_one() {
    for (hidden, why) in [
        ("touch secret", "no reviewer has seen secret"),
        ("echo '<<<<<<< x' > a", "conflict markers"),
    ] {
        let work = format!(
            "{hidden}; git add --all; git commit -qm First; rm -f secret a\n{THREE_COMMITS}"
        );
        let world = crewed(Script::default().on("active", &work));
        assert_has(world.px(&["run", "Work", "--keep-commits"]).success().err(), why);
        assert_eq!(world.git("rev-list --count main"), "2");
    }
}
