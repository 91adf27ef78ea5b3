//! Missions on two workers, while a worker, the server or px is killed.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::{Script, Team, World};

const AGENTS: [&str; 2] = ["author", "critic"];

/// Who is killed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Victim {
    /// One of the two workers.
    Worker,
    /// Temporal.
    Server,
    /// The px that was started.
    Px,
}

/// A team that goes through one round after another.
#[derive(Debug)]
pub struct WorkersTrial {
    team: Team,
    px: PathBuf,
    /// How long a mission takes that nothing disturbs.
    usual: Duration,
}

impl WorkersTrial {
    /// Starts the server and the workers, and times one mission.
    pub fn new(px: &Path) -> Self {
        let world = World::temporary();
        let author = Script::implementing(r#"echo "$SLUG" > "$SLUG.txt"; sleep 1"#);
        world.crew(author, Script::default().on("review", "sleep 1; approve"));
        world.gate("sleep 0.5");
        let mut team = Team::new(world, px);
        team.worker("a", &AGENTS, &[]).worker("b", &AGENTS, &[]);
        let start = Instant::now();
        assert!(
            team.command(px)
                .args(["run", "--on-workers", "first"])
                .output()
                .unwrap()
                .status
                .success()
        );
        Self { team, px: px.to_owned(), usual: start.elapsed() }
    }

    /// Runs a mission, kills `victim` at some moment, and starts that again. It gives how many more
    /// agent calls were made than a mission needs, or what went wrong.
    pub fn round(&mut self, victim: Victim, seed: u64) -> Result<usize, String> {
        let mut random = fastrand::Rng::with_seed(seed);
        let team = &mut self.team;
        let slug = format!("m{seed}");
        let before = team.id("main");
        let calls = team.calls().len();
        let start = |team: &Team| {
            let log = std::fs::File::create(team.root.path.join("log")).unwrap();
            let mut command = team.command(&self.px);
            command
                .args(["run", "--on-workers", &slug])
                .stdout(Stdio::null())
                .stderr(log)
                .spawn()
                .unwrap()
        };
        let mut px = start(team);
        // Before it has connected, px rightly stops for want of a server.
        std::thread::sleep(self.usual.mul_f64(0.1 + 0.8 * random.f64()));
        let pause = Duration::from_millis(random.u64(..3000));
        match victim {
            Victim::Worker => {
                let name = if random.bool() { "a" } else { "b" };
                team.kill_worker(name);
                std::thread::sleep(pause);
                team.worker(name, &AGENTS, &[]);
            }
            Victim::Server => {
                team.kill_server();
                std::thread::sleep(pause);
                team.start_server();
            }
            Victim::Px => {
                px.kill().unwrap();
                px.wait().unwrap();
                std::thread::sleep(pause);
                px = start(team);
            }
        }
        let began = Instant::now();
        while px.try_wait().unwrap().is_none() && began.elapsed() < Duration::from_secs(300) {
            std::thread::sleep(Duration::from_millis(50));
        }
        let _ = px.kill();
        let has_succeeded = px.wait().unwrap().success();

        let landed = team.git(&format!("log --format=%h {before}..main -- {slug}.txt"));
        let problem = match () {
            () if !has_succeeded => "px failed",
            () if landed.lines().count() != 1 => "the change did not land once",
            () if team.git(&format!("rev-list --count {before}..main")) != "1" => {
                "more than the change landed"
            }
            () if !team.git("status --porcelain").is_empty() => "the user's checkout is not clean",
            () => return Ok((team.calls().len() - calls).saturating_sub(3)),
        };
        Err(format!("{problem}:\n{}", team.root.read("log")))
    }

    /// How many refs are on the exchange.
    pub fn refs_left(&self) -> usize {
        self.team.exchange_refs().lines().count()
    }
}
