use std::path::PathBuf;

use px_agents::store::FileError;
use px_agents::text::bullets;
use px_git::{BranchName, RepoPath};
use px_review::{Attention, Objection};

use crate::shared::model::{Slug, State};

/// Why a mission could not start or go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum MissionError {
    #[error("there is no mission called `{0}`")]
    Unknown(String),
    #[error("`{prefix}` is the start of several names: {}", names(.slugs, ", "))]
    Ambiguous { prefix: Slug, slugs: Vec<Slug> },
    #[error("{0} has not landed, so there is nothing to undo")]
    NotLanded(Slug),
    #[error("a person stopped {0}")]
    Stopped(Slug),
    #[error("{0} has not stopped yet")]
    StillRunning(Slug),
    #[error("an agent cannot stop or undo a mission in a person's name")]
    DecisionByAgent,
    #[error("no mission is named, and this is no mission's worktree")]
    NotNamed { open: Vec<Slug> },
    #[error("`{0}` is both an area and a mission")]
    AreaOrMission(Slug),
    #[error("there is no task `{id}` in {folder}")]
    UnknownTask { id: String, folder: RepoPath },
    #[error("task {0} has no mission yet")]
    NotDrafted(Slug),
    #[error("the mission has no text")]
    NoText,
    #[error("{0} is already done")]
    AlreadyDone(Slug),
    #[error("this checkout is on the mission branch {0}, and missions do not nest")]
    Nested(BranchName),
    #[error("cannot tell which branch is the primary one")]
    NoPrimary,
    #[error("the base branch {base} of {slug} no longer exists")]
    BaseGone { slug: Slug, base: BranchName },
    #[error("the branch {branch} of {slug} no longer exists")]
    BranchGone { slug: Slug, branch: BranchName },
    #[error("{} exists, and is not the worktree of {branch}", .path.display())]
    FolderTaken { path: PathBuf, branch: BranchName },
    #[error("{} is not on its branch {branch}", .path.display())]
    OffBranch { path: PathBuf, branch: BranchName },
    #[error("{slug} did not pass:{}", bullets(.objections))]
    NotAccepted { slug: Slug, objections: Vec<Objection> },
    #[error("{slug} is not approved; its state is {state}")]
    NotApproved { slug: Slug, state: State },
    #[error("{slug} conflicts with {base} in {}", RepoPath::list(.files))]
    Conflicts { slug: Slug, base: BranchName, files: Vec<RepoPath> },
    #[error("the conflicts of {slug} were not resolved:{}", bullets(.objections))]
    Unresolved { slug: Slug, objections: Vec<Objection> },
    #[error("an agent cannot approve a mission in a person's name")]
    ApprovalByAgent,
    #[error("tasks depend on each other in a cycle: {}", names(.0, " -> "))]
    Cycle(Vec<Slug>),
    #[error("{task} is held back: it depends on `{dependency}`, which is no task")]
    UnknownDependency { task: Slug, dependency: String },
    #[error("{task} is held back: tasks depend on each other in a cycle: {}", names(.cycle, " -> "))]
    InCycle { task: Slug, cycle: Vec<Slug> },
    #[error("{task} is held back: {problem}")]
    UnreadableTask { task: Slug, problem: String },
    #[error("{slug} is held back: it waits for {}", names(.waits_for, ", "))]
    HeldBack { slug: Slug, waits_for: Vec<Slug> },
    #[error("the forge is not set up: {0}")]
    ForgeSettings(String),
    #[error("{slug} waits for a person's approval:{}", bullets(.objections))]
    AwaitsPerson { slug: Slug, objections: Vec<Objection> },
    #[error("the record of {slug} is damaged: {source}")]
    Damaged { slug: Slug, source: FileError },
    #[error("an agent cannot repair or give up a damaged mission")]
    RepairByAgent,
    #[error("there is no gate to try under the strict sandbox")]
    NoGateToProve,
    #[error("the gate `{command}` fails on {base} already, so no agent is started")]
    BaseFails { base: BranchName, command: String },
    #[error("a hook refuses the message of the commit: {output}")]
    MessageRefused { slug: Slug, output: String },
    #[error("{slug} waits for you: {attention}")]
    NeedsPerson { slug: Slug, attention: Attention },
    #[error("{0} has a message that its agent has not read")]
    Unread(Slug),
    #[error("an agent cannot send a message, or take a mission over, in a person's name")]
    MessageByAgent,
    #[error("the pull request of {slug} is not merged yet: {why}")]
    PullWaits { slug: Slug, why: String },
    #[error("someone closed the pull request of {0}")]
    PullClosed(Slug),
    #[error("someone else has pushed to {0} on the forge")]
    PushedByOthers(BranchName),
    #[error("the branch is not pushed: {0}")]
    SecretInHistory(String),
    #[error("the commit's message holds {0}")]
    SecretInMessage(String),
    #[error("px cannot turn \"{prose}\" under Restricted Areas into paths")]
    UnclearRestriction { prose: String, file: PathBuf },
    #[error("the forge has no branch {0}")]
    BaseNotOnForge(BranchName),
    #[error("{slug} conflicts with {base} on the forge, which your own {base} cannot follow")]
    BaseDiverged { slug: Slug, base: BranchName },
}

fn names(slugs: &[Slug], separator: &str) -> String {
    slugs.iter().map(Slug::as_str).collect::<Vec<_>>().join(separator)
}

impl MissionError {
    pub(crate) fn hint(&self) -> Option<String> {
        Some(match self {
            Self::NotNamed { open } if !open.is_empty() => {
                format!("name one of: {}", names(open, ", "))
            }
            Self::NotNamed { .. } | Self::NoText => {
                "start one with `px draft \"what to do\"`".into()
            }
            Self::Unknown(_) | Self::UnknownTask { .. } | Self::AlreadyDone(_) => {
                "`px status --all` lists the tasks and missions".into()
            }
            Self::AreaOrMission(slug) => {
                format!("run `px verify --mission {slug}`, or the gate's own command for the area")
            }
            Self::Ambiguous { .. } => "type more of the name".into(),
            Self::NotLanded(slug) => format!("`px abandon {slug}` gives it up"),
            Self::Stopped(slug) => format!("the work is kept; `px run {slug}` goes on with it"),
            Self::StillRunning(_) => "its px may be suspended; it stops when that goes on".into(),
            Self::NotAccepted { slug, objections }
                if objections.iter().any(Objection::is_to_no_change) =>
            {
                format!(
                    "if there is nothing to do, run `px abandon {slug}`; otherwise say what is \
                     missing with `px tell {slug} \"...\"`"
                )
            }
            Self::NotDrafted(slug) => format!("run `px draft {slug}`, or `px run {slug}`"),
            Self::Nested(_) => "start the new mission from your own checkout".into(),
            Self::NoPrimary => "set adapters.missions.primaryBranch in workflow.config.json".into(),
            Self::BaseGone { slug, base } => {
                format!("restore it with `git branch {base} <commit>`, or run `px abandon {slug}`")
            }
            Self::BranchGone { slug, .. } => format!("restore it, or run `px abandon {slug}`"),
            Self::FolderTaken { .. } => {
                "move it away, or set adapters.missions.worktreePattern".into()
            }
            Self::OffBranch { branch, .. } => format!("run `git switch {branch}` there"),
            Self::NotAccepted { slug, objections } => {
                let allow = match objections.iter().any(Objection::can_be_allowed) {
                    true => "; if that change is meant, `--allow <path>` permits it",
                    false => "",
                };
                format!(
                    "`px active {slug}` gives this to the agent; or mend it in the worktree and \
                     run `px review {slug}`{allow}"
                )
            }
            Self::NotApproved { slug, .. } => {
                format!("run `px active {slug}`, or approve it with `px review {slug} --approve`")
            }
            Self::Conflicts { slug, .. } => format!("run `px resolve-conflict {slug}`"),
            Self::Unresolved { slug, .. } => format!(
                "the branch is as it was; run `px resolve-conflict {slug}`, or rebase it by hand"
            ),
            Self::UnreadableTask { .. } => "mend that file, and run px again".into(),
            Self::Cycle(_) | Self::InCycle { .. } | Self::UnknownDependency { .. } => {
                "correct `dependencies` in the task files".into()
            }
            Self::HeldBack { slug, .. } => {
                format!("land those first; `px draft {slug}` starts it regardless")
            }
            Self::ForgeSettings(_) => "see `px setup-review --help`".into(),
            Self::AwaitsPerson { slug, .. } => format!(
                "read `px show {slug}`, then run `px review {slug}` with --approve or --request-changes"
            ),
            Self::Damaged { slug, .. } => {
                format!(
                    "`px repair {slug}` rebuilds it from the branch, and `px abandon {slug}` gives it up"
                )
            }
            Self::NoGateToProve => "name one with `px setup --command`".into(),
            Self::BaseFails { base, .. } => {
                format!("mend {base}, or leave out --require-green-base")
            }
            Self::MessageRefused { slug, .. } => {
                format!("give one that it takes with `px integrate {slug} --message`")
            }
            Self::NeedsPerson { slug, .. } => {
                format!("answer with `px tell {slug} \"...\"`, then run the command again")
            }
            Self::PullWaits { slug, .. } => format!("`px run {slug}` goes on from here"),
            Self::PullClosed(slug) => format!("open it again, or run `px abandon {slug}`"),
            Self::PushedByOthers(branch) => {
                format!("merge their commits into your {branch}, or delete that branch there")
            }
            Self::SecretInMessage(_) => "give another message".into(),
            Self::SecretInHistory(_) => "take that commit out, as with `git rebase -i`".into(),
            Self::UnclearRestriction { file, .. } => format!(
                "in {}, make it a list item that starts with its paths, or move it under Scope",
                file.display()
            ),
            Self::BaseNotOnForge(base) => format!("push {base} yourself; px never does under --pr"),
            Self::BaseDiverged { base, .. } => {
                format!("bring {base} up to date, as with `git pull --rebase`")
            }
            Self::Unread(slug) => format!("`px run {slug}` gives it to the agent, and then lands"),
            Self::MessageByAgent
            | Self::ApprovalByAgent
            | Self::RepairByAgent
            | Self::DecisionByAgent => return None,
        })
    }

    pub(crate) fn is_failed_work(&self) -> bool {
        matches!(
            self,
            Self::NotAccepted { .. }
                | Self::NotApproved { .. }
                | Self::Conflicts { .. }
                | Self::Unresolved { .. }
                | Self::HeldBack { .. }
                | Self::BaseFails { .. }
                | Self::NeedsPerson { .. }
                | Self::Unread(_)
                | Self::PullWaits { .. }
                | Self::PullClosed(_)
                | Self::PushedByOthers(_)
                | Self::BaseDiverged { .. }
                | Self::MessageRefused { .. }
                | Self::UnknownDependency { .. }
                | Self::UnreadableTask { .. }
                | Self::InCycle { .. }
                | Self::AwaitsPerson { .. }
        )
    }
}
