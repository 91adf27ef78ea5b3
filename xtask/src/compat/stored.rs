//! What a release's programs leave on disk must open, whole, and finish under this commit's.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use px_tests::{Workflow, World};

use crate::programs::Programs;
use crate::workspace::output;

/// Shell functions for the scenes. `interrupt <step> <n>` has the n-th start of that step kill px.
const HELPERS: &str = r#"
fails() { if "$@"; then echo "this should have failed: $*" >&2; exit 1; fi; }
state() { px status "$1" | grep -q "^state  *$2$"; }
starts() { test "$(grep -c " $1$" ~/../records/calls)" = "$2"; }
interrupt() {
    for agent in "$PARALLIX_HOME"/*.sh; do
        line="[ \$PX_STEP != $1 ] || [ \$(grep -c ' $1\$' \$RECORDS/calls) != $2 ] || { kill -9 \$PPID; exit; }"
        sed "s#^case .*#$line; &#" "$agent" > ~/out/edited; mv ~/out/edited "$agent"
    done
}
"#;

pub(super) struct Scene {
    pub(super) name: &'static str,
    workflow: Workflow,
    /// Run with the release's programs.
    write: &'static str,
    /// Run with this commit's, in the same folders.
    finish: &'static str,
}

pub(super) const SCENES: &[Scene] = &[
    Scene {
        name: "missions-in-each-state",
        workflow: Workflow::Parallel,
        write: "
            px draft drafted --no-agent
            px draft refined
            px run reviewed --no-integrate; px handoff reviewed
            px run approved --no-integrate
            px run returned --no-integrate; px review returned --request-changes 'Rename it'
            px run task-1
            px draft cut; interrupt active 5; fails px active cut
            px status --json > ~/out/before",
        finish: "
            px status --json > ~/out/after; test \"$(cat ~/out/before)\" = \"$(cat ~/out/after)\"
            state task-2 backlog; state drafted draft; state refined refined; state returned active
            state reviewed review; state approved approved; state task-1 done
            px integrate approved; starts review 4
            px active returned || true; grep -q 'Rename it' ~/../records/prompt-author-active-returned
            px review returned --approve; px integrate returned
            px run drafted refined reviewed cut task-1 task-2 task-3 --jobs 1
            for slug in drafted refined reviewed approved returned cut task-1 task-2 task-3; do
                state $slug done; test -e $slug.txt
            done
            test $(git rev-list --count main) = 11; test \"$(git branch)\" = '* main'
            px log task-1 | grep -q 'critic approved'",
    },
    Scene {
        name: "failed-landing",
        workflow: Workflow::Mission,
        write: "
            px run Work --no-integrate
            mkdir config; echo '{\"gates\": {\"all\": {\"command\": \"test -e ~/out/up\"}}}' \
                > config/integration-pipelines.json
            fails px integrate work",
        finish: "touch ~/out/up; px integrate work; test -e mended; starts review 2
            px stats --json | grep -q '\"fixRounds\":1'",
    },
    Scene {
        name: "interrupted-backmerge",
        workflow: Workflow::Backmerge,
        write: "
            interrupt apply 1
            fails xab --source-ref main --target-ref release --verify true --skip main",
        finish: "
            xab --source-ref main --target-ref release --verify true --skip main --batch > ~/out/events
            grep -q '\"resumed\":true' ~/out/events; test $(ls .backmerge/runs | wc -l) = 1
            test $(git rev-list --count release..backmerge/release) = 3; starts review 3
            xab --source-ref main --target-ref release --list-only --batch | grep -q '\"skip\":\"user\"'",
    },
    Scene {
        name: "interrupted-tdd",
        workflow: Workflow::Tdd,
        write: "interrupt green 1; fails px tdd --text Work",
        finish: "
            px tdd --text Work; starts intake 1; starts decompose 1
            test $(git rev-list --count main..tdd/work) = 1; git show tdd/work:src/one",
    },
    Scene {
        name: "interrupted-dispatch",
        workflow: Workflow::Dispatch,
        write: "interrupt dispatch 2; fails px dispatch ../api ../web --prompt 'Fix it' --jobs 1",
        finish: "
            px dispatch ../api ../web --prompt 'Fix it' --jobs 1; starts dispatch 3
            for repo in api web; do
                git -C ../$repo show dispatch/fix-it:fix; test $(git -C ../$repo branch | wc -l) = 2
            done",
    },
    Scene {
        name: "home-handoff-and-installation",
        workflow: Workflow::Parallel,
        write: "
            px run task-1; px trust; px agents block critic --until '2099-01-01 00'
            mkdir .pi; echo '{\"forge\": {\"testCommands\": [\"touch ~/out/trusted; false\"]}}' > .pi/settings.json
            git clone -q . ../api; px handoff --to ../api --summary 'Send the header'
            git status --porcelain > ~/out/uninstalled; px install claude
            { px agents --json; px stats --json; } > ~/out/before",
        finish: "
            # A step, an agent and figures that the releases lack are listed too.
            new='s/,\"triage\"//g; s/,[{]\"name\":\"pi\"[^}]*[}]//; s/,\"(calls|callsWithCost|tokens|agentSeconds)\":[0-9.]*//g'
            old_part() { sed -E \"$new\" ~/out/$1; }
            { px agents --json; px stats --json; } > ~/out/after; test \"$(old_part before)\" = \"$(old_part after)\"
            px uninstall claude; test \"$(git status --porcelain)\" = \"$(cat ~/out/uninstalled)\"
            fails px tdd --text Work; test -e ~/out/trusted
            px continue --json -C ../api | grep -q 'Send the header'
            px agents unblock critic; px run task-2; px stats --json | grep -q '\"missions\":2'",
    },
];

impl Scene {
    /// Has `released` do its part, and packs what that leaves into `archives`.
    pub(super) fn store(&self, archives: &Path, released: &Programs) -> Result<()> {
        let (world, _turn) = self.world()?;
        self.workflow.prepare(&world);
        let world = self.play(released.install(world)?, self.write)?;
        std::fs::create_dir_all(archives)?;
        let leave_out = ["--exclude=./bin", "--exclude=*.sample", "--owner=0", "--group=0"];
        let mut tar = Command::new("tar");
        tar.current_dir(&world.root.path).args(leave_out).args(["--numeric-owner", "-czf"]);
        output(tar.arg(self.archive(archives)).arg("."))?;
        Ok(px_os::remove_all(&world.root.path)?)
    }

    /// Has `current` go on from what is in `archives`.
    pub(super) fn finish(&self, archives: &Path, current: &Programs) -> Result<()> {
        let (world, _turn) = self.world()?;
        world.root.sh("rm -rf app home state");
        let mut tar = Command::new("tar");
        output(tar.current_dir(&world.root.path).arg("-xzf").arg(self.archive(archives)))?;
        let world = self.play(current.install(world)?, self.finish)?;
        Ok(px_os::remove_all(&world.root.path)?)
    }

    fn archive(&self, archives: &Path) -> PathBuf {
        archives.join(self.name).with_extension("tar.gz")
    }

    /// It is always in one place, because stored files hold paths, and digests of paths. So
    /// those who play it take turns, each for as long as it holds the file.
    fn world(&self) -> Result<(World, File)> {
        let folder = PathBuf::from(format!("/tmp/px-stored-{}", self.name));
        let turn = File::create(folder.with_extension("lock"))?;
        turn.lock()?;
        px_os::remove_all(&folder)?;
        std::fs::create_dir(&folder)?;
        Ok((World::inside(&folder).with_an_empty_gate(), turn))
    }

    fn play(&self, world: World, script: &str) -> Result<World> {
        let script = format!("{HELPERS}set -x\n{script}");
        let output = world.command("sh").args(["-ec", &script]).output()?;
        let said = String::from_utf8_lossy(&output.stderr);
        let said = px_core::agents::text::ending(&said, 3000);
        ensure!(output.status.success(), "{} does not finish:\n{said}", self.name);
        Ok(world)
    }
}
