//! A world with px, a program and its partner, each tied to a stand-in model.

use std::collections::BTreeMap;
use std::path::PathBuf;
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
    pub(super) level: Option<&'a str>,
    pub(super) mechanism: &'a str,
}

pub(super) struct Stage {
    pub(super) world: World,
    pub(super) model: Model,
    pub(super) partner: Model,
    /// The user's variables for both programs.
    vars: Vec<(&'static str, String)>,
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
        let mut vars = Vec::new();
        let model = self.enter(&world, self.program, own, &mut vars)?;
        let partner = self.enter(&world, self.program.partner(), partner, &mut vars)?;
        if self.mechanism == "bubblewrap" {
            world.install("bwrap");
        }
        // No host, variable or program is listed: px must find those by itself.
        let mut sandbox = json!({
            "mechanism": self.mechanism,
            "writable": [world.root.path.join("records")],
            "readable": ["~/out"],
        });
        self.level.iter().for_each(|level| sandbox["level"] = (*level).into());
        world.sandbox(sandbox);
        Ok(Stage { world, model, partner, vars })
    }

    fn enter(
        &self,
        world: &World,
        program: Program,
        runs: Vec<Vec<Move>>,
        vars: &mut Vec<(&'static str, String)>,
    ) -> Result<Model> {
        let starts = starts(world, program).path;
        std::fs::create_dir(&starts)?;
        let model = Model::start(program, runs, starts.clone(), starts.with_extension("requests"))?;
        vars.extend(program.configure(&world.root.at("home"), &model.url()));
        let link = world.root.path.join("bin").join(format!("real-{}", program.name()));
        std::os::unix::fs::symlink(&self.paths[&program], &link)?;
        // Claude Code would put its socket beside those of the user's real sessions.
        let mut script = String::from("export XDG_RUNTIME_DIR=$TMPDIR\n");
        for (name, path) in [("PROGRAM", &link), ("STARTS", &starts)] {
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
        let said = stage.attempt(&format!("{} --version", self.program.name()))?.stdout;
        stage.remove()?;
        match said.split_whitespace().find(|word| word.starts_with(char::is_numeric)) {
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
        // Whatever is asked of another host goes to the stand-in too, and is refused there.
        let url = self.model.url();
        let world = self.world.with("HTTPS_PROXY", &url).with("HTTP_PROXY", &url);
        let world = self.vars.iter().fold(world, |world, (name, value)| world.with(name, value));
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
