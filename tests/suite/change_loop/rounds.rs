//! Steps, rounds and the ledger.

use px_core::agents::CancellationToken;
use px_core::agents::store::FileError;
use px_core::review::{Budget, History, Ledger, Receipt};
use px_tests::Script;

use super::Edit;
use crate::support::{assert_has, eventually};

#[tokio::test]
async fn a_check_comes_before_a_gate_and_a_gate_before_a_review_on_one_budget() {
    let author = "if once 1; then echo '<<<<<<< HEAD' > f; elif once 2; then echo gate > f; else echo ok >> f; fi";
    for (fix_rounds, passes) in [(2, false), (3, true)] {
        let mut edit = Edit::new(author, "if once 3; then reject 'say it twice'; else approve; fi");
        edit.gate("echo >> ~/out/gated; grep ok f");
        let ledger = edit.ledger(Budget::Shared(fix_rounds));
        let outcome = edit.run(&ledger).await.unwrap();

        let calls = edit.world.calls();
        assert_eq!(calls[..4], ["author apply", "author apply", "author apply", "critic review"]);
        let on_the_base = 1;
        assert_eq!(edit.world.root.read("home/out/gated").len(), fix_rounds as usize + on_the_base);
        assert_eq!(outcome.reached().is_ok(), passes);
        assert_eq!(ledger.history().approval().is_some(), passes);
        assert_eq!(ledger.history().fix_rounds(), fix_rounds);
        assert_eq!(edit.world.root.sh("ls patches | wc -l").trim(), "3");
    }
}

#[tokio::test]
async fn the_evidence_names_the_tree_that_the_gate_and_the_reviewer_saw() {
    let mut edit = Edit::new("touch f", "git rev-parse HEAD^{tree} > ~/out/reviewed; approve");
    edit.gate("git rev-parse HEAD^{tree} > ~/out/gated; test -z \"$(git status --porcelain)\"");
    let Receipt { candidate, gates, review, .. } =
        edit.approved(&edit.ledger(Budget::Shared(0))).await;
    let tree = format!("{}\n", candidate.tree);
    assert_eq!(
        ["home/out/gated", "home/out/reviewed"].map(|file| edit.world.root.read(file)),
        [&*tree; 2]
    );
    assert_eq!((gates.len(), review.as_ref().unwrap().reviewer.as_str()), (1, "critic"));
}

#[tokio::test]
async fn an_agent_that_cannot_be_recorded_does_not_start() {
    let mut edit = Edit::new("touch f", "approve");
    let full = |_: Option<&History>| Err(FileError::invalid("ledger".as_ref(), "the disk is full"));
    let ledger =
        Ledger::new(&edit.repo, "edit", Budget::Shared(0)).stored(History::default(), full);
    assert_has(edit.run(&ledger).await.err().unwrap(), "the disk is full");
    assert!(edit.world.calls().is_empty());
}

#[tokio::test]
async fn an_agent_that_failed_leaves_its_work_and_is_not_the_reviewer() {
    let mut edit = Edit::new("touch half; exit 1", "approve");
    assert!(edit.run(&edit.ledger(Budget::Shared(0))).await.is_err());
    assert_has(edit.world.root.read("patches/unfinished.patch"), "half");

    edit.world.agent("next", Script::default().on("apply", "touch rest")).edit_agents(|file| {
        file["steps"]["apply"] = serde_json::json!({"eligible": ["next"]});
        file["steps"]["review"] = file["steps"]["default"].clone();
    });
    let commit = edit.approved(&edit.ledger(Budget::Shared(0))).await.commit;
    assert_eq!(edit.world.calls(), ["author apply", "next apply", "critic review"]);
    assert_eq!(edit.world.git(&format!("diff --name-only main {commit}")), "half\nrest");
}

#[tokio::test]
async fn cancelled_work_is_saved_and_carried_onto_a_base_that_has_moved() {
    let mut edit =
        Edit::new("if [ ! -e half ]; then touch half; once in; sleep 600; fi", "approve");
    let root = edit.world.root.clone();
    let cancel = edit.cancel.clone();
    std::thread::spawn(move || {
        eventually("the agent works", || root.has("records/once-in"));
        cancel.cancel();
    });
    assert_has(edit.run(&edit.ledger(Budget::Shared(0))).await.err().unwrap(), "interrupted");

    edit.cancel = CancellationToken::new();
    edit.world.commit("Meanwhile", &[("other", "")]);
    let commit = edit.approved(&edit.ledger(Budget::Shared(0))).await.commit;
    assert_eq!(edit.world.git(&format!("diff --name-only main {commit}")), "half");
}

#[tokio::test]
async fn finished_work_is_not_paid_for_twice_until_its_ledger_is_closed() {
    let mut edit = Edit::new("touch f", "if once crash; then exit 1; fi; approve");
    assert!(edit.run(&edit.ledger(Budget::Shared(0))).await.is_err());
    let ledger = edit.ledger(Budget::Shared(0));
    edit.approved(&ledger).await;
    assert_eq!(edit.world.calls(), ["author apply", "critic review", "critic review"]);

    ledger.close().unwrap();
    assert_eq!(edit.world.git("for-each-ref refs/px"), "");
    edit.approved(&edit.ledger(Budget::Shared(0))).await;
    assert_eq!(edit.world.calls()[3], "author apply");
}
