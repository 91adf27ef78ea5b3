//! One call of an agent, before it has a place to run in.

use std::path::Path;

use px_agents::{Step, Task};
use px_git::RepoPath;

/// What an agent is asked. The loop chooses its checkout.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AgentStep {
    /// The task. Its folder is the loop's to set.
    pub task: Task,
    /// Variables that name a path, which is given inside the agent's own checkout.
    pub path_vars: Vec<(String, RepoPath)>,
}

impl AgentStep {
    /// A step for any agent in the pool of `step`.
    pub fn new(step: Step, prompt: String) -> Self {
        Self { task: Task::new(step, Path::new(""), prompt), path_vars: Vec::new() }
    }

    pub(crate) fn in_folder(self, dir: &Path) -> Task {
        let Self { mut task, path_vars } = self;
        dir.clone_into(&mut task.dir);
        let paths = path_vars.into_iter();
        task.vars.extend(paths.map(|(name, path)| (name, dir.join(path.as_path()).into())));
        task
    }
}
