//! What another Rust program plugs in.

use std::error::Error;
use std::sync::Arc;

use px_core::agents::{CancellationToken, InProcessAgent, Launcher, Step, Task, async_trait};
use px_core::git::{Change, Repo};
use px_core::mission::{Project, RunOptions};
use px_core::review::{self, Candidate, Check, Objection};
use px_tests::{Script, World};

use crate::support::{Drive, assert_has};

type Reply = Result<String, Box<dyn Error + Send + Sync>>;

struct Spent;

#[async_trait]
impl InProcessAgent for Spent {
    async fn work(&self, _: &Task, _: &str) -> Reply {
        Err("Error: usage limit reached. Try again in 3 hours.".into())
    }
}

/// Leaves out the notice until it is told of it.
struct Forgetful;

#[async_trait]
impl InProcessAgent for Forgetful {
    async fn work(&self, task: &Task, prompt: &str) -> Reply {
        let write = |path: &str, text: &str| std::fs::write(task.dir.join(path), text);
        match task.step {
            Step::Draft => write("missions/work/MISSION.md", "# Work\n")?,
            Step::Active if prompt.contains("add a NOTICE") => write("NOTICE", "")?,
            Step::Active => {
                write("work", "")?;
                write(
                    "missions/work/CP-1.md",
                    "## Goal Check\n|a|b|\n|-|-|\n|c|d|\nNext action: review",
                )?;
            }
            _ => {}
        }
        Ok(r#"{"verdict": "approve"}"#.into())
    }
}

struct HasNotice;

impl Check for HasNotice {
    fn inspect(
        &self,
        _: &Repo,
        _: &Candidate,
        changes: &[Change],
    ) -> review::Result<Option<Objection>> {
        let has_it = changes.iter().any(|change| change.path == "NOTICE".into());
        Ok((!has_it).then(|| Objection::check("notice", "add a NOTICE")))
    }
}

#[tokio::test]
async fn in_process_agents_fail_over_and_answer_to_a_custom_check() {
    let world = World::temporary();
    let (mut context, said) = world.context();
    context.host = context.host.with_agent("spent", Spent).with_agent("forgetful", Forgetful);
    context.checks.push(Arc::new(HasNotice));
    let project = Project::open(&context).unwrap();
    let schedule = project.schedule(&["Work".into()]).unwrap();
    let ran = project.run(schedule, &RunOptions::default()).await.unwrap().remove(0);

    assert!(ran.error.is_none(), "{:?}", ran.error);
    assert_has(said.text(), "spent hit a usage limit");
    assert_has(said.text(), "the notice check failed");
    assert_eq!(world.git("ls-tree --name-only main NOTICE work"), "NOTICE\nwork");
}

#[tokio::test]
async fn a_launcher_that_is_told_nothing_confines_its_agent() {
    let world = World::temporary();
    world.root.write("home/notes", "private");
    let notes = world.root.path.join("home/notes");
    let look = format!("cat README.md {} || echo $PX_SANDBOX", notes.display());
    world.agent("one", Script::default().on("scout", &look));
    let launcher = Launcher::new(world.context().0.host, CancellationToken::new()).unwrap();
    let reply = launcher.run(&Task::new(Step::Scout, &world.path, "Look".into())).await.unwrap();
    assert_eq!(reply.text.trim(), "# App\nstrict");
}
