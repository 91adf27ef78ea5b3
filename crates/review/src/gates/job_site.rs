//! Doing a job that another machine has sent, with the checkouts and confinement of a local step.

use px_agents::{CancellationToken, Host, Launcher, Observer, Sandbox, Step, TurnOrder};
use px_git::{Checkout, CheckoutState, Repo};

use super::gating;
use super::gating::Extent;
use crate::model::{Error, Gate, Result};
use crate::workspace::job::{Happening, Job, Outcome, Said, Work};
use crate::workspace::{Boundary, Preparation, Scratch, Workspaces};

/// Gets the checkout that an agent is about to write in, and `None` before that goes to another use.
pub type Watcher<'a> = &'a (dyn Fn(Option<&Checkout>) + Sync);

/// A worker's clone of one repository, and its checkouts, which stay warm between jobs.
#[derive(Clone, Debug)]
pub struct JobSite {
    repo: Repo,
    scratch: Scratch,
    host: Host,
}

impl JobSite {
    /// `host` has the environment that steps get.
    pub fn new(repo: Repo, host: Host) -> Self {
        Self { scratch: Scratch::new(&repo, &host.work_folder()), repo, host }
    }

    /// The clone.
    pub fn repo(&self) -> &Repo {
        &self.repo
    }

    /// Does `job` in a checkout that holds `state`. Also gives what that holds afterwards.
    /// There is no outcome if `cancel` stopped the job.
    pub async fn perform(
        &self,
        job: Job,
        state: &CheckoutState,
        observer: &Observer<Happening>,
        cancel: &CancellationToken,
        watch: Watcher<'_>,
    ) -> (Option<Outcome>, CheckoutState) {
        let mut left = state.clone();
        let said = async {
            let mut workspaces = self.workspaces(&job, observer, cancel)?;
            let writes = job.writes();
            match job.work {
                Work::Turn { order, folder } => {
                    turn(&workspaces, *order, &folder, writes.then_some(watch), &mut left).await
                }
                Work::Gates { gates, runs_all, is_fresh, census, trusted, .. } => {
                    workspaces.census = census;
                    workspaces.trusted = trusted.into();
                    workspaces.fresh_for_gates = is_fresh;
                    let gates: Vec<_> = gates.into_iter().map(Gate::from).collect();
                    run_gates(&workspaces, &gates, runs_all, state).await
                }
            }
        };
        let said = match said.await {
            Ok(said) => said,
            Err(_) if cancel.is_cancelled() => return (None, left),
            Err(Error::Setup { output, .. }) => Said::SetUpFailed { output },
            Err(error @ Error::Agent(px_agents::Error::Denied { .. })) => Said::Error {
                problem: error.to_string(),
                hint: Some(
                    "if it should be allowed that, add it to `sandbox` in the worker's agents.json"
                        .into(),
                ),
            },
            Err(error) => Said::Error { problem: error.to_string(), hint: error.hint() },
        };
        (Some(Outcome(said)), left)
    }

    fn workspaces(
        &self,
        job: &Job,
        observer: &Observer<Happening>,
        cancel: &CancellationToken,
    ) -> Result<Workspaces> {
        let Self { repo, scratch, host } = self.clone();
        let of_agents = observer.wrap(|event: px_agents::Event| Happening::Agent(event.kind));
        let launcher = Launcher::new(host.clone(), cancel.clone())?.observed_by(of_agents);
        let observer = observer.clone();
        let sandbox =
            Sandbox::of(&host).in_repository(repo.common_dir()).tightened_by(job.sandbox.clone());
        Ok(Workspaces {
            boundary: Some(Boundary { sandbox, users: repo.common_dir().to_owned() }),
            repo,
            scratch,
            launcher: Some(launcher),
            env: host.env,
            cancel: cancel.clone(),
            observer: Observer::new(move |event| {
                Happening::of(event).into_iter().for_each(|it| observer.emit(it))
            }),
            preparation: Preparation {
                command: job.set_up.clone().map(Gate::from),
                ..Preparation::default()
            },
            fresh_for_gates: false,
            reuses_passes: false,
            clock: host.clock,
            delegation: None,
            census: Default::default(),
            trusted: Default::default(),
        })
    }
}

async fn turn(
    workspaces: &Workspaces,
    mut order: TurnOrder,
    folder: &str,
    watch: Option<Watcher<'_>>,
    state: &mut CheckoutState,
) -> Result<Said> {
    let is_review = order.step == Step::Review;
    let workspace = match watch {
        Some(_) => workspaces.for_building(state.head).await?,
        None if is_review => workspaces.for_reviewing(state.head, state.head).await?,
        None => workspaces.for_reading(state.head)?,
    };
    if state.pick() != px_git::Pick::Clean(workspaces.repo.tree_of(state.head)?) {
        workspace.load(&state.pick())?;
    }
    order.relocate(folder, workspace.path());
    watch.inspect(|watch| watch(Some(workspace.checkout())));
    let report = workspace.take_turn(order).await;
    if let Some(watch) = watch {
        watch(None);
        *state = workspace.checkout().state()?;
    }
    let report = report?;
    // No one asks what a reviewer has left, and it may be a whole build.
    let is_asked = watch.is_none() && !is_review;
    let discarded = if is_asked { workspace.written_since(state.files)? } else { Vec::new() };
    Ok(Said::Turn { report, discarded })
}

/// No agent is ever given the checkout that they run in.
async fn run_gates(
    workspaces: &Workspaces,
    gates: &[Gate],
    runs_all: bool,
    state: &CheckoutState,
) -> Result<Said> {
    let repo = &workspaces.repo;
    let commit = match repo.tree_of(state.head)? == state.files {
        true => state.head,
        false => repo.scaffold(state.files, Some(state.head))?,
    };
    let extent = if runs_all { Extent::All } else { Extent::UntilOneFails };
    let runs = gating::run(workspaces, commit, gates, extent).await?;
    Ok(Said::Gates {
        tree: repo.tree_of(commit)?,
        runs: runs.into_iter().map(Into::into).collect(),
    })
}
