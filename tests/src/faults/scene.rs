//! The work that is interrupted.

use crate::{Dir, Script, World};

/// A command of px or xab, and a repository for it to work on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Workflow {
    /// One mission from a text, with a fix round.
    Mission,
    /// Three tasks at once, of which one waits for another.
    Parallel,
    /// Five approved tasks in one batch, whose gate fails with the last until its agent mends that.
    Batch,
    /// Clean picks, a commit that is present, and a conflict for an agent.
    Backmerge,
    /// One test-first slice.
    Tdd,
    /// A change in two repositories.
    Dispatch,
}

impl Workflow {
    /// Every one.
    pub const ALL: [Self; 6] =
        [Self::Mission, Self::Parallel, Self::Batch, Self::Backmerge, Self::Tdd, Self::Dispatch];

    /// The program and its arguments.
    pub fn command(self) -> &'static [&'static str] {
        match self {
            Self::Mission => &["px", "run", "Work"],
            Self::Parallel => &["px", "run", "task-1", "task-2", "task-3", "--jobs=3"],
            Self::Batch => &["px", "run", "task-1", "task-2", "task-3", "task-4", "task-5"],
            Self::Backmerge => {
                &["xab", "--source-ref=main", "--target-ref=release", "--verify=test -e f"]
            }
            Self::Tdd => &["px", "tdd", "--text=Work"],
            Self::Dispatch => &["px", "dispatch", "../api", "../web", "--prompt=Fix it"],
        }
    }

    /// Whether its missions are approved before it is disturbed.
    pub(super) fn starts_approved(self) -> bool {
        self == Self::Batch
    }

    /// Gives the repositories. Every agent can be started again on what it left half done.
    pub fn prepare(self, world: &World) -> Vec<Dir> {
        let mut repos = vec![Dir::clone(world)];
        match self {
            Self::Mission => {
                let author =
                    "touch work; if grep -q '^# Fix round' \"$PROMPT\"; then touch mended; fi";
                let critic = "if [ -e mended ]; then approve; else reject 'Mend it'; fi";
                world.crew(Script::implementing(author), Script::default().on("review", critic));
                world.gate("test -e work");
            }
            Self::Parallel => {
                world.crew(Script::default(), Script::default());
                for (number, dependencies) in [(1, &[][..]), (2, &[]), (3, &[1])] {
                    world.task(number, &format!("Task {number}"), dependencies);
                }
                world.gate("test -e README.md");
            }
            Self::Batch => {
                let author =
                    "touch $SLUG; if grep -q '^# Fix round' \"$PROMPT\"; then touch mended; fi";
                world.crew(Script::implementing(author), Script::default());
                (1..=5).for_each(|number| drop(world.task(number, &format!("Task {number}"), &[])));
                let gates =
                    r#"{"gates": {"all": {"command": "test ! -e task-5 || test -e mended"}}}"#;
                world.commit("Plan", &[("config/integration-pipelines.json", gates)]);
            }
            Self::Backmerge => {
                world.crew(Script::default(), Script::default());
                world.sh(DIVERGE);
            }
            Self::Tdd => {
                world.agent("a", Script::test_first());
                world.write("tests/old.sh", "test -e src/old\n");
                world.write("src/old", "");
                world.gate(
                    "for t in tests/*.sh; do sh $t || { echo \"not ok 1 - $t\"; exit 1; }; done",
                );
            }
            Self::Dispatch => {
                let author = r#"touch fix; echo '{"summary": "fixed"}'"#;
                world.crew(Script::default().on("dispatch", author), Script::default());
                repos.extend(["api", "web"].map(|name| world.repo(name)));
            }
        }
        repos
    }
}

/// Each step adds the same line, so that one applied twice would show.
const DIVERGE: &str = r#"
save() { git add --all; git commit -qm "$1"; }
echo base > f; save Base
git checkout -qb release; echo release > f; save Release; touch both; save Both
git checkout -q main; touch both; save Both
for n in 1 2; do echo again >> log; save "Step $n"; done
echo main > f; save Conflict
echo again >> log; save "Step 3""#;
