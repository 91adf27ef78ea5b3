use std::path::{Path, PathBuf};

use px_core::agents::store;
use px_core::mission::{Mission, Options, Project};
use px_core::{Context, Result};

use crate::args::{AgentFlags, Which};
use crate::report::Report;

/// The variable in which the function of `px shell-init` names its file.
pub(crate) const CD_FILE: &str = "PX_CD_FILE";

/// What every command works with.
pub(crate) struct Session {
    pub(crate) context: Context,
    /// Where the function of `px shell-init` looks for a folder to go to.
    pub(crate) cd_file: Option<PathBuf>,
    /// Whether stdin and stderr are the user's, and not a protocol's.
    pub(crate) has_console: bool,
}

impl Session {
    pub(crate) fn for_a_person(mut context: Context) -> Self {
        let cd_file = context.host.env.get(CD_FILE).map(PathBuf::from);
        context.host.env = context.host.env.without(&[CD_FILE]);
        Self { context, cd_file, has_console: true }
    }

    pub(crate) fn for_a_program(context: Context) -> Self {
        Self { context, cd_file: None, has_console: false }
    }

    pub(crate) fn within(mut self, folder: &Path) -> Self {
        self.context.cwd = self.context.cwd.join(folder).components().collect();
        self
    }

    /// For several pieces of work at once: each line says whose it is, and none can ask.
    pub(crate) fn side_by_side(&self, wait: bool) -> Context {
        let mut context = self.waiting(wait);
        context.asker = None;
        if self.has_console {
            context.observer = crate::progress::lines(true);
        }
        context
    }

    /// The text itself, or what is on stdin if it is `-`.
    pub(crate) fn text_or_stdin(&self, text: String) -> Result<String> {
        if text != "-" || !self.has_console {
            return Ok(text);
        }
        let bytes = store::read_limited(std::io::stdin(), Path::new("standard input"))?;
        Ok(store::decode(&bytes).into_owned())
    }

    pub(crate) fn project(&self) -> Result<Project> {
        Project::open(&self.context)
    }

    pub(crate) fn waiting(&self, wait: bool) -> Context {
        let mut context = self.context.clone();
        context.wait = wait;
        context
    }

    pub(crate) fn project_for(&self, agents: &AgentFlags) -> Result<Project> {
        Project::open(&self.waiting(agents.wait))
    }

    /// Takes a mission one step, and reports where it then stands.
    pub(crate) async fn step(
        &self,
        which: &Which,
        agents: &AgentFlags,
        step: impl AsyncFnOnce(&mut Mission) -> Result<()>,
    ) -> Result<Report> {
        self.step_with(which, agents.wait, &agents.options(), step).await
    }

    pub(crate) async fn step_with(
        &self,
        which: &Which,
        wait: bool,
        options: &Options,
        step: impl AsyncFnOnce(&mut Mission) -> Result<()>,
    ) -> Result<Report> {
        let project = Project::open(&self.waiting(wait))?;
        let mut mission = project.mission(which.slug(), options)?;
        let outcome = step(&mut mission).await;
        self.leave_if_removed(&project);
        Ok(Report::of_mission(&mission.summary(), outcome))
    }

    /// Says whether the user's shell will follow.
    pub(crate) fn go_to(&self, folder: &Path) -> bool {
        let path = folder.as_os_str().as_encoded_bytes();
        self.cd_file.as_ref().is_some_and(|file| std::fs::write(file, path).is_ok())
    }

    pub(crate) fn leave_if_removed(&self, project: &Project) {
        if !self.context.cwd.exists() && !self.go_to(project.home()) {
            let note = format!("this folder is gone; go to {}", project.home().display());
            self.context.observer.emit(px_core::EventKind::Note(note).into());
        }
    }
}
