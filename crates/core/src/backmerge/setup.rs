//! The agents, gates and documents of one run.

use std::sync::{Arc, Mutex, PoisonError};

use px_agents::{Observer, Step, Usage};
use px_git::{Checkout, PathRemap};
use px_review::{ChangeLoop, Gate, Panel, Scratch};

use super::docs::Documents;
use super::planned::Planned;
use super::{BackmergeError, mergiraf};
use crate::Result;
use crate::shared::settings::{self, Place, UserSide, panel};
use crate::shared::{agents, change_loop};

/// What every commit of a run is carried with.
pub(super) struct RunSetup {
    pub(super) change_loop: ChangeLoop,
    /// Whether an agent may start.
    pub(super) has_agents: bool,
    /// Whether a conflict goes to an agent, a rule or a person.
    pub(super) mends_conflicts: bool,
    pub(super) gates: Vec<Gate>,
    /// The repository's own settings.
    pub(super) project: settings::Config,
    pub(super) documents: Documents,
    pub(super) panel: Option<Panel>,
    pub(super) remaps: Vec<PathRemap>,
    /// What agents have used since it was last taken.
    usage: Arc<Mutex<Option<Usage>>>,
}

impl RunSetup {
    pub(super) fn new(plan: &Planned) -> Result<Self> {
        let Planned { context, repo, options, config, .. } = plan;
        let is_unchecked = plan.gates().next().is_none() && (options.no_agent || options.no_review);
        if options.resolve && is_unchecked && !options.dry_run {
            return Err(BackmergeError::UncheckedGuess.into());
        }
        let usage = Arc::<Mutex<Option<Usage>>>::default();
        let mut launcher = None;
        let has_work = plan.chosen.iter().any(|index| plan.needs_work(&plan.commits[*index]));
        if !options.no_agent && (has_work || options.ask) {
            let meter = Arc::clone(&usage);
            let observer = context.agent_observer();
            let metered = Observer::new(move |event: px_agents::Event| {
                if let px_agents::EventKind::Finished { usage, .. } = &event.kind {
                    *meter
                        .lock()
                        .unwrap_or_else(PoisonError::into_inner)
                        .get_or_insert_default() += *usage;
                }
                observer.emit(event);
            });
            let agents = agents::launcher(context, Some(repo))?
                .with_models(config.models.clone())
                .observed_by(metered);
            let review = (!options.no_review && !options.dry_run)
                .then_some((Step::Review, &options.reviewer));
            for (step, pinned) in [(Step::Analyze, &options.agent), (Step::Apply, &options.agent)]
                .into_iter()
                .chain(review)
            {
                agents.ensure_installed(step, pinned.as_ref()).map_err(BackmergeError::NoAgent)?;
            }
            launcher = Some(agents);
        }
        let gate = |(number, command)| {
            Gate::new(format!("{number}"), command).within(config.verify_timeout_seconds)
        };
        let documents = Documents::discover(plan)?;
        let gates: Vec<_> = (1..).zip(plan.gates()).map(gate).collect();
        let checkout = repo.opened_checkout();
        let home = checkout.as_ref().map_or(repo.common_dir(), Checkout::path);
        let mut project = settings::Config::default();
        // Picks alone need no checkout, and so none of the settings that prepare one.
        if launcher.is_some()
            || !gates.is_empty()
            || plan.steering.is_some()
            || options.hooks
            || options.resolve
        {
            let own = checkout.as_ref().map(|_| Place::Folder(home.to_owned()));
            let target = Place::Tree(repo.tree_of(plan.target)?, plan.target_ref.clone());
            project = settings::Config::load(&UserSide::new(context, repo, [own, Some(target)]))?;
        }
        let scratch = Scratch::new(repo, &context.host.work_folder());
        Ok(Self {
            panel: config.review_panel.then(|| panel::load(&documents.side)).transpose()?,
            change_loop: change_loop::build(
                context,
                repo,
                &scratch,
                &project,
                home,
                launcher.as_ref(),
            ),
            has_agents: launcher.is_some(),
            mends_conflicts: launcher.is_some()
                || options.resolve
                || plan.steering.is_some()
                || mergiraf::program(context).is_some(),
            gates,
            project,
            documents,
            remaps: config.remaps(),
            usage,
        })
    }

    /// What agents have used since the last call.
    pub(super) fn take_usage(&self) -> Option<Usage> {
        self.usage.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}
