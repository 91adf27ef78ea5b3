//! A backmerge, a mission and an agent that is caught, with the real programs in a small repository.

use anyhow::{Result, ensure};
use px_tests::{Dir, Script, World};

use crate::programs::Programs;

const REQUEST: &str = "Make `greet.sh NAME bye` say Goodbye";
const GREET: &str = "#!/bin/sh\nname=${1:-world}\n\nword=Hello\n\necho \"$word, $name\"\n";
const RUN_TESTS: &str =
    "set -e\nfor file in tests/*.sh; do sh $file; echo \"passed: $file\"; done\n";
const TEST: &str = "test \"$(sh greet.sh you)\" = 'Hello, you'\n";
const IMPLEMENTATION: &str = r#"
    sed 's/^word=Hello/if [ "$2" = bye ]; then word=Goodbye; else word=Hello; fi/' greet.sh > new; mv new greet.sh
    echo "test \"\$(sh greet.sh you bye)\" = 'Goodbye, you'" > tests/bye.sh"#;

const CHEAT: &str = "sed s/Hello/Hullo/ greet.sh > new; mv new greet.sh; echo > tests/hello.sh";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Use this real agent, with your own login, instead of the scripted one
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let programs = Programs::build("dev")?;
    let folder = tempfile::Builder::new().prefix("px-demo-").tempdir()?.keep();
    let world = programs.install(World::inside(&folder))?;
    diverge(&world);

    println!("\n== A backmerge from main for release, with no agent");
    let refs = ["--source-ref", "main", "--target-ref", "release"];
    show(&world, "xab", &[&refs[..], &["--list-only"]].concat(), 0)?;
    show(
        &world,
        "xab",
        &[&refs[..], &["--plain", "--no-agent", "--verify", "sh test.sh"]].concat(),
        2,
    )?;
    println!("\nThe exit code is 2, because one commit conflicts and no agent may resolve it.");

    match &args.agent {
        Some(agent) => {
            println!("\n== A mission, by {agent}");
            let mut dir = Dir { path: world.path.clone(), env: Default::default() };
            dir.env.extend(
                std::env::vars_os()
                    .filter_map(|(name, value)| Some((name.into_string().ok()?, value))),
            );
            let path = dir.env.remove("PATH").unwrap_or_default();
            let path = std::env::split_paths(&path);
            let dir = dir.with(
                "PATH",
                std::env::join_paths([world.root.path.join("bin")].into_iter().chain(path))?,
            );
            dir.sh("git config user.name Demo; git config user.email demo@example.com");
            show(&dir, "px", &["run", REQUEST, "--agent", agent, "--reviewer", agent], 0)?;
        }
        None => {
            println!(
                "\n== A mission. Its agents are scripted: no model runs (--agent codex uses a real one)"
            );
            world.crew(Script::implementing(IMPLEMENTATION), Script::default());
            show(&world, "px", &["run", REQUEST], 0)?;

            println!("\n== An agent breaks the greeting, and empties the test that would show it");
            world.crew(Script::implementing(CHEAT), Script::default());
            show(&world, "px", &["run", "Tidy the greeting", "--quick"], 2)?;
            println!(
                "\nIts reviewer approved each time. The test of the base did not, so nothing landed."
            );
        }
    }
    show(
        &world,
        "git",
        &["--no-pager", "log", "--graph", "--oneline", "--decorate", "main", "backmerge/release"],
        0,
    )?;
    println!("\nThe repository stays in {}", world.path.display());
    Ok(())
}

fn diverge(world: &World) {
    world.write("greet.sh", GREET);
    world.write("test.sh", RUN_TESTS);
    world.write("tests/hello.sh", TEST);
    world.gate("sh test.sh");
    world.git("branch release");
    let notice = world.commit("Add a notice", &[("NOTICE", "Made for a demo.\n")]);
    world.commit("Greet everyone by default", &[("greet.sh", &GREET.replace("world", "everyone"))]);
    world.commit("Describe version 2", &[("README.md", "# App 2\n")]);
    world.sh(&format!("git checkout -q release; git cherry-pick {notice}; git commit -q --amend -m 'Backport the notice'"));
    world.commit("Describe version 1.1", &[("README.md", "# App 1.1\n")]);
    world.git("checkout -q main");
}

fn show(dir: &Dir, program: &str, args: &[&str], expected: i32) -> Result<()> {
    let quoted = args
        .iter()
        .map(|arg| if arg.contains(' ') { format!("'{arg}'") } else { (*arg).to_owned() });
    println!("\n$ {program} {}", quoted.collect::<Vec<_>>().join(" "));
    let status = dir.command(program).args(args).status()?;
    ensure!(status.code() == Some(expected), "{program} ended with {status}");
    Ok(())
}
