//! A world with px, a program and its partner, each tied to a stand-in model.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Result, bail};
use px_core::agents::process::{Finished, Process};
use px_core::agents::{CancellationToken, text};
use px_tests::{Dir, World};
use serde_json::json;
use shlex::try_quote;

use super::Program;
use super::model::{Model, Move};
use crate::programs::Programs;

/// Above the five minutes for which a program may retry by itself.
const TIME_LIMIT: Duration = Duration::from_secs(420);
const LOOPBACK: &str = "127.0.0.1,localhost";
/// What the programs start, beyond a world's own tools.
const TOOLS: [&str; 10] = ["awk", "date", "env", "find", "id", "node", "ps", "rg", "tail", "tee"];

/// Keeps what each start of `$PROGRAM` prints in a numbered folder under `$STARTS`.
const RECORDER: &str = r#"
[ "$1" != --version ] || exec "$PROGRAM" "$@"
record=$STARTS/$(($(ls "$STARTS" | wc -l) + 1))
mkdir "$record"
date +%s > "$record/time"
set -o pipefail
{ "$PROGRAM" "$@" 2>&1 >&3 3>&- | tee "$record/stderr" >&2 3>&-; } 3>&1 | tee "$record/stdout"
code=$?
[ "$2" != --output-dir ] || cp "$3/export.json" "$record"
echo $code > "$record/code"
exit $code"#;

/// All that is installed, and the program under test.
pub(super) struct Cast<'a> {
    pub(super) px: &'a Programs,
    pub(super) paths: BTreeMap<Program, PathBuf>,
    pub(super) program: Program,
    pub(super) level: &'a str,
    pub(super) mechanism: &'a str,
}

pub(super) struct Stage {
    pub(super) world: World,
    pub(super) model: Model,
    pub(super) partner: Model,
}

impl Cast<'_> {
    /// The program gets every step first, apart from the review.
    pub(super) fn stage(&self, own: Vec<Vec<Move>>, partner: Vec<Vec<Move>>) -> Result<Stage> {
        // Not under the workspace: the programs look for settings in the folders above their own.
        let folder = tempfile::Builder::new().prefix("px-conformance-").tempdir_in("/var/tmp")?;
        let world = self.px.install(World::inside(&folder.keep()))?;
        for (tool, path) in TOOLS.iter().filter_map(|tool| Some((tool, which::which(tool).ok()?))) {
            std::os::unix::fs::symlink(
                path.canonicalize()?,
                world.root.path.join("bin").join(tool),
            )?;
        }
        let names = [self.program.name(), self.program.partner().name()];
        let steps = json!({"default": {"eligible": names, "selection": "ordered"}, "review": {"eligible": [names[1]]}});
        world.edit_agents(|file| file["steps"] = steps);
        let model = self.enter(&world, self.program, own)?;
        let partner = self.enter(&world, self.program.partner(), partner)?;
        if self.mechanism == "bubblewrap" {
            world.install("bwrap");
        }
        world.sandbox(json!({
            "level": self.level,
            "mechanism": self.mechanism,
            "writable": [world.root.path.join("records")],
            "hosts": [model.url().replace("http://", ""), partner.url().replace("http://", "")],
        }));
        Ok(Stage { world, model, partner })
    }

    fn enter(&self, world: &World, program: Program, runs: Vec<Vec<Move>>) -> Result<Model> {
        let starts = starts(world, program).path;
        std::fs::create_dir(&starts)?;
        let model = Model::start(program, runs, starts.clone(), starts.with_extension("requests"))?;
        let mut vars = program.configure(&world.root.at("home"), &model.url());
        // Claude Code would put its socket beside those of the user's real sessions.
        vars.push(("XDG_RUNTIME_DIR", world.root.path.join("tmp").to_string_lossy().into()));
        let paths = [("PROGRAM", &self.paths[&program]), ("STARTS", &starts)];
        // Whatever it asks of another host goes to the stand-in too, and is refused there.
        // Under `strict` it gets there through px's proxy.
        let mut script = format!(
            "[ \"$PX_SANDBOX\" = strict ] || export HTTPS_PROXY={0} HTTP_PROXY={0} NO_PROXY={LOOPBACK}\n",
            model.url()
        );
        for (name, value) in vars {
            script += &format!("export {name}={}\n", try_quote(&value)?);
        }
        for (name, path) in paths {
            script += &format!("{name}={}\n", try_quote(&path.to_string_lossy())?);
        }
        let recorder = starts.with_extension("sh");
        std::fs::write(&recorder, script + RECORDER)?;
        world.program(
            program.name(),
            &format!("exec bash {} \"$@\"", try_quote(&recorder.to_string_lossy())?),
        );
        Ok(model)
    }

    pub(super) fn version(&self) -> Result<String> {
        let stage = self.stage(vec![], vec![])?;
        let said = stage
            .world
            .command(self.program.name())
            .arg("--version")
            .stderr(Stdio::null())
            .output()?
            .stdout;
        stage.remove()?;
        match String::from_utf8_lossy(&said)
            .split_whitespace()
            .find(|word| word.starts_with(char::is_numeric))
        {
            Some(version) => Ok(version.to_owned()),
            None => bail!("{} does not say its version", self.program.name()),
        }
    }
}

/// The folder with a record of each start of `program`.
pub(super) fn starts(world: &World, program: Program) -> Dir {
    world.root.at("records").at(program.name())
}

impl Stage {
    /// Runs a shell command in the repository, with none of this machine's environment.
    pub(super) fn attempt(&self, command: &str) -> Result<Finished> {
        let url = self.model.url();
        let world = self.world.with("HTTPS_PROXY", &url).with("HTTP_PROXY", &url);
        let env = world.with("NO_PROXY", LOOPBACK).env.into_iter().collect();
        let mut process = Process::new("/bin/sh", &self.world.path, &env).args(["-ec", command]);
        process.time_limit = Some(TIME_LIMIT);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let finished = runtime.block_on(process.run(&CancellationToken::new(), |_| {}))?;
        let log = format!("$ {command}\n{}{}\n", finished.stderr, finished.stdout);
        px_core::agents::store::append(&self.world.root.path.join("records/log"), log.as_bytes())?;
        Ok(finished)
    }

    /// Like [`Self::attempt`], for a command that must succeed.
    pub(super) fn run(&self, command: &str) -> Result<Finished> {
        match self.attempt(command)? {
            finished if finished.ending.is_success() => Ok(finished),
            Finished { ending, stderr, .. } => {
                bail!("`{command}`: {ending}\n{}", text::ending(&stderr, 1200))
            }
        }
    }

    pub(super) fn remove(&self) -> Result<()> {
        Ok(std::fs::remove_dir_all(&self.world.root.path)?)
    }
}
