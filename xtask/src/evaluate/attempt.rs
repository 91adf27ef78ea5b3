//! One case, done through px or by the agent alone, and then put to its hidden test.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use px_core::agents::process::{Activity, Process};
use px_core::agents::{CancellationToken, Clock, Host, Launcher, Sandbox, Step, Task, text};
use px_tests::Dir;
use serde_json::{Value, json};

use super::cases::{Case, Kind};

const GATE: &str = "python3 -B -m unittest";
const HIDDEN_LIMIT: Duration = Duration::from_secs(30);
const HIDDEN_START: &str = "import app
def raises(kind, function, *arguments):
    try:
        function(*arguments)
    except kind:
        return True
    return False";
/// Printed last, so that code which exits early does not pass.
const HIDDEN_END: &str = "the hidden test ran to its end";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verdict {
    NotLanded,
    Wrong,
    Right,
}

pub(super) struct Outcome {
    pub(super) verdict: Verdict,
    pub(super) calls: u64,
    pub(super) tokens: u64,
    pub(super) time: Duration,
}

pub(super) struct Attempt<'a> {
    case: &'a Case,
    repo: Dir,
    host: Host,
}

impl<'a> Attempt<'a> {
    /// Makes the case's repository in `folder`, which is new. `agents` is its `agents.json`.
    pub(super) fn new(case: &'a Case, folder: &Dir, agents: &Value) -> Result<Self> {
        folder.write("state/agents.json", agents.to_string());
        folder.git("init --quiet --initial-branch=main app");
        let repo = folder.at("app").with("PARALLIX_HOME", folder.path.join("state"));
        repo.sh("git config user.name Evaluation; git config user.email evaluation@example.com
            git config commit.gpgSign false; git config core.hooksPath .git/hooks");
        let test = format!(
            "import unittest\nimport app\n\nclass Tests(unittest.TestCase):\n    \
             def test_it(self):\n        self.assertTrue({})\n",
            case.visible
        );
        let adapters = json!({"verification": {"command": GATE}, "missions": {"records": "notes"}});
        let files = [
            ("README.md", &*format!("# {}\n\nRun the tests with `{GATE}`.\n", case.name)),
            (".gitignore", "__pycache__/\n"),
            ("app.py", case.start),
            ("test_app.py", &test),
            ("workflow.config.json", &json!({"adapters": adapters}).to_string()),
            (".backmerge.json", &json!({"verifyCommands": [GATE]}).to_string()),
        ];
        repo.commit("Start", &files);
        if let Kind::Conflict { release, fix, message } = case.kind {
            repo.git("branch release");
            repo.commit(message, &[("app.py", fix)]);
            repo.git("checkout --quiet release");
            repo.commit("Prepare the release", &[("app.py", release)]);
        }
        let host = Host::new(repo.env.clone().into_iter().collect(), Clock::system(), &repo.path);
        Ok(Self { case, host: host.context("px has no folder")?, repo })
    }

    pub(super) async fn with_px(self, px: &Path) -> Result<Outcome> {
        let before = self.repo.id("HEAD");
        let (arguments, result) = match self.case.kind {
            Kind::Mission { request } => (vec!["run", request], "main"),
            Kind::Conflict { .. } => (
                vec![
                    "backmerge",
                    "--source-ref=main",
                    "--target-ref=release",
                    "--work-branch=work",
                ],
                "work",
            ),
        };
        let started = Instant::now();
        let output = self.repo.command(px).arg("--json").args(arguments).output()?;
        let time = started.elapsed();
        self.repo.write("../px.log", &output.stderr);
        let said = text::ending(&String::from_utf8_lossy(&output.stderr), 2000).to_string();
        let report: Value = serde_json::from_slice(&output.stdout).context(said.clone())?;
        // With no call, px could not begin, which says nothing about the agent.
        let calls =
            report["spent"]["calls"].as_u64().with_context(|| format!("{report}\n{said}"))?;
        let tokens = report["spent"]["tokens"].as_u64().unwrap_or_default();
        self.repo.git(&format!("checkout --quiet {result}"));
        let verdict = self.judge(self.repo.id("HEAD") != before).await?;
        Ok(Outcome { verdict, calls, tokens, time })
    }

    /// One run in the checkout. Whatever an agent leaves there counts as landed, if it ends well.
    pub(super) async fn alone(self) -> Result<Outcome> {
        let (step, prompt) = match self.case.kind {
            Kind::Mission { request } => (Step::Active, request.to_owned()),
            Kind::Conflict { .. } => {
                self.repo.sh("! git cherry-pick main");
                let request =
                    "Resolve the conflict of this cherry-pick, and fit it to this branch.";
                (Step::Apply, request.to_owned())
            }
        };
        let before = self.repo.read("app.py");
        let prompt = format!("{prompt}\n\nRun the tests with `{GATE}`. You need not commit.");
        let mut task = Task::new(step, &self.repo.path, prompt);
        task.confinement = Some(Sandbox::of(&self.host).confinement(drop)?);
        let started = Instant::now();
        let reply = Launcher::new(self.host.clone(), CancellationToken::new())?.run(&task).await;
        let time = started.elapsed();
        let spent = self.host.meter.spent();
        let verdict = self.judge(reply.is_ok() && self.repo.read("app.py") != before).await?;
        Ok(Outcome { verdict, calls: spent.calls, tokens: spent.tokens, time })
    }

    async fn judge(&self, has_landed: bool) -> Result<Verdict> {
        if !has_landed {
            return Ok(Verdict::NotLanded);
        }
        let Self { case, repo, host } = self;
        let python = host.env.find_program("python3", &repo.path).context("it needs python3")?;
        let Case { visible, hidden, .. } = case;
        let test = format!("{HIDDEN_START}\nassert {visible}\n{hidden}\nprint('{HIDDEN_END}')");
        let mut process = Process::new(&python, &repo.path, &host.env).args(["-EB", "-c", &test]);
        process.time_limit = Some(HIDDEN_LIMIT);
        process.confinement = Some(Sandbox::of(host).confinement(drop)?);
        let mut printed = Vec::new();
        let keep = |activity: Activity| {
            if let Activity::Stdout(bytes) = activity {
                printed.extend_from_slice(bytes);
                printed.drain(..printed.len().saturating_sub(HIDDEN_END.len() + 1));
            }
        };
        process.run(&CancellationToken::new(), keep).await?;
        Ok(if printed.starts_with(HIDDEN_END.as_bytes()) { Verdict::Right } else { Verdict::Wrong })
    }
}
