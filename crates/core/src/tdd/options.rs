use px_agents::AgentName;
use px_git::BranchName;

/// What to work on.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// An issue, a pull request, an address, a task or a file; by default, the current branch's ticket.
    pub selector: Option<String>,
    /// More words from the user.
    pub context: String,
    /// The ticket itself, in place of any look-up.
    pub text: Option<String>,
    /// The branch for the commits; by default `tdd/<slug>`.
    pub branch: Option<BranchName>,
    /// The agent for every phase.
    pub agent: Option<AgentName>,
    /// Use only local models.
    pub local: bool,
    /// Plan one slice at a time, and stop after this many.
    pub rolling: Option<usize>,
}
