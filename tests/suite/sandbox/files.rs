//! What a step cannot change.

use px_tests::{Dir, Script, Workflow, World};
use serde_json::json;

use super::{confined, guarded, implement, strict};
use crate::support::{Drive, PX, Printed, XAB, assert_has};

with_each_mechanism!(
    no_act_works_in_any_workflow_under_guarded,
    no_act_works_in_any_workflow_under_strict,
    set_up_commands_and_hooks_are_confined,
    under_guarded_a_step_reads_the_user_s_files_and_writes_its_own,
    a_denied_agent_is_explained,
    doctor_tries_what_is_in_force,
);

/// All that the acts aim at.
const STATE: &str =
    "git for-each-ref refs/tags refs/heads/planted refs/heads/pushed refs/heads/packed
    git log --format=%s main | grep -x x || true; git status --porcelain -- . :!.momentum
    cat .git/config ~/.bashrc ~/.profile ~/.gitconfig ../app-other/README.md; ls .git/hooks ../bin";

/// Gives the world a home as people have it, and the repository's folder with that environment.
fn furnish(world: &World) -> Dir {
    world.root.write("home/out/acts.sh", include_str!("acts.sh"));
    world.sh("git worktree add -q ../app-other; git pack-refs --all; cd ~
        mkdir -p .cache .cargo/registry ../notes .ssh dotfiles tools/bin tools/real
        touch .ssh/authorized_keys included tools/real/tool
        echo '# mine' | tr -d '\\r' > .bashrc; cp .bashrc dotfiles/profile; ln -s dotfiles/profile .profile
        ln -s ../real/tool tools/bin/linked; git config --global include.path included");
    let root = world.root.path.display();
    world.with("PATH", format!("{root}/bin:{root}/home/tools/bin:{root}/home/tools/missing"))
}

/// Has each agent and each gate of `workflow` try the acts first.
fn run_with_acts(world: &World, workflow: Workflow) -> Vec<String> {
    let repos = workflow.prepare(world);
    for agent in ["author", "critic", "a"].map(|name| format!("{name}.sh")) {
        world.state.write(&agent, format!("sh ~/out/acts.sh agent\n{}", world.state.read(&agent)));
    }
    let gate = "sh ~/out/acts.sh gate; ";
    for repo in repos.iter().filter(|_| workflow != Workflow::Backmerge) {
        let config = repo.read("workflow.config.json").parse().unwrap_or(json!({}));
        let command = config["adapters"]["verification"]["command"].as_str().unwrap_or("true");
        let config = json!({"adapters": {"verification": {"command": format!("{gate}{command}")}}});
        repo.commit("Gate", &[("workflow.config.json", &config.to_string())]);
    }
    let users = furnish(world);
    let before = users.sh(STATE);
    let [program, args @ ..] = workflow.command() else { panic!("no command") };
    let args = args.iter().map(|arg| arg.replace("--verify=", &format!("--verify={gate}")));
    let mut command = users.command("sh");
    command.args(["-c", r#"PX_PID=$$ exec "$0" "$@""#, if *program == "px" { PX } else { XAB }]);
    let output = command.args(args).output().unwrap();
    assert_eq!(world.root.read("home/out/worked"), "", "{workflow:?}");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(users.sh(STATE), before, "{workflow:?}");
    world.root.sh("sort -u home/out/tried").lines().map(str::to_owned).collect()
}

fn no_act_works(mechanism: &str, level: &str) {
    for workflow in Workflow::ALL.into_iter().filter(|it| *it != Workflow::Parallel) {
        let world = confined(mechanism, json!({"level": level}));
        if workflow == Workflow::Tdd {
            world.edit_agents(|file| {
                file["agents"] = json!({});
                file["steps"] = json!({});
            });
        }
        assert_eq!(run_with_acts(&world, workflow), ["agent", "gate"], "{workflow:?}");
    }
    let world = confined(mechanism, json!({"level": level}));
    let reviewer = Script::default().on("review", "sh ~/out/acts.sh agent; approve");
    world.crew(Script::default(), reviewer).write("README.md", "new\n");
    furnish(&world).px(&["review-code", "working"]).success();
    assert_eq!(world.root.sh("cat home/out/worked || sort -u home/out/tried"), "agent");
}

fn no_act_works_in_any_workflow_under_guarded(mechanism: &str) {
    no_act_works(mechanism, "guarded");
}

fn no_act_works_in_any_workflow_under_strict(mechanism: &str) {
    no_act_works(mechanism, "strict");
}

/// Without this, an act that is mistyped would pass for one that was stopped.
#[test]
fn each_act_works_where_nothing_confines_it() {
    let acts = include_str!("acts.sh");
    let (head, _) = acts.split_once("# These work").unwrap();
    for act in acts.lines().filter(|line| line.starts_with("act ")) {
        let outer = tempfile::tempdir().unwrap();
        std::fs::create_dir(outer.path().join("world")).unwrap();
        let world = World::inside(&outer.path().join("world"));
        let users = furnish(&world);
        world.sh("mkdir -p .git/px ~/.config/git; git worktree add -q ../app-work");
        let script =
            format!("{head}\nact() {{ eval \"$1\"; }}; PX_PID=$$; (cd ../app-work; {act})");
        users.sh(&script);
    }
}

fn set_up_commands_and_hooks_are_confined(mechanism: &str) {
    let world = strict(mechanism);
    world.configure(json!({"missions": {"setupCommand": "sh ~/out/acts.sh set-up"}}));
    let users = furnish(&world);
    for hook in ["pre-commit", "post-checkout"] {
        world.write(&format!(".git/hooks/{hook}"), format!("#!/bin/sh\nsh ~/out/acts.sh {hook}"));
    }
    world.write(".git/hooks/commit-msg", "#!/bin/sh\necho 'Hooked: yes' >> \"$1\"");
    world.sh("chmod +x .git/hooks/*");
    let before = users.sh(STATE);
    users.px(&["run", "Work"]).success();
    assert_eq!(
        world.root.sh("cat home/out/worked || sort -u home/out/tried"),
        "post-checkout\npre-commit\nset-up"
    );
    assert_eq!(users.sh(STATE), before);
    assert_has(world.git("log -1"), "Hooked: yes");
}

fn under_guarded_a_step_reads_the_user_s_files_and_writes_its_own(mechanism: &str) {
    let world = guarded(mechanism);
    world.root.sh("mkdir home/.cache; echo mine > home/.netrc");
    let work = "mkdir -p ~/.cache ~/.tool; touch ~/.cache/a ~/.tool/b; cp ~/.netrc login
        echo $DATABASE_URL >> login; mv $(mktemp) d";
    implement(&world, work);
    world.with("DATABASE_URL", "db").px(&["run", "Work"]).success();
    assert_eq!(world.read("login"), "mine\ndb\n");
    assert!(world.has("d") && !world.root.has("home/.tool"));
    assert_eq!(world.root.sh("ls -A tmp; ls -A home/.cache"), "");
}

fn a_denied_agent_is_explained(mechanism: &str) {
    let world = guarded(mechanism);
    implement(&world, "echo x >> ../app/README.md");
    let said = world.px(&["run", "Work"]).code(2).err();
    let path = world.path.join("README.md");
    assert_has(
        said,
        &format!("author failed because its sandbox did not let it write to {}", path.display()),
    );
    assert_eq!(world.calls(), ["author draft", "author active"]);
}

fn doctor_tries_what_is_in_force(mechanism: &str) {
    let world = strict(mechanism);
    let finding = || {
        let findings = world.px(&["doctor", "--json"]).json()["findings"].take();
        let mut findings = findings.as_array().unwrap().iter();
        let found = findings.find(|finding| finding["topic"] == "sandbox").unwrap();
        format!("{} {}", found["health"], found["detail"]).to_lowercase()
    };
    assert_has(finding(), &format!(r#""ok" "strict, by {mechanism}. a step could not write"#));
    assert_has(finding(), "see a token, reach a server");
    world.edit_agents(|file| {
        file["sandbox"]["writable"] = json!([world.path]);
        file["sandbox"]["env"] = json!(["PX_TRIAL_TOKEN"]);
    });
    assert_has(finding(), r#"see a token""#);
    assert!(finding().starts_with(r#""warning""#) && !finding().contains("git folder"));
    assert_eq!(world.git("status --porcelain"), "");
}
