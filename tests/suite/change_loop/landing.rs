//! From evidence to a moved branch.

use px_core::agents::Step;
use px_core::git;
use px_core::review::{Budget, CheckedOut, Error, Objection, Source};

use super::{Edit, main};

#[tokio::test]
async fn a_branch_moves_only_from_the_base_that_was_verified() {
    let mut edit = Edit::new("touch f", "approve");
    let ledger = edit.ledger(Budget::Shared(0));
    let change_loop = edit.change_loop();
    let landing = change_loop.prepare_landing(edit.verified(&ledger).await).unwrap();
    let theirs = edit.world.commit("Theirs", &[("other", "")]);
    let refusal = landing.publish(&main(), CheckedOut::Update);
    assert!(matches!(refusal, Err(Error::Git(git::Error::BranchMoved { .. }))));
    assert_eq!(edit.world.sh("git rev-parse main; git status --porcelain"), theirs);

    let landing = change_loop.prepare_landing(edit.verified(&ledger).await).unwrap();
    let refusal = landing.publish(&main(), CheckedOut::Refuse);
    assert!(matches!(refusal, Err(Error::Git(git::Error::CheckedOut { .. }))));

    let verified = edit.verified(&ledger).await;
    let landing = change_loop.prepare_squash(verified, "Squashed", false).await.unwrap();
    landing.publish(&main(), CheckedOut::Update).unwrap();
    assert_eq!(edit.world.sh("git log -2 --format=%s; ls f"), "Squashed\nTheirs\nf");
}

#[tokio::test]
async fn a_person_s_objection_stops_even_a_landing_that_is_prepared() {
    let mut edit = Edit::new("touch f", "approve");
    let ledger = edit.ledger(Budget::Shared(0));
    let change_loop = edit.change_loop();
    let prepared = change_loop.prepare_landing(edit.verified(&ledger).await).unwrap();
    ledger.person_objects(Step::Apply, &[Objection::new(Source::Person, "Not yet")]).unwrap();
    let approved_since = change_loop.prepare_landing(edit.verified(&ledger).await).unwrap();
    for landing in [prepared, approved_since] {
        assert!(matches!(
            landing.publish(&main(), CheckedOut::Update),
            Err(Error::PersonObjects(_))
        ));
    }

    let verified = edit.verified(&ledger).await;
    ledger.person_approves(verified.candidate()).unwrap();
    change_loop.prepare_landing(verified).unwrap().publish(&main(), CheckedOut::Update).unwrap();
    assert!(edit.world.has("f"));
}

#[tokio::test]
async fn an_agent_s_work_needs_a_gate_though_its_proposer_names_no_author() {
    let mut edit = Edit::new("touch f", "approve");
    let verified = edit.verified(&edit.ledger(Budget::Shared(0))).await;
    let refusal = edit.change_loop().needing_no_gate(false).prepare_landing(verified);
    assert!(matches!(refusal, Err(Error::NoGate)));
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
    let follow = |tip| change_loop.follow(&main(), &remote, tip);
    assert!(matches!(follow(unfetched), Err(Error::NotWhatWasChecked)));
    assert!(matches!(follow(merged), Err(Error::Git(git::Error::WouldOverwrite { .. }))));

    edit.world.git("stash -q");
    follow(merged).unwrap();
    assert!(matches!(follow(start), Err(Error::NotWhatWasChecked)));
    assert_eq!((edit.base(), edit.world.read("README.md")), (merged, "theirs\n".into()));
}
