//! A workflow of your own: an agent does one request, and the loop gates, reviews and lands it.
//!
//! `cargo run -p px-core --example own_workflow -- <repository> <branch> <gate> <request>`

use std::error::Error;
use std::io::{Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use px_core::agents::{CancellationToken, Host, Launcher, Step, async_trait, sandbox, text};
use px_core::git::{CommitId, NewCommit, Repo};
use px_core::review::{
    self, AgentStep, Assignment, Budget, Candidate, ChangeLoop, CheckedOut, Destination, Gate,
    Gates, Goal, Ledger, Objection, Policy, Proposal, Proposer, ReviewRequest, Setup,
    StartingPoint, Work,
};

struct Request {
    repo: Repo,
    host: Host,
    base: CommitId,
    text: String,
    gate: Gate,
    /// Where the loop keeps rejected work.
    patches: PathBuf,
}

#[async_trait]
impl Proposer for Request {
    type Error = review::Error;

    fn step(&self) -> Option<Step> {
        Some(Step::Apply)
    }

    async fn assignment(&mut self) -> review::Result<Option<Assignment>> {
        let prompt = format!("Make this change.\n\n{}", text::fence("REQUEST", &self.text));
        let start = StartingPoint::new(self.base, self.patches.clone());
        Ok(Some(Assignment::InThrowaway(AgentStep::new(Step::Apply, prompt), start)))
    }

    async fn propose(&mut self, work: Option<Work>) -> review::Result<Proposal> {
        let unchanged = self.repo.tree_of(self.base)?;
        let Some(tree) = work.and_then(|work| work.tree).filter(|tree| *tree != unchanged) else {
            return Ok(Proposal::Incomplete(vec![Objection::check("empty", "nothing changed")]));
        };
        let new = NewCommit::new(tree, self.base, text::headline(&self.text, 72));
        let commit = self.repo.write_commit(new, &self.host.clock.now())?;
        Ok(Proposal::Ready(Candidate::new(&self.repo, self.base, commit, &[])?))
    }

    fn policy(&mut self, _: &Candidate) -> review::Result<Policy> {
        let mut review = ReviewRequest::default();
        review.brief = text::fence("REQUEST", &self.text);
        Ok(Policy::new(Gates::MustPass(vec![self.gate.clone()]), Some(review)))
    }
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    if let Some(code) = sandbox::serve_as_relay() {
        return Ok(code);
    }
    tokio::runtime::Runtime::new()?.block_on(run()).map(|()| ExitCode::SUCCESS)
}

async fn run() -> Result<(), Box<dyn Error>> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let [path, branch, gate, text] = &args[..] else {
        return Err("usage: own_workflow <repository> <branch> <gate> <request>".into());
    };
    let host = Host::of_this_process().ok_or("HOME is not set")?;
    let repo = Repo::open(&std::path::absolute(path)?, host.env.vars())?;
    let branch = branch.parse()?;
    let cancel = CancellationToken::new();
    let mut setup = Setup::new(repo.clone(), host.clone(), cancel.clone());
    setup.launcher = Some(Launcher::new(host.clone(), cancel)?);
    let change_loop = ChangeLoop::new(setup);

    let ledger = Ledger::new(&repo, "own-workflow", Budget::Shared(2));
    let mut request = Request {
        base: repo.branch_tip(&branch)?,
        patches: repo.common_dir().join("own-workflow"),
        text: text.clone(),
        gate: Gate::new("tests", gate),
        repo,
        host,
    };
    let goal = Goal::Landed(Destination::Branch(branch, CheckedOut::Update));
    match change_loop.open(&ledger).advance(&mut request, &goal).await?.reached() {
        Ok(receipt) => writeln!(stdout(), "landed as {}", receipt.commit)?,
        Err(round) => writeln!(stdout(), "refused:{}", text::bullets(&round.objections))?,
    }
    Ok(ledger.close()?)
}
