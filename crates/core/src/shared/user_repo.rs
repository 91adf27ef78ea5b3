//! The user's checkout with its settings, for workflows that start from wherever the user stands.

use std::sync::Arc;

use px_agents::Launcher;
use px_git::{Checkout, Repo, TreeId};
use px_review::{ChangeLoop, ConflictMarkers, PathSet, Policy, Scratch};

use super::{agents, change_loop};
use crate::shared::settings::Config;
use crate::shared::settings::{Place, UserSide, policy_check};
use crate::{Context, Error, Result};

#[derive(Clone)]
pub(crate) struct UserRepo {
    pub(crate) context: Context,
    pub(crate) repo: Repo,
    pub(crate) checkout: Checkout,
    pub(crate) side: UserSide,
    pub(crate) config: Config,
}

impl UserRepo {
    /// What agents do in it counts as one change.
    pub(crate) fn open(context: &Context) -> Result<Self> {
        let mut context = context.clone();
        context.host.meter = context.host.meter.for_a_change();
        let repo = context.repo()?;
        let checkout =
            repo.opened_checkout().ok_or_else(|| Error::NoCheckout(context.cwd.clone()))?;
        let side =
            UserSide::new(&context, &repo, [Some(Place::Folder(checkout.path().to_owned()))]);
        Ok(Self { context, config: Config::load(&side)?, repo, checkout, side })
    }

    pub(crate) fn launcher(&self) -> Result<Launcher> {
        agents::configured(&self.context, &self.repo, &self.config)
    }

    pub(crate) fn change_loop(&self, launcher: &Launcher) -> ChangeLoop {
        let Self { context, repo, checkout, config, .. } = self;
        let scratch = Scratch::new(repo, &context.host.work_folder());
        change_loop::build(context, repo, &scratch, config, checkout.path(), Some(launcher))
    }

    /// The gate and the checks that an agent's change on top of `base` must pass.
    pub(crate) fn policy(&self, base: TreeId) -> Result<Policy> {
        let gates = self.config.verification(None, &Default::default())?;
        let protected = policy_check(&self.repo, base, &gates, PathSet::default())?;
        let mut policy = self.config.policy(gates)?;
        policy.checks = vec![Arc::new(ConflictMarkers::default()), protected];
        Ok(policy)
    }
}
