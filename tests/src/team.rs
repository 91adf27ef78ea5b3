//! A real Temporal server on loopback, an exchange, and workers with homes of their own.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::{Dir, World};

/// It dereferences to the world in which px is started. Dropping it ends all that it started.
#[derive(Debug)]
pub struct Team {
    world: World,
    px: PathBuf,
    temporal: PathBuf,
    port: u16,
    server: Option<Child>,
    /// The `agents.json` that the world had. Its agents are now only on workers.
    agents: Value,
    workers: BTreeMap<String, Child>,
}

impl Deref for Team {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Team {
    /// Starts the server. It needs `temporal` on this machine's `PATH`.
    pub fn new(world: World, px: impl AsRef<Path>) -> Self {
        let temporal = which::which("temporal").expect("temporal is installed");
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        world.root.git("init --quiet --bare exchange.git");
        let exchange = world.root.path.join("exchange.git");
        let mut agents = Value::Null;
        world.edit_agents(|own| {
            own["workers"] = json!({"server": format!("127.0.0.1:{port}"), "exchange": exchange});
            agents = own.clone();
            own["agents"] = json!({});
        });
        let px = px.as_ref().to_owned();
        let mut team =
            Self { world, px, temporal, port, server: None, agents, workers: BTreeMap::new() };
        team.start_server();
        team
    }

    /// Gives the workers that start from now on one more variable.
    pub fn set(&mut self, name: &str, value: &str) {
        self.world.root.env.insert(name.into(), value.into());
    }

    /// The server's port.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Starts the server on the data that it had, and waits until it answers.
    pub fn start_server(&mut self) {
        let arguments = format!(
            "server start-dev --headless --ip 127.0.0.1 --port {} --db-filename temporal.db --log-level error",
            self.port
        );
        let start = Instant::now();
        loop {
            // It also listens on ports that it draws, and another may get one first.
            if self.server.as_mut().is_none_or(|server| server.try_wait().unwrap().is_some()) {
                let mut command = self.root.command(&self.temporal);
                command.args(arguments.split(' ')).stdout(Stdio::null()).stderr(Stdio::null());
                self.server = Some(command.spawn().unwrap());
            }
            if self.command(&self.px).arg("workers").output().unwrap().status.success() {
                return;
            }
            assert!(start.elapsed() < Duration::from_secs(120), "the server does not answer");
            std::thread::sleep(Duration::from_millis(200));
        }
    }

    /// Kills the server outright.
    pub fn kill_server(&mut self) {
        self.server.take().into_iter().for_each(end);
    }

    /// The machine of the worker `name`: a folder with its own home.
    pub fn machine(&self, name: &str) -> Dir {
        let path = self.root.path.join(format!("machine-{name}"));
        let dir = Dir { path: path.clone(), env: self.root.env.clone() };
        dir.with("HOME", path.join("home")).with("PARALLIX_HOME", path.join("state"))
    }

    /// Starts a worker that has these of the world's agents, and waits until it is listed.
    pub fn worker(&mut self, name: &str, agents: &[&str], arguments: &[&str]) -> &mut Self {
        let machine = self.machine(name);
        let mut file = self.agents.clone();
        file["agents"] =
            agents.iter().map(|name| (*name, self.agents["agents"][name].clone())).collect();
        if let Some(writable) = file["sandbox"]["writable"].as_array_mut() {
            writable.push("~/out".into());
        }
        machine.write("state/agents.json", file.to_string());
        machine.write("home/out/.keep", "");
        let log = std::fs::File::options().append(true).create(true).open(machine.path.join("log"));
        let mut command = machine.command(&self.px);
        command.args(["worker", "--name", name]).args(arguments).stdout(Stdio::null());
        self.workers.insert(name.into(), command.stderr(log.unwrap()).spawn().unwrap());
        let start = Instant::now();
        while self.listed().iter().all(|worker| worker["name"] != name) {
            assert!(start.elapsed() < Duration::from_secs(120), "{}", machine.read("log"));
            std::thread::sleep(Duration::from_millis(100));
        }
        self
    }

    /// What `px workers` lists.
    pub fn listed(&self) -> Vec<Value> {
        let output = self.command(&self.px).args(["workers", "--json"]).output().unwrap();
        let listed: Value = serde_json::from_slice(&output.stdout).unwrap();
        listed["workers"].as_array().cloned().unwrap_or_default()
    }

    /// The process ids of the server, and of the workers.
    pub fn process_ids(&self) -> [Vec<u32>; 2] {
        [
            self.server.iter().map(Child::id).collect(),
            self.workers.values().map(Child::id).collect(),
        ]
    }

    /// Sends a signal to a worker.
    pub fn signal(&self, name: &str, signal: Signal) {
        kill_process(Pid::from_child(&self.workers[name]), signal).unwrap();
    }

    /// Kills a worker outright.
    pub fn kill_worker(&mut self, name: &str) {
        self.workers.remove(name).into_iter().for_each(end);
    }

    /// Waits until a worker has ended, and says whether it did so well.
    pub fn wait_for_worker(&mut self, name: &str) -> bool {
        self.workers.remove(name).unwrap().wait().unwrap().success()
    }

    /// The refs on the exchange.
    pub fn exchange_refs(&self) -> String {
        self.root.git("-C exchange.git for-each-ref")
    }
}

fn end(mut child: Child) {
    let _ = child.kill();
    let _ = child.wait();
}

impl Drop for Team {
    fn drop(&mut self) {
        std::mem::take(&mut self.workers).into_values().for_each(end);
        self.kill_server();
    }
}
