//! What frontends call. Each method hands on to the module that does the work.

use std::path::PathBuf;

use px_agents::AgentName;

use super::repositories::Repositories;
use super::{
    DispatchOptions, Dispatched, Handoff, RepoResult, Scouted, Status, dispatch, inbox, members,
    scout,
};
use crate::{Context, Result};

/// The place that work starts from, and the repositories that can be named from there.
#[derive(Clone)]
pub struct Ecosystem(Repositories);

impl Ecosystem {
    /// Looks for `ecosystem.json` from the context's folder. There need not be one.
    pub fn open(context: &Context) -> Result<Self> {
        Repositories::open(context).map(Self)
    }

    /// Writes an empty manifest in the context's folder, and gives its path.
    pub fn init(&self, name: Option<&str>) -> Result<PathBuf> {
        members::init(&self.0, name)
    }

    /// Makes the repository at `path` a member, unless it is one, and gives its id. Keys that px does
    /// not know are kept.
    pub fn add(
        &self,
        path: &str,
        id: Option<&str>,
        role: &str,
        depends_on: &[String],
    ) -> Result<String> {
        members::add(&self.0, path, id, role, depends_on)
    }

    /// Every member, and how its checkout stands.
    pub fn status(&self) -> Result<Status> {
        members::status(&self.0)
    }

    /// Has one agent answer `prompt` from a copy of the repository as it is now.
    pub async fn scout(
        &self,
        repo: &str,
        prompt: &str,
        agent: Option<&AgentName>,
    ) -> Result<Scouted> {
        scout::scout(&self.0, repo, prompt, agent).await
    }

    /// Sends the request to each repository. One that fails stops no other.
    pub async fn dispatch(&self, repos: &[String], how: &DispatchOptions) -> Result<Dispatched> {
        dispatch::dispatch(&self.0, repos, how).await
    }

    /// Writes `handoff` into the inbox of `to`, and gives it with its number and file. With no
    /// files named, they are those that git shows as changed here.
    pub fn hand_off(&self, to: &str, handoff: Handoff) -> Result<Handoff> {
        inbox::hand_off(&self.0, to, handoff)
    }

    /// The handoffs that wait here, oldest first. One that cannot be read is warned of, and stays.
    pub fn handoffs(&self) -> Result<Vec<Handoff>> {
        inbox::handoffs(&self.0)
    }

    /// Moves `handoff` to `inbox/read`, and updates its path.
    pub fn mark_read(&self, handoff: &mut Handoff) -> Result<()> {
        inbox::mark_read(&self.0, handoff)
    }

    /// Has an agent do what `handoff` asks, as in a dispatch to this repository. The handoff's
    /// commands are kept from it, so that it cannot be led to run them.
    pub async fn work_on(
        &self,
        handoff: &Handoff,
        agent: Option<&AgentName>,
    ) -> Result<RepoResult> {
        inbox::work_on(&self.0, handoff, agent).await
    }
}
