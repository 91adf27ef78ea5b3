//! One target of a request.

use std::sync::Arc;

use super::{Options, Plan, Summary, publish, run};
use crate::shared::forge::Connection;
use crate::{Context, Result};

/// What `gh` and `glab` read. A run that only needs them to push keeps them from agents and gates.
const TOKENS: &[&str] =
    &["GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GITLAB_TOKEN"];

/// One branch of a [`Request`](super::Request), and what it is to get.
#[derive(Clone)]
pub struct Target {
    options: Options,
    /// Where its pull request goes, if it is to have one.
    connection: Option<Arc<Connection>>,
}

impl Target {
    pub(super) fn new(options: Options, connection: Option<Arc<Connection>>) -> Self {
        Self { options, connection }
    }

    /// The settings of its run. They name the target, unless only the config does.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Makes its plan. With a pull request to open, the target is the forge's copy, and the work
    /// branch first follows what has become of its last pull request.
    pub async fn plan(&self, context: &Context) -> Result<Plan> {
        let mut options = self.options.clone();
        let mut context = context.clone();
        if let Some(connection) = &self.connection {
            publish::catch_up(&context, connection, &mut options).await?;
            context.host.env = context.host.env.clone().without(TOKENS);
        }
        Plan::new(&context, options)
    }

    /// Runs its `plan`, and then opens or updates its pull request.
    pub async fn run(&self, Plan(mut plan): Plan) -> Result<Summary> {
        let mut summary = run::run(&mut plan).await?;
        if let Some(connection) = self.connection.as_ref().filter(|_| !plan.options.dry_run) {
            summary.pull_request = publish::publish(&plan, connection, &summary).await?;
        }
        Ok(summary)
    }
}
