//! What `px watch` holds as it works through many issues, and what it asks for while it is idle.

use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use px_tests::{Script, World};
use serde_json::json;

use super::forge::{Forge, State};
use super::tree;

/// How many issues are open at a time.
const OPEN: usize = 10;
const WAITING: usize = 30;
const IDLE_POLLS: usize = 20;
/// All that px keeps beside the project's own history.
const KEPT: &str =
    "du -skc .git/px .git/worktrees ~/.parallix-work ../app-* 2>/dev/null | tail -1 | cut -f1";

struct Service {
    world: World,
    forge: Forge,
    px: Child,
}

pub(super) fn run(world: &dyn Fn() -> Result<World>, issues: usize) -> Result<()> {
    let mut service = Service::start(world()?, "agent")?;
    let start = Instant::now();
    let mut opened = 0;
    for tenth in 1..=10 {
        service.until(|state| {
            while opened < issues.min(state.merged + OPEN) {
                state.open_issue();
                opened += 1;
            }
            state.merged >= issues * tenth / 10
        })?;
        let memory = service
            .world
            .sh(&format!("awk '/VmRSS/ {{print $2}}' /proc/{}/status", service.px.id()));
        println!(
            "{} issues merged after {:.0} s: {memory} KiB of memory, {} KiB on disk",
            issues * tenth / 10,
            start.elapsed().as_secs_f64(),
            service.world.sh(KEPT)
        );
    }
    service.idle("no open issue")?;
    drop(service);

    let mut service = Service::start(world()?, "person")?;
    (0..WAITING).for_each(|_| service.forge.state().open_issue());
    service.until(|state| state.pulls == WAITING)?;
    service.idle(&format!("{WAITING} pull requests that wait for a person"))
}

impl Service {
    fn start(world: World, approval: &str) -> Result<Self> {
        tree(200).write_to(&world);
        ["awk", "du", "tail"].into_iter().for_each(|tool| world.install(tool));
        world.crew(
            Script::implementing("echo $SLUG > work$((${SLUG#issue-} % 100))"),
            Script::default(),
        );
        world.root.git("init -q --bare forge.git");
        let forge = Forge::start(world.root.at("forge.git"))?;
        let review = json!({"provider": "forgejo", "baseUrl": forge.url, "repo": "own/app", "approval": approval, "checkStartSeconds": 0});
        world.configure(json!({
            "review": review,
            "watch": {"pollSeconds": 1, "dayCalls": 100_000},
            "verification": {"command": "true"},
            "missions": {"records": "notes"},
        }));
        world.sh("git remote add review \"$PWD/../forge.git\"; git push -q review main");
        let log = std::fs::File::create(world.root.path.join("log"))?;
        let mut command = world.with("FORGEJO_TOKEN", "dummy").command("px");
        let px = command
            .args(["watch", "--quick", "--jobs=2"])
            .stdout(Stdio::null())
            .stderr(log)
            .spawn()?;
        Ok(Self { world, forge, px })
    }

    fn until(&mut self, mut is_so: impl FnMut(&mut State) -> bool) -> Result<()> {
        let start = Instant::now();
        while !is_so(&mut self.forge.state()) {
            let is_alive = self.px.try_wait()?.is_none() && start.elapsed().as_secs() < 900;
            ensure!(
                is_alive,
                "px watch has ended or is stuck:\n{}",
                self.world.root.sh("tail -30 log")
            );
            std::thread::sleep(Duration::from_millis(100));
        }
        Ok(())
    }

    fn idle(&mut self, what: &str) -> Result<()> {
        let mut counts = Vec::new();
        // The first stretch lets the last jobs end.
        for _ in 0..2 {
            let polls = self.forge.state().polls + IDLE_POLLS;
            self.until(|state| state.polls >= polls)?;
            let ticks = self
                .world
                .sh(&format!("awk '{{print $14 + $15 + $16 + $17}}' /proc/{}/stat", self.px.id()));
            counts.push([self.forge.state().requests, ticks.parse::<usize>()? * 10]);
        }
        let [requests, time] =
            [0, 1].map(|at| (counts[1][at] - counts[0][at]) as f64 / IDLE_POLLS as f64);
        println!(
            "an idle poll with {what}: {requests:.1} requests, {time:.0} ms of processor time"
        );
        Ok(())
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.px.kill();
        let _ = self.px.wait();
    }
}
