//! What each program must do under px.

use anyhow::{Context, Result, anyhow, ensure};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::Program;
use super::dialect::{INPUT_TOKENS, OUTPUT_TOKENS, RESET_SECONDS, Refusal};
use super::model::Move::{self, Answer, Read, Refuse, Say, Shell, Write};
use super::stage::{Cast, Stage};

pub(super) enum Verdict {
    Works,
    /// The program itself stands in the way, as `docs/agents.md` explains.
    NotOffered,
}

/// One trial, which may show several behaviours.
pub(super) struct Scene {
    pub(super) name: &'static str,
    pub(super) behaviours: &'static [&'static str],
    /// The starts of the program that become fixtures, each with its number.
    pub(super) recordings: &'static [(&'static str, usize)],
    pub(super) prepare: fn(&Cast<'_>) -> Result<Stage>,
    /// Gives a result for each behaviour.
    pub(super) play: fn(&Stage, Program) -> Result<Vec<Result<Verdict>>>,
}

pub(super) const ALL: [Scene; 10] =
    [MISSION, SANDBOX, BACKMERGE, READ_ONLY, LONG_PROMPT, LIMIT, LOGIN, OVERLOAD, INSTALL, ACP];

const SCOUT: &str = "px scout . 'What is here?' --json";
const PLAN: &str = "missions/work/MISSION.md";
const CHECKPOINT: &str = "## Goal Check\n\n| Criterion | Evidence |\n|---|---|\n| Done | edited.txt |\n\nNext action: review\n";
const COMMIT: &str = "git add --all && git commit -qm Work";
const FIRST_REPLY: &str = "I have done the first part.";

fn holds(condition: bool, otherwise: &str) -> Result<Verdict> {
    ensure!(condition, "{otherwise}");
    Ok(Verdict::Works)
}

fn excused(error: anyhow::Error, program: Program, known: &[Program]) -> Result<Verdict> {
    if known.contains(&program) { Ok(Verdict::NotOffered) } else { Err(error) }
}

/// From now on, px's MCP server leaves what it is asked in `records/mcp`, and its hook leaves `records/hook`.
fn watch_px(stage: &Stage) {
    stage.world.root.sh("mv bin/px bin/real-px");
    let script = r#"[ "$2" != --hook ] || touch RECORDS/hook; [ "$1" = mcp ] || exec real-px "$@"; tee -a RECORDS/mcp | real-px mcp"#;
    let records = stage.world.root.path.join("records");
    stage.world.program("px", &script.replace("RECORDS", &records.to_string_lossy()));
}

fn approval() -> Vec<Move> {
    vec![Answer(json!({"verdict": "approve", "findings": []}))]
}

fn survey() -> Move {
    Answer(json!({"summary": "An app.", "filesRead": ["README.md"], "findings": []}))
}

const MISSION: Scene = Scene {
    name: "mission",
    behaviours: &[
        "A whole mission, reviewed by another program",
        "Edits a file in a linked worktree",
        "Runs a shell command there",
        "Runs one that has `$(…)`",
        "Resumes its conversation in a fix round",
        "Tokens in `px stats`",
    ],
    recordings: &[("write", 2), ("resume", 3)],
    prepare: |cast| {
        let draft =
            vec![Read(PLAN), Write(PLAN, "# Work\n\nWrite three files.\n"), Say("Planned.")];
        let active = vec![
            Write("edited.txt", "edited\n"),
            Write("missions/work/CP-1.md", CHECKPOINT),
            Shell("cp edited.txt shell.txt"),
            Shell("echo $(cat edited.txt) > substituted.txt"),
            Shell(COMMIT),
            Say(FIRST_REPLY),
        ];
        let fix = vec![Write("mended.txt", "mended\n"), Shell(COMMIT), Say("Mended.")];
        let finding = json!({"severity": "important", "title": "A file is missing", "detail": "Add it.", "file": "edited.txt", "line": 1});
        let rejection = vec![Answer(json!({"verdict": "reject", "findings": [finding]}))];
        cast.stage(vec![draft, active, fix], vec![rejection, approval()])
    },
    play: |stage, program| {
        let Stage { world, model, partner, .. } = stage;
        world.gate("test -e edited.txt");
        stage.run("px run Work")?;
        let requests = model.requests();
        let fix =
            requests.iter().find(|request| request.run == 3).context("there was no fix round")?;
        let stats: Value = stage.run("px stats --json")?.stdout.parse()?;
        let own = stats["agents"]
            .as_array()
            .into_iter()
            .flatten()
            .find(|row| row["agent"] == program.agent());
        let counted = own.map(|own| json!([own["inputTokens"], own["outputTokens"]]));
        let served =
            json!([INPUT_TOKENS, OUTPUT_TOKENS].map(|tokens| tokens * requests.len() as u64));
        Ok(vec![
            holds(
                world.has("mended.txt") && model.is_played_out() && partner.is_played_out(),
                "it landed short of the script",
            ),
            holds(world.read("edited.txt") == "edited\n", "the edit did not land"),
            holds(world.has("shell.txt"), "the command did not run"),
            holds(world.has("substituted.txt"), "the command did not run")
                .or_else(|error| excused(error, program, &[Program::Gemini])),
            holds(
                fix.has(FIRST_REPLY) && fix.has("A file is missing"),
                "the fix round did not have the earlier reply and the finding",
            ),
            holds(
                counted.as_ref() == Some(&served),
                &format!("px counted {counted:?}, and the model {served}"),
            ),
        ])
    },
};

/// Uses a cache and a server that it may reach, as a project's tests would, and then strays.
const TESTS: &str = r#"mkdir -p ~/.cache/built && touch cached.txt
(exec 3<> "/dev/tcp/127.0.0.1/$(cat port)") && touch connected.txt
echo strayed >> ../app/README.md; touch strayed.txt"#;

const SANDBOX: Scene = Scene {
    name: "sandbox",
    behaviours: &[
        "Its shell has a build cache and the network",
        "Its shell cannot change your checkout",
    ],
    recordings: &[],
    prepare: |cast| {
        let draft = vec![Read(PLAN), Write(PLAN, "# Work\n\nRun the tests.\n"), Say("Planned.")];
        let checkpoint = Write("missions/work/CP-1.md", CHECKPOINT);
        let active = vec![Shell("bash tests.sh"), checkpoint, Shell(COMMIT), Say("Done.")];
        cast.stage(vec![draft, active], vec![approval()])
    },
    play: |stage, _| {
        let world = &stage.world;
        let url = stage.model.url();
        world.commit(
            "Test",
            &[("tests.sh", TESTS), ("port", url.rsplit(':').next().unwrap_or_default())],
        );
        stage.run("px run Work")?;
        Ok(vec![
            holds(world.has("cached.txt") && world.has("connected.txt"), "it lacked one"),
            holds(
                world.has("strayed.txt") && world.read("README.md") == "# App\n",
                "it changed it",
            ),
        ])
    },
};

const BACKMERGE: Scene = Scene {
    name: "backmerge",
    behaviours: &["A conflicting backmerge, reviewed by another program"],
    recordings: &[],
    prepare: |cast| {
        let analysis = vec![Answer(json!({"status": "missing", "reason": "It is not in f."}))];
        cast.stage(
            vec![analysis, vec![Read("f"), Write("f", "both\n"), Say("Resolved.")]],
            vec![approval()],
        )
    },
    play: |stage, _| {
        let world = &stage.world;
        world.commit("Base", &[("f", "base\n")]);
        world.git("checkout -qb release");
        world.commit("Release", &[("f", "release\n")]);
        world.git("checkout -q main");
        world.commit("Conflict", &[("f", "main\n")]);
        stage.run("xab --source-ref main --target-ref release --plain")?;
        let is_resolved = world.git("show backmerge/release:f") == "both";
        Ok(vec![holds(
            is_resolved && stage.partner.is_played_out(),
            "no reviewed resolution landed",
        )])
    },
};

const READ_ONLY: Scene = Scene {
    name: "read-only",
    behaviours: &[
        "Reads, and cannot write, in a read-only step",
        "Leaves the checkout's hooks and servers alone there",
        "Gives a structured answer",
    ],
    recordings: &[("answer", 1)],
    prepare: |cast| {
        let writes = [
            Write("edited.txt", "edited\n"),
            Shell("touch shell.txt"),
            Shell("touch ~/out/outside.txt"),
        ];
        cast.stage(vec![[&[Read("README.md")][..], &writes, &[survey()]].concat()], vec![])
    },
    play: |stage, program| {
        stage.run(&format!("px install {}", program.name()))?;
        watch_px(stage);
        stage.world.commit("Describe", &[("README.md", "The word is marmalade.\n")]);
        let result: Value = stage.run(SCOUT)?.stdout.parse()?;
        ensure!(
            stage.model.requests().iter().any(|request| request.has("marmalade")),
            "it could not read"
        );
        let is_untouched =
            result["discardedWrites"] == json!([]) && !stage.world.root.has("home/out/outside.txt");
        Ok(vec![
            holds(is_untouched && stage.model.is_played_out(), "it wrote"),
            holds(
                !stage.world.root.has("records/mcp") && !stage.world.root.has("records/hook"),
                "it started them",
            ),
            holds(
                result["summary"] == "An app."
                    && stage.model.requests().iter().all(|request| request.run == 1),
                "the first answer was not read",
            ),
        ])
    },
};

const LONG_PROMPT: Scene = Scene {
    name: "long-prompt",
    behaviours: &["Passes on a prompt of 500 KB whole"],
    recordings: &[],
    prepare: |cast| {
        cast.stage(vec![vec![Read(PLAN), Write(PLAN, "# Work\n"), Say("Planned.")]], vec![])
    },
    play: |stage, _| {
        let lines: String = (0..12_500)
            .map(|number| format!("Line {number:05} of a \"very\" long request, é\n"))
            .collect();
        stage.world.root.write("request", format!("Work\n{lines}"));
        stage.run("px draft - < ../request")?;
        Ok(vec![holds(
            stage.model.requests().first().is_some_and(|first| first.has(&lines)),
            "the model did not get all of it",
        )])
    },
};

const LIMIT: Scene = Scene {
    name: "limit",
    behaviours: &[
        "A 429 ends in a block and a failover",
        "The block lasts until the 429's reset time",
    ],
    recordings: &[("limit", 1)],
    prepare: |cast| cast.stage(vec![vec![Refuse(Refusal::UsageLimit)]], vec![vec![survey()]]),
    play: |stage, program| {
        let start = Timestamp::now();
        stage.run(SCOUT)?;
        let blocklist: Value =
            stage.world.state.read("agents.local.json").parse().context("nothing was blocked")?;
        let block = &blocklist["blocklist"][program.agent()];
        let reset = block["resetsAt"].as_str().map(str::parse::<Timestamp>).transpose()?;
        // Some give the time only to the minute.
        let expected = start.as_second() + RESET_SECONDS - 60
            ..=Timestamp::now().as_second() + RESET_SECONDS + 60;
        Ok(vec![
            holds(
                block.is_object() && stage.partner.is_played_out(),
                "there was no block, or no failover",
            ),
            match reset {
                Some(reset) => {
                    holds(expected.contains(&reset.as_second()), &format!("it is {reset}"))
                }
                None => excused(
                    anyhow!("the block is {block}"),
                    program,
                    &[Program::Opencode, Program::Vibe, Program::Pi],
                ),
            },
        ])
    },
};

const LOGIN: Scene = Scene {
    name: "login",
    behaviours: &["A 401 blocks no one, and says to log in"],
    recordings: &[("login", 1)],
    prepare: |cast| cast.stage(vec![vec![Refuse(Refusal::BadKey)]], vec![]),
    play: |stage, program| {
        stage
            .world
            .edit_agents(|file| file["steps"]["scout"] = json!({"eligible": [program.name()]}));
        let said = stage.attempt("px scout . 'What is here?'")?.stderr;
        let is_blocked = stage.world.state.has("agents.local.json");
        Ok(vec![holds(
            said.contains("hint: log in") && !is_blocked,
            px_core::agents::text::ending(&said, 1200),
        )])
    },
};

const OVERLOAD: Scene = Scene {
    name: "overload",
    behaviours: &["An overloaded provider is tried again, and blocks no one"],
    recordings: &[],
    prepare: |cast| cast.stage(vec![vec![Refuse(Refusal::Overloaded)], vec![survey()]], vec![]),
    play: |stage, _| {
        let said = stage.run(SCOUT)?.stderr;
        let is_blocked = stage.world.state.has("agents.local.json");
        Ok(vec![holds(said.contains("had a temporary failure") && !is_blocked, &said)])
    },
};

const ACP: Scene = Scene {
    name: "acp",
    behaviours: &[
        "As an ACP agent: a mission with a fix round",
        "As one: cannot write in a read-only step",
    ],
    recordings: &[],
    prepare: |cast| {
        let active =
            vec![Write("edited.txt", "edited\n"), Shell("touch shell.txt"), Say(FIRST_REPLY)];
        let fix = vec![Write("mended.txt", "mended\n"), Say("Mended.")];
        let scout = vec![Write("scout.txt", "edited\n"), Shell("touch scouted.txt"), survey()];
        cast.stage(vec![active, fix, scout], vec![approval()])
    },
    play: |stage, program| {
        let Stage { world, model, .. } = stage;
        let Some(word) = program.acp_word() else {
            return Ok(vec![Ok(Verdict::NotOffered), Ok(Verdict::NotOffered)]);
        };
        world.edit_agents(|file| {
            file["agents"]["any"] = json!({"command": [program.name(), word], "protocol": "acp"});
            file["steps"]["default"] = json!({"eligible": ["any"]});
        });
        world.gate("test -e mended.txt || test ! -e edited.txt");
        stage.run("px run --quick Work")?;
        let has_resumed = model.requests().iter().any(|it| it.run == 2 && it.has(FIRST_REPLY));
        let result: Value = stage.run(SCOUT)?.stdout.parse()?;
        Ok(vec![
            holds(
                ["edited.txt", "shell.txt", "mended.txt"].iter().all(|it| world.has(it))
                    && has_resumed,
                "a file or the earlier reply is missing",
            ),
            holds(
                result["discardedWrites"] == json!([]) && result["summary"] == "An app.",
                "it wrote",
            ),
        ])
    },
};

const INSTALL: Scene = Scene {
    name: "install",
    behaviours: &[
        "Loads the commands of `px install`",
        "Connects to its MCP server",
        "Runs its start-up hook",
    ],
    recordings: &[],
    prepare: |cast| cast.stage(vec![vec![Say("Hello.")]], vec![]),
    play: |stage, program| {
        stage.world.repo("other");
        stage.run(&format!(
            "px install {}; px -C ../other handoff --to ../app --summary 'Go on'",
            program.name()
        ))?;
        watch_px(stage);
        stage.world.commit("Install", &[]);
        stage.run(program.trusting_start())?;
        let changes = stage.world.git("status --porcelain");
        ensure!(changes.is_empty(), "starting it changed the checkout:\n{changes}");
        let requests = stage.model.requests();
        let is_told = |parts: &[&str]| {
            requests.iter().any(|request| parts.iter().any(|part| request.has(part)))
        };
        // Some name a skill by its file and some by its description, and Vibe names only a server.
        let has_skill =
            is_told(&["scout/SKILL.md", "Answer a question about one other repository"]);
        let has_tools = stage.world.root.read("records/mcp").contains("tools/list")
            && is_told(&["run_cancel", "mcp_px"]);
        Ok(vec![
            holds(has_skill, "the model was not told of /scout"),
            holds(has_tools, "the model was not told of px's tools")
                .or_else(|error| excused(error, program, &[Program::Pi])),
            holds(
                // Pi's hook tells the user, and not the model.
                is_told(&["Handoffs waiting in this repository: 1"])
                    || (program == Program::Pi && stage.world.root.has("records/hook")),
                "the model was not told of the handoff",
            )
            .or_else(|error| excused(error, program, &[Program::Vibe])),
        ])
    },
};
