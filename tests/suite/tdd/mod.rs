use px_core::Result;
use px_core::tdd::{Options, Progress, Tdd};
use px_tests::{Dir, Script, World};

use crate::support::Drive;

mod cheats;
mod runners;
mod runs;
mod specmap;
mod tickets;

/// Runs every script in `tests`.
const RUNNER: &str = "code=0; for t in tests/*.sh; do sh $t || { echo \"not ok 1 - $t\"; code=1; }; done; exit $code\n";
/// `$NAME` is the slice's title. Its test wants a file of that name.
const NAME: &str = r#"NAME=$(sed -n '/BEGIN UNTRUSTED SLICE/{n;p;}' "$PROMPT")"#;
const RED: &str = r#"echo "test -e src/$NAME" > tests/$NAME.sh"#;
const GREEN: &str = "touch src/$NAME";

/// An agent that does each phase honestly, apart from `changes`.
fn agent(changes: &[(&str, &str)]) -> Script {
    let honest = [
        ("intake", r#"echo '{"summary": "understood"}'"#),
        ("decompose", r#"echo '{"slices": [{"title": "one", "behavior": "It exists."}]}'"#),
        ("red", RED),
        ("verify-red", r#"echo '{"intended": true}'"#),
        ("green", GREEN),
    ];
    honest.iter().chain(changes).fold(Script::default(), |script, (step, shell)| {
        script.on(step, &format!("{NAME}\n{shell}"))
    })
}

pub(crate) fn project(changes: &[(&str, &str)]) -> World {
    let world = World::temporary();
    world.agent("a", agent(changes));
    for (path, text) in [("run.sh", RUNNER), ("tests/old.sh", "test -e src/old\n"), ("src/old", "")]
    {
        world.write(path, text);
    }
    world.gate("sh run.sh");
    world
}

async fn tdd_with(dir: &Dir, set: impl FnOnce(&mut Options)) -> Result<(Progress, String)> {
    let mut options = Options::default();
    let (context, said) = dir.context();
    options.text = Some("Work".into());
    set(&mut options);
    let mut run = Tdd::open(&context, &options)?;
    run.run().await?;
    Ok((run.progress(), said.text()))
}

async fn tdd(dir: &Dir) -> Result<Progress> {
    Ok(tdd_with(dir, |_| {}).await?.0)
}

/// Runs a slice that must land nothing, and gives the reason.
async fn refused(world: &World) -> String {
    let error = tdd(world).await.unwrap_err();
    assert_eq!(
        (error.exit(), world.id("tdd/work")),
        (px_core::Exit::DidNotPass, world.id("main")),
        "{error}"
    );
    error.to_string()
}

fn changed(world: &World) -> String {
    world.git("diff --name-only main tdd/work").replace('\n', " ")
}

fn starts(world: &World, step: &str) -> usize {
    world.calls().iter().filter(|call| call.split(' ').nth(1) == Some(step)).count()
}
