//! A repository as missions see it: its settings, its branches, and where things go.

use std::path::{Path, PathBuf};

use px_agents::{Launcher, Sandbox};
use px_git::{BranchName, Repo, RepoPath};
use px_review::{ChangeLoop, Scratch, landings};

use super::turns::Turns;
use crate::mission::record::Record;
use crate::shared::backlog::Backlog;
use crate::shared::error::MissionError;
use crate::shared::forge::Connection;
use crate::shared::model::Slug;
use crate::shared::records::Records;
use crate::shared::settings::{Approver, Config, LandingPlace, Place, UserSide, repository_name};
use crate::shared::{agents, change_loop};
use crate::{Context, Error, Result};

const DEFAULT_JOBS: usize = 2;

/// A repository, with the settings of one base branch.
#[derive(Clone)]
pub(crate) struct Repository {
    pub(crate) context: Context,
    pub(crate) repo: Repo,
    /// The main checkout, from which worktrees are placed.
    pub(crate) root: PathBuf,
    /// The user's own checkout: where px was started, unless that is a mission's.
    pub(crate) home: Option<PathBuf>,
    /// The mission in whose worktree px was started.
    pub(crate) here: Option<Slug>,
    pub(crate) primary: BranchName,
    pub(crate) base: BranchName,
    pub(crate) side: UserSide,
    pub(crate) config: Config,
    pub(crate) scratch: Scratch,
    pub(crate) turns: Turns,
}

impl Repository {
    pub(crate) fn open(context: &Context) -> Result<Self> {
        let mut repo = context.repo()?;
        let started_in = repo.opened_checkout();
        let main = repo.worktrees()?.into_iter().find(|worktree| worktree.is_main);
        let main = main.map(|main| main.path).filter(|path| path.is_dir());
        let root = main.clone().unwrap_or_else(|| repo.common_dir().to_owned());
        if started_in.as_ref().is_some_and(|checkout| checkout.path() != root) {
            // A landing may remove the worktree that px was started in.
            repo = context.open_repo(&root)?;
        }

        // The main checkout's settings say what a mission's branch looks like.
        let side = UserSide::new(context, &repo, [main.clone().map(Place::Folder)]);
        let config = Config::load(&side)?;
        let branch = started_in.as_ref().map(|checkout| checkout.branch()).transpose()?.flatten();
        let records = read_all(&repo)?.readable;
        let recorded = records.iter().find(|record| {
            branch.as_ref() == Some(&record.branch)
                || started_in.as_ref().is_some_and(|checkout| checkout.path() == record.worktree)
        });
        let by_name = branch.as_ref().and_then(|branch| slug_of(&config, branch));
        let here = recorded.map(|record| record.slug.clone()).or(by_name);
        let own_branch = branch.filter(|_| here.is_none());
        let primary = primary(&repo, &config, &root)?.or(own_branch.clone());
        let primary = primary.ok_or(MissionError::NoPrimary)?;
        let project = Self {
            context: context.clone(),
            scratch: Scratch::new(&repo, &context.host.work_folder()),
            home: started_in.filter(|_| own_branch.is_some()).map(|c| c.path().to_owned()).or(main),
            base: primary.clone(),
            turns: Turns::default(),
            repo,
            root,
            here,
            primary,
            side,
            config,
        };
        project.on_base(own_branch.as_ref().unwrap_or(&project.primary))
    }

    /// The same repository, with the settings of `base`.
    pub(crate) fn on_base(&self, base: &BranchName) -> Result<Self> {
        let checkout = self.repo.checkout_of(base)?.map(|c| Place::Folder(c.path().to_owned()));
        let tree = self.repo.branch(base)?.map(|tip| self.repo.tree_of(tip)).transpose()?;
        let committed = tree.map(|tree| Place::Tree(tree, base.to_string()));
        let is_users = |home: &PathBuf| {
            let branch = self.repo.checkout(home).branch().ok().flatten();
            branch.is_none_or(|branch| self.slug_of(&branch).is_none())
        };
        let home = self.home.clone().filter(is_users).map(Place::Folder);
        let side = UserSide::new(&self.context, &self.repo, [checkout, committed, home]);
        Ok(Self { base: base.clone(), config: Config::load(&side)?, side, ..self.clone() })
    }

    /// The user's own checkout.
    pub(crate) fn home(&self) -> &Path {
        self.home.as_deref().unwrap_or(&self.root)
    }

    /// Takes back a landing that was cut off, which may have left the tasks half moved.
    pub(crate) fn recover_base(&self) -> Result<()> {
        Ok(landings::recover(&self.repo, &self.base)?)
    }

    pub(crate) fn backlog(&self) -> Result<Backlog> {
        Backlog::of(&self.config, &self.side)
    }

    /// How many missions to work on at once, unless the command says.
    pub(crate) fn jobs(&self) -> usize {
        let configured = self.config.adapters.agents.subagents.max_parallel;
        configured.filter(|jobs| *jobs > 0).unwrap_or(DEFAULT_JOBS)
    }

    pub(crate) fn name(&self) -> String {
        repository_name(&self.root)
    }

    pub(crate) fn launcher(&self) -> Result<Launcher> {
        agents::configured(&self.context, &self.repo, &self.config)
    }

    /// The configured forge, if there is one.
    pub(crate) fn forge(&self) -> Result<Option<Connection>> {
        Connection::of(&self.context, &self.repo, &self.config)
    }

    pub(crate) fn required_forge(&self) -> Result<Connection> {
        Connection::required(&self.context, &self.repo, &self.config)
    }

    pub(crate) fn lands_through_forge(&self) -> bool {
        self.config.adapters.review.landing == LandingPlace::Pr
    }

    /// Whether a mission lands only with a person's approval, or by their merge.
    pub(crate) fn needs_person(&self) -> bool {
        let approver = self.config.adapters.review.approval;
        approver.map_or(self.context.is_unattended, |it| it == Approver::Person)
    }

    pub(crate) fn change_loop(&self, launcher: Option<&Launcher>) -> ChangeLoop {
        let Self { context, repo, scratch, config, .. } = self;
        change_loop::build(context, repo, scratch, config, self.home(), launcher)
    }

    pub(crate) fn sandbox(&self) -> Sandbox {
        change_loop::sandbox(&self.context, &self.repo, &self.config)
    }

    /// Fails if steps on this machine cannot be confined, before anything is made for them.
    pub(crate) fn ensure_sandbox(&self) -> Result<()> {
        if self.context.workers.is_none() {
            self.sandbox().confinement(|text| self.context.warn(text))?;
        }
        Ok(())
    }

    pub(crate) fn branch_of(&self, slug: &Slug) -> Result<BranchName> {
        Ok(format!("{}{slug}", self.config.adapters.missions.branch_prefix).parse()?)
    }

    pub(crate) fn slug_of(&self, branch: &BranchName) -> Option<Slug> {
        slug_of(&self.config, branch)
    }

    /// Where the worktree called `name` belongs.
    pub(crate) fn worktree_path(&self, name: &str) -> PathBuf {
        self.config.worktree_path(&self.root, name)
    }

    pub(crate) fn missions_dir(&self) -> RepoPath {
        self.config.adapters.missions.base_dir.as_str().into()
    }

    /// The folders in which missions keep their plans and tasks, as opposed to their work.
    pub(crate) fn bookkeeping_folders(&self) -> Result<[RepoPath; 3]> {
        let Backlog { open, completed, .. } = self.backlog()?;
        Ok([self.missions_dir(), open, completed])
    }

    /// The folder with a mission's plan and checkpoints.
    pub(crate) fn mission_dir(&self, slug: &Slug) -> RepoPath {
        self.missions_dir().join(slug.as_str())
    }

    /// The folder with px's own record of a mission.
    pub(crate) fn records_of(&self, slug: &Slug) -> Records {
        all_records(&self.repo).entry(slug.as_str())
    }

    pub(crate) fn record(&self, slug: &Slug) -> Result<Option<Record>> {
        Record::load(&self.records_of(slug), slug)
    }

    /// The records that can be read.
    pub(crate) fn records(&self) -> Result<Vec<Record>> {
        Ok(read_all(&self.repo)?.readable)
    }
}

/// Every mission's record. One that is damaged stops no other mission.
#[derive(Default)]
pub(crate) struct Recorded {
    pub(crate) readable: Vec<Record>,
    pub(crate) damaged: Vec<(Slug, Error)>,
}

pub(crate) fn all_records(repo: &Repo) -> Records {
    Records::of(repo, "missions")
}

pub(crate) fn read_all(repo: &Repo) -> Result<Recorded> {
    let mut all = Recorded::default();
    for records in all_records(repo).entries() {
        let name = records.path().file_name().unwrap_or_default().to_string_lossy();
        let Ok(slug) = name.parse::<Slug>() else { continue };
        match Record::load(&records, &slug) {
            Err(error @ Error::Mission(MissionError::Damaged { .. })) => {
                all.damaged.push((slug, error))
            }
            record => all.readable.extend(record?),
        }
    }
    Ok(all)
}

fn slug_of(config: &Config, branch: &BranchName) -> Option<Slug> {
    let name = branch.as_str().strip_prefix(&config.adapters.missions.branch_prefix)?;
    name.parse().ok().filter(|slug: &Slug| slug.as_str() == name)
}

fn primary(repo: &Repo, config: &Config, root: &Path) -> Result<Option<BranchName>> {
    if let Some(primary) = config.primary(repo)? {
        return Ok(Some(primary));
    }
    let checked_out = repo.checkout(root).branch().ok().flatten();
    let checked_out = checked_out.filter(|branch| slug_of(config, branch).is_none());
    let others = repo.branches()?.into_iter().map(|(branch, _)| branch);
    let others: Vec<_> = others.filter(|branch| slug_of(config, branch).is_none()).collect();
    Ok(checked_out.or_else(|| others.first().filter(|_| others.len() == 1).cloned()))
}
