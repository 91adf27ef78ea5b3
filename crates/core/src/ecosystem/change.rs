//! A visit that may write. Its change reaches a new branch only through the loop.

use async_trait::async_trait;
use px_agents::text::{headline, printable};
use px_agents::{Launcher, Step};
use px_git::{BranchName, CommitId, NewCommit, TreeId};
use px_review::{
    Assignment, Budget, Candidate, ChangeLoop, CheckedOut, Destination, Goal, Ledger, Objection,
    Policy, Proposal, Proposer, Receipt, Retries, ReviewRequest, StartingPoint, Work, render,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::request::Request;
use super::result::Answer;
use super::{EcosystemError, RepoResult};
use crate::shared::UserRepo;
use crate::shared::change_loop::may_retry;
use crate::shared::model::Slug;
use crate::shared::records::Records;
use crate::shared::settings::panel;
use crate::{Error, Result};

const STATE: &str = "state.json";

/// Written before the branch is made, which says whether it happened.
#[derive(Serialize, Deserialize)]
struct Announced {
    request: String,
    result: RepoResult,
}

pub(super) async fn make(
    user_repo: &UserRepo,
    launcher: &Launcher,
    name: &str,
    request: &Request,
) -> Result<RepoResult> {
    let UserRepo { context, repo, config, .. } = user_repo;
    repo.user()?;
    config.ensure_gate()?;
    let base = user_repo.checkout.head()?;
    let slug = Slug::from_words(&request.text);
    let key = format!("{slug}-{}", base.short());
    let records = Records::of(repo, "dispatch").entry(&key);
    let _lock = records.claim(format_args!("this request in {name}"))?;

    // Requests that begin with the same words share the folder, and must not share their work.
    let id = format!("{:016x}", px_agents::digest(&request.text));
    let budget = Budget::Shared(config.adapters.review.max_fix_rounds);
    let ledger = Ledger::new(repo, format!("dispatch/{key}/{id}"), budget);
    let ledger = records.resume(&format!("ledger-{id}.json"), ledger, context)?;

    let change_loop = user_repo.change_loop(launcher);
    let mut change = Change {
        user_repo,
        records: &records,
        ledger: &ledger,
        name,
        request,
        slug,
        base,
        tree: repo.tree_of(base)?,
        objections: Vec::new(),
        branch: None,
        result: RepoResult::default(),
    };
    let mut retries = Retries::default();
    let outcome = loop {
        match change.land(&change_loop).await {
            Err(error) if may_retry(&mut retries, context, repo, &error) => {}
            outcome => break outcome,
        }
    };
    if matches!(outcome, Ok(_) | Err(Error::Ecosystem(EcosystemError::NotAccepted { .. }))) {
        ledger.close()?;
    } else if let Some(tree) = ledger
        .saved_work(request.step)?
        .filter(|tree| repo.tree_of(base).is_ok_and(|old| old != *tree))
    {
        context.note(format!("the unfinished change is kept at {}", change.keep(tree)?));
    }
    outcome
}

struct Change<'a> {
    user_repo: &'a UserRepo,
    records: &'a Records,
    ledger: &'a Ledger,
    name: &'a str,
    request: &'a Request,
    slug: Slug,
    base: CommitId,
    /// The files as the agent last left them.
    tree: TreeId,
    /// What the agent was last asked to mend.
    objections: Vec<Objection>,
    /// The branch that it is to land on, which is made only then.
    branch: Option<BranchName>,
    result: RepoResult,
}

impl Change<'_> {
    async fn land(&mut self, change_loop: &ChangeLoop) -> Result<RepoResult> {
        let UserRepo { context, repo, .. } = self.user_repo;
        let earlier = self.records.load_or_set_aside::<Announced>(STATE, context)?;
        let mut unused = None;
        if let Some(Announced { result, .. }) =
            earlier.filter(|earlier| earlier.request == self.request.text)
            && let Some((branch, commit)) = result.branch.clone().zip(result.commit)
        {
            repo.clear_abandoned_lock(&branch)?;
            match repo.branch(&branch)? {
                Some(tip) if repo.is_ancestor(commit, tip).unwrap_or(false) => {
                    context.note(format!(
                        "{branch} has this change already; delete it to have it done again"
                    ));
                    return Ok(result);
                }
                tip => unused = (tip == Some(self.base)).then_some(branch),
            }
        }

        let branch = unused.map_or_else(|| self.free_branch(), Ok)?;
        self.branch = Some(branch.clone());
        let goal = Goal::Landed(Destination::Branch(branch, CheckedOut::Refuse));
        if let Err(round) = change_loop.open(self.ledger).advance(self, &goal).await?.reached() {
            let objections = round.objections;
            return Err(
                EcosystemError::NotAccepted { kept: self.keep(self.tree)?, objections }.into()
            );
        }
        Ok(self.result.clone())
    }

    fn free_branch(&self) -> Result<BranchName> {
        let taken = self.user_repo.repo.branches()?;
        let mut names = self
            .slug
            .variants()
            .filter_map(|slug| format!("dispatch/{slug}").parse::<BranchName>().ok());
        let free = names.find(|name| taken.iter().all(|(branch, _)| branch != name));
        Ok(free.map_or_else(|| self.slug.as_str().parse(), Ok)?)
    }

    /// Keeps `tree` for a person to look at, and gives its ref.
    fn keep(&self, tree: TreeId) -> Result<String> {
        let repo = &self.user_repo.repo;
        let name = format!("dispatch/{}-{}", self.slug, tree.short());
        Ok(repo.keep(&name, repo.scaffold(tree, Some(self.base))?)?)
    }
}

#[async_trait]
impl Proposer for Change<'_> {
    type Error = Error;

    fn step(&self) -> Option<Step> {
        Some(self.request.step)
    }

    async fn assignment(&mut self) -> Result<Option<Assignment>> {
        self.objections = self.ledger.history().objections(self.request.step).to_vec();
        let mut step = self.request.step(&self.user_repo.repo, self.name)?;
        step.task = step.task.expecting::<Answer>();
        let start = StartingPoint::new(self.base, self.records.path().to_owned());
        Ok(Some(Assignment::InThrowaway(step, start)))
    }

    async fn propose(&mut self, work: Option<Work>) -> Result<Proposal> {
        let UserRepo { context, repo, .. } = self.user_repo;
        if let Some(work) = work {
            self.tree = work.tree.unwrap_or(self.tree);
            self.result = RepoResult::of(work.answer()?, work.agent);
        }
        if self.tree == repo.tree_of(self.base)? {
            // An answer with no change has nothing to pass, unless it replaces one that failed.
            return Ok(match self.objections.is_empty() {
                true => Proposal::Ready(Candidate::new(repo, self.base, self.base, &[])?),
                false => Proposal::Incomplete(self.objections.clone()),
            });
        }
        let subject = headline(&self.request.text, 72);
        let message = printable(&format!("{subject}\n\n{}", self.result.summary.trim()));
        let commit =
            repo.write_commit(NewCommit::new(self.tree, self.base, message), &context.now())?;
        Ok(Proposal::Ready(self.ledger.candidate(self.base, commit)?))
    }

    fn policy(&mut self, candidate: &Candidate) -> Result<Policy> {
        let UserRepo { side, config, .. } = self.user_repo;
        if candidate.is_empty() {
            return config.policy(Vec::new());
        }
        let mut policy = self.user_repo.policy(candidate.base_tree)?;
        let mut review = ReviewRequest::default();
        review.brief = render(
            include_str!("../../prompts/ecosystem/review.md"),
            json!({"request": self.request.text}),
        )?;
        review.panel = config.adapters.review.panel.then(|| panel::load(side)).transpose()?;
        review.strictness = config.adapters.review.strictness;
        review.pinned.clone_from(&self.request.reviewer);
        policy.review = Some(review);
        Ok(policy)
    }

    async fn announce(&mut self, receipt: &Receipt) -> Result<()> {
        let UserRepo { context, repo, .. } = self.user_repo;
        let Some(branch) = self.branch.as_ref().filter(|_| !receipt.candidate.is_empty()) else {
            return Ok(());
        };
        let changes = repo.changes(receipt.candidate.base_tree, receipt.candidate.tree)?;
        self.result.branch = Some(branch.clone());
        self.result.commit = Some(receipt.commit);
        self.result.files_written = changes.into_iter().map(|change| change.path).collect();
        let announced =
            Announced { request: self.request.text.clone(), result: self.result.clone() };
        self.records.save(STATE, &announced)?;
        if repo.branch(branch)? != Some(self.base) {
            repo.move_branch(branch, None, self.base, "px: dispatch", &context.now())?;
        }
        Ok(())
    }
}
