//! A Gitea of a test's own, on loopback, with the users `agent`, `person` and `stranger`.

use std::collections::HashMap;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use px_tests::{Dir, World};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

pub(super) struct Server {
    pub(super) url: String,
    client: reqwest::Client,
    process: Child,
    command: Command,
    world: World,
}

const DATABASE: &str = "gitea/data/gitea.db";

/// A database with the users, and their tokens. Making it takes longer than most tests.
static USERS: LazyLock<(Vec<u8>, HashMap<&str, String>)> = LazyLock::new(|| {
    let world = World::temporary();
    let dir = configured(&world, 3000);
    dir.sh("$GITEA migrate");
    let token = |user: &'static str| {
        let said = dir.sh(&format!(
                "$GITEA admin user create --username {user} --password dummy-password --email {user}@example.com --must-change-password=false
                 $GITEA admin user generate-access-token --username {user} --scopes all --raw"
            ));
        (user, said.lines().last().unwrap().to_owned())
    };
    let tokens = ["agent", "person", "stranger"].map(token).into();
    (std::fs::read(world.root.path.join(DATABASE)).unwrap(), tokens)
});

/// Where `$GITEA` runs with settings for `port`.
fn configured(world: &World, port: u16) -> Dir {
    let config = format!(
        "I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true\n\
         [server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = http://127.0.0.1:{port}/\nGRACEFUL_HAMMER_TIME = 2s\nDISABLE_SSH = true\nOFFLINE_MODE = true\n\
         [database]\nDB_TYPE = sqlite3\nSQLITE_TIMEOUT = 20000\n[security]\nINSTALL_LOCK = true\n\
         [cron.update_checker]\nENABLED = false\n[log]\nLEVEL = Error\n[api]\nMAX_RESPONSE_ITEMS = 20\n"
    );
    world.root.write("gitea/custom/conf/app.ini", config);
    // Its git hooks start with `/usr/bin/env bash`, and it runs itself from them.
    let dir = world.root.with("GITEA_WORK_DIR", world.root.path.join("gitea"));
    dir.with("GITEA", which::which("gitea").unwrap()).with("USER", "gitea")
}

impl Server {
    pub(super) async fn start() -> Self {
        let world = World::temporary();
        world.root.write(DATABASE, &USERS.0);
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut command = configured(&world, port).command(which::which("gitea").unwrap());
        let process = command.arg("web").stdout(Stdio::null()).spawn().unwrap();
        // A kept connection would not outlive a restart.
        let client =
            reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0).build().unwrap();
        let server =
            Self { url: format!("http://127.0.0.1:{port}"), client, process, command, world };
        server.retry("agent", "GET", "version", json!({})).await;
        server
    }

    /// Ends it as a service manager would, and starts it again.
    pub(super) async fn restart(&mut self) {
        kill_process(Pid::from_child(&self.process), Signal::TERM).unwrap();
        // Now and then it closes its port, and never ends.
        let start = Instant::now();
        while self.process.try_wait().unwrap().is_none() && start.elapsed().as_secs() < 10 {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        self.process.kill().unwrap();
        self.process.wait().unwrap();
        self.process = self.command.spawn().unwrap();
        self.retry("agent", "GET", "version", json!({})).await;
    }

    pub(super) fn token(&self, user: &str) -> &str {
        &USERS.1[user]
    }

    async fn send(
        &self,
        user: &str,
        method: &str,
        path: &str,
        body: &Value,
    ) -> reqwest::Result<Value> {
        let request =
            self.client.request(method.parse().unwrap(), format!("{}/api/v1/{path}", self.url));
        let response = request.bearer_auth(self.token(user)).json(body).send().await?;
        Ok(response.error_for_status()?.json().await.unwrap_or_default())
    }

    pub(super) async fn api(&self, user: &str, method: &str, path: &str, body: Value) -> Value {
        self.send(user, method, path, &body).await.unwrap()
    }

    pub(super) async fn retry(&self, user: &str, method: &str, path: &str, body: Value) {
        for _ in 0..150 {
            if self.send(user, method, path, &body).await.is_ok() {
                return;
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        self.api(user, method, path, body).await;
    }

    /// Gitea refuses a merge until it has checked the pull request for conflicts.
    pub(super) async fn merge(&self, pull: u32) {
        self.retry(
            "person",
            "POST",
            &format!("repos/agent/app/pulls/{pull}/merge"),
            json!({"Do": "squash"}),
        )
        .await;
    }

    /// The branches of `agent/app`, each with its commit.
    pub(super) fn branches(&self) -> String {
        self.git("for-each-ref --format='%(objectname) %(refname:short)' refs/heads")
    }

    /// Runs git in its copy of `agent/app`.
    pub(super) fn git(&self, arguments: &str) -> String {
        self.world.root.at("gitea/data/gitea-repositories/agent/app.git").git(arguments)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
