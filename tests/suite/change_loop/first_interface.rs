//! A program that was written against 0.1.0.
#![allow(deprecated, reason = "these are the tests of the deprecated items")]

use px_core::agents::{Launcher, async_trait};
use px_core::review::{
    Author, Candidate, CheckedOut, Error, Gate, Judge, Objection, Policy, Proposal, Result,
    ReviewRequest, Scratch, Workplace, land,
};

use super::{Edit, main};
use crate::support::Drive;

/// Commits, in a worktree of its own, how many objections it has heard.
struct Counter<'a>(&'a Edit);

#[async_trait]
impl Author for Counter<'_> {
    type Error = Error;

    async fn propose(&mut self, objections: &[Objection]) -> Result<Proposal> {
        let Edit { world, repo, .. } = self.0;
        let own = world.root.at("own");
        own.git("reset -q --hard main");
        let commit = own.commit("Count", &[("count", &objections.len().to_string())]).parse()?;
        let mut policy = Policy::default();
        policy.gates.push(Gate::new("gate", "grep 1 count"));
        policy.workplace = Some(Workplace::new(repo.checkout(&own.path), &world.state.path));
        policy.review = Some(ReviewRequest::default());
        Ok(Proposal::Ready(Candidate::new(repo, self.0.base(), commit, &[])?, Box::new(policy)))
    }
}

#[tokio::test]
async fn an_author_is_judged_mends_its_work_and_lands() {
    let edit = Edit::new(":", "approve");
    edit.world.git("worktree add -q ../own");
    let host = edit.world.context().0.host;
    let scratch = Scratch::new(&edit.repo, &host.home);
    let judge = Judge::new(edit.repo.clone(), scratch, host.env.clone(), edit.cancel.clone())
        .with_launcher(Launcher::new(host.clone(), edit.cancel.clone()).unwrap());
    assert!(judge.run(&mut Counter(&edit), 0).await.unwrap().accepted.is_none());

    let accepted = judge.run(&mut Counter(&edit), 1).await.unwrap().accepted.unwrap();
    let land = |commit| {
        land(&edit.repo, &main(), &accepted, commit, CheckedOut::Update, &host.clock.now())
    };
    assert!(matches!(land(edit.base()), Err(Error::NotWhatWasChecked)));
    land(accepted.candidate().commit).unwrap();
    assert_eq!(
        (edit.world.read("count"), edit.world.calls()),
        ("1".into(), vec!["critic review".into()])
    );
}
