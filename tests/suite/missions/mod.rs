use px_core::Result;
use px_core::mission::{Mission, MissionResult, Options, Project, RunOptions};
use px_tests::{Dir, World};

use crate::support::{Drive, Said, crewed};

mod backlog;
mod branches;
mod budgets;
mod commits;
mod conversation;
mod damage;
mod deciding;
mod forge;
mod gates;
mod guards;
mod hooks;
mod keeping;
mod landing;
mod parallel;
mod passes;
mod people;
mod preparation;
mod queue;
mod repositories;
mod secrets;
mod setup;
mod soundness;
mod steps;
mod undoing;
mod users_git;
mod verdicts;
mod watching;

fn project(dir: &Dir) -> Project {
    Project::open(&dir.context().0).unwrap()
}

fn mission(dir: &Dir, slug: &str) -> Mission {
    project(dir).mission(Some(slug), &Options::default()).unwrap()
}

async fn run_with(dir: &Dir, request: &str, how: &RunOptions) -> (MissionResult, Said) {
    let (context, said) = dir.context();
    let project = Project::open(&context).unwrap();
    let schedule = project.schedule(&[request.to_owned()]).unwrap();
    (project.run(schedule, how).await.unwrap().remove(0), said)
}

/// Runs a mission to its end, and gives what px said or why it stopped.
async fn run(dir: &Dir, request: &str) -> Result<String> {
    let (ran, said) = run_with(dir, request, &RunOptions::default()).await;
    ran.error.map_or(Ok(said.text()), Err)
}

async fn approve(dir: &Dir, request: &str) {
    let mut how = RunOptions::default();
    how.no_integrate = true;
    let (ran, _) = run_with(dir, request, &how).await;
    assert!(ran.error.is_none(), "{:?}", ran.error);
}

async fn integrate(dir: &Dir, slug: &str) -> Result<()> {
    mission(dir, slug).integrate(&Default::default()).await
}

/// Has the mission `work` approved, and gives its worktree.
fn approved_work(dir: &Dir) -> Dir {
    dir.px(&["run", "Work", "--quick", "--no-integrate"]).success();
    dir.at("../app-work")
}

/// Drafts the mission `work`, and gives its worktree.
async fn draft(dir: &Dir) -> Dir {
    let mut mission = project(dir).start("Work", &Options::default(), true).await.unwrap();
    mission.draft().await.unwrap();
    dir.at(mission.summary().worktree.unwrap())
}

/// Has `notify` write each event and its mission to a file, and gives what reads that.
fn notices(world: &World) -> impl Fn() -> Vec<String> + use<> {
    let command = r#"echo $PX_EVENT $PX_SLUG >> ~/notices"#;
    world.edit_agents(|file| file["notify"] = command.into());
    let root = world.root.clone();
    move || root.read("home/notices").lines().map(str::to_owned).collect()
}

fn state(dir: &Dir, slug: &str) -> String {
    project(dir).status(Some(slug)).unwrap()[0].state.to_string()
}

#[track_caller]
fn assert_no_leftovers(dir: &Dir) {
    assert_eq!(dir.git("branch --list 'mission/*'"), "");
    assert_eq!(dir.git("worktree list").lines().count(), 1);
    assert_eq!(dir.git("status --porcelain"), "");
}
