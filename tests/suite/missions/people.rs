//! Only a person closes a person's objection.

use px_tests::{Script, World};

use super::{crewed, state};
use crate::support::{Drive, Printed, assert_has};

fn sent_back(author: Script) -> World {
    let world = crewed(author);
    world.px(&["run", "Work", "--no-integrate"]).success();
    world.px(&["review", "work", "--request-changes", "Rename it"]).success();
    world
}

#[test]
fn no_agent_s_work_or_approval_closes_it() {
    let renames = r#"if grep -q 'Rename it' "$PROMPT"; then git mv old new; else touch old; fi"#;
    for author in [Script::default(), Script::implementing(renames)] {
        let world = sent_back(author);
        for command in ["integrate", "active", "integrate", "review", "run", "integrate"] {
            assert_has(world.px(&[command, "work"]).code(2).err(), "Rename it");
        }
        assert_eq!(world.git("log --format=%s main"), "Start");
        assert_has(world.prompt("author-active-work"), "Rename it");
        assert_has(world.prompt("critic-review-work"), "Rename it");
        assert_eq!(world.calls().iter().filter(|call| *call == "author active").count(), 2);
        assert_has(world.px(&["status"]).success().out(), "px review work --approve");

        world.px(&["review", "work", "--approve"]).success();
        world.px(&["integrate", "work"]).success();
        assert_has(world.git("log -1 --format=%B"), "Reviewer: human");
    }
}

#[test]
fn an_agent_cannot_approve_in_a_person_s_name_or_repair_the_objection_away() {
    let world = sent_back(Script::default());
    let as_agent = world.with("PX_AGENT", "author");
    assert_has(as_agent.px(&["review", "work", "--approve"]).code(1).err(), "cannot approve");
    world.write(".git/px/missions/work/ledger.json", "");
    assert_has(as_agent.px(&["repair", "work"]).code(1).err(), "cannot repair");

    world.px(&["repair", "work"]).success();
    assert_has(world.px(&["run", "Work"]).code(2).err(), "waits for a person's approval");
    assert_eq!(state(&world, "work"), "review");
}
