//! From evidence to a moved branch.

use px_core::agents::Step;
use px_core::git;
use px_core::review::{
    Budget, CheckedOut, Destination, Error, FromPerson, Gates, Goal, Ledger, Objection, Source,
};

use super::{Edit, main};

fn on_main(checked_out: CheckedOut) -> Goal {
    Goal::Landed(Destination::Branch(main(), checked_out))
}

fn object(ledger: &Ledger) {
    let requests = &[Objection::new(Source::Person, "Not yet")];
    ledger.hear(FromPerson::Objects { step: Step::Apply, requests, remarks: &[] }).unwrap();
}

#[tokio::test]
async fn a_branch_moves_only_from_the_base_that_was_verified() {
    let mut edit = Edit::new("touch f", "approve");
    let ledger = edit.ledger(Budget::Shared(0));
    edit.meanwhile = Some(Box::new(|world| drop(world.commit("Theirs", &[("other", "")]))));
    let refusal = edit.advance(&ledger, on_main(CheckedOut::Update)).await;
    assert!(matches!(refusal, Err(Error::Git(git::Error::BranchMoved { .. }))));
    assert_eq!(edit.world.sh("git log -1 --format=%s; git status --porcelain"), "Theirs");

    let refusal = edit.advance(&ledger, on_main(CheckedOut::Refuse)).await;
    assert!(matches!(refusal, Err(Error::Git(git::Error::CheckedOut { .. }))));

    edit.advance(&ledger, on_main(CheckedOut::Update)).await.unwrap().reached().unwrap();
    assert_eq!(edit.world.sh("git log -2 --format=%s; ls f"), "Edit\nTheirs\nf");
    // It stayed the same change, so its approval held.
    assert_eq!(edit.world.calls(), ["author apply", "critic review"]);
}

#[tokio::test]
async fn a_person_s_objection_stops_even_a_landing_that_is_announced() {
    let mut edit = Edit::new("touch f", "approve");
    let ledger = edit.ledger(Budget::Shared(0));
    let same = ledger.clone();
    edit.meanwhile = Some(Box::new(move |_| object(&same)));
    // The second time, an agent has approved since.
    for _ in 0..2 {
        let refusal = edit.advance(&ledger, on_main(CheckedOut::Update)).await;
        assert!(matches!(refusal, Err(Error::PersonObjects(_))));
    }

    edit.advance(&ledger, Goal::ApprovedByPerson).await.unwrap().reached().unwrap();
    edit.advance(&ledger, on_main(CheckedOut::Update)).await.unwrap().reached().unwrap();
    assert!(edit.world.has("f"));
}

#[tokio::test]
async fn an_agent_s_work_needs_a_gate_though_its_proposer_names_no_author() {
    let mut edit = Edit::new("touch f", "approve");
    edit.gates = Gates::MustPass(Vec::new());
    let refusal = edit.advance(&edit.ledger(Budget::Shared(0)), on_main(CheckedOut::Update)).await;
    assert!(matches!(refusal, Err(Error::NoGate)));
}

#[tokio::test]
async fn a_change_that_was_only_checked_or_was_refused_lands_in_no_batch() {
    let mut edit = Edit::new("touch f", "reject no");
    edit.world.git("checkout -q --detach");
    let change_loop = edit.change_loop();
    for goal in [Goal::Checked, Goal::Approved] {
        let mut change = change_loop.open(&edit.ledger(Budget::Shared(0)));
        change.advance(&mut edit, &goal).await.unwrap();
        let refusal = change_loop.land_together(vec![change], &main()).await;
        assert!(matches!(refusal, Err(Error::NotWhatWasChecked)));
    }
}

#[test]
fn a_branch_follows_only_what_was_fetched_and_under_the_same_guards() {
    let edit = Edit::new(":", "approve");
    let change_loop = edit.change_loop();
    let remote = edit.repo.remote("forge");
    let start = edit.base();
    edit.world.git("checkout -q -b theirs");
    let merged = edit.world.commit("Merged", &[("README.md", "theirs\n")]).parse().unwrap();
    edit.world.git("update-ref refs/remotes/forge/main HEAD");
    let unfetched = edit.world.commit("Local", &[]).parse().unwrap();
    edit.world.sh("git checkout -q main; echo mine > README.md");
    let follow = |tip| change_loop.follow(&main(), &remote, (edit.base(), tip));
    assert!(matches!(follow(unfetched), Err(Error::NotWhatWasChecked)));
    assert!(matches!(follow(merged), Err(Error::Git(git::Error::WouldOverwrite { .. }))));

    edit.world.git("stash -q");
    edit.world.commit("Mine", &[]);
    let too_late = change_loop.follow(&main(), &remote, (start, merged));
    assert!(matches!(too_late, Err(Error::Git(git::Error::BranchMoved { .. }))));
    edit.world.git("reset -q HEAD~");
    follow(merged).unwrap();
    assert!(matches!(follow(start), Err(Error::NotWhatWasChecked)));
    assert_eq!((edit.base(), edit.world.read("README.md")), (merged, "theirs\n".into()));
}
