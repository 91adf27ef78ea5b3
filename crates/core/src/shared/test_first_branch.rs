//! A branch that `px tdd` has made, as it is left for missions to show and to land.

use px_agents::{AgentName, Family};
use px_git::{BranchName, CommitId, Repo};
use serde::{Deserialize, Serialize};

use super::model::Slug;
use super::records::Records;
use crate::Result;

const FOLDER: &str = "tdd";
const FILE: &str = "branch.json";
/// What its mission's name has before that of the run.
const PREFIX: &str = "tdd-";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct TestFirstBranch {
    pub(crate) branch: BranchName,
    /// The branch that it was started from, and its commit then.
    pub(crate) base: Option<BranchName>,
    pub(crate) fork: CommitId,
    pub(crate) ticket: String,
    pub(crate) agent: Option<AgentName>,
    pub(crate) families: Vec<Family>,
    pub(crate) is_complete: bool,
}

impl TestFirstBranch {
    /// The name that the branch of `run` has as a mission.
    pub(crate) fn mission_of(run: &Slug) -> Result<Slug> {
        Ok(format!("{PREFIX}{run}").parse()?)
    }

    pub(crate) fn of_mission(repo: &Repo, mission: &Slug) -> Result<Option<Self>> {
        let run = mission.as_str().strip_prefix(PREFIX);
        run.map_or(Ok(None), |run| Records::of(repo, FOLDER).entry(run).load(FILE))
    }

    /// The names of all that may be missions.
    pub(crate) fn missions(repo: &Repo) -> impl Iterator<Item = Slug> + use<> {
        Records::of(repo, FOLDER).entries().filter_map(|records| {
            Self::mission_of(&records.path().file_name()?.to_str()?.parse().ok()?).ok()
        })
    }

    pub(crate) fn save(&self, repo: &Repo, run: &Slug) -> Result<()> {
        Records::of(repo, FOLDER).entry(run.as_str()).save(FILE, self)
    }
}
