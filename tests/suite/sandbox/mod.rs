//! Confinement, on scratch homes and repositories, and servers on loopback.

use px_tests::{Dir, Script, World};
use serde_json::{Value, json};

use crate::support::Drive;

/// Makes a test of each function for each mechanism. The function gets the mechanism's name.
macro_rules! with_each_mechanism {
    ($($test:ident),* $(,)?) => {
        mod landlock {
            $(#[test] fn $test() { super::$test("landlock") })*
        }
        mod bubblewrap {
            $(#[test] #[ignore = "needs bwrap"] fn $test() { super::$test("bubblewrap") })*
        }
    };
}

mod allowing;
mod caches;
mod commits;
mod files;
mod lifetime;
mod logins;
mod network;
mod other_checkouts;
mod own_git;
mod projects;
mod reads;
mod settings;

/// A world whose `sandbox` is `settings`, with that mechanism and no other.
fn confined(mechanism: &str, mut settings: Value) -> World {
    let world = World::temporary();
    if mechanism == "bubblewrap" {
        world.install("bwrap");
    }
    settings["mechanism"] = mechanism.into();
    world.sandbox(settings).crew(Script::default(), Script::default());
    world
}

fn guarded(mechanism: &str) -> World {
    confined(mechanism, json!({"level": "guarded"}))
}

/// It is the default, so nothing asks for it.
fn strict(mechanism: &str) -> World {
    confined(mechanism, json!({}))
}

fn implement(world: &World, shell: &str) {
    world.crew(Script::implementing(shell), Script::default());
}

/// The user's home folder. In a step, `~` is another.
fn home(world: &World) -> String {
    world.root.path.join("home").display().to_string()
}

/// Runs `shell` as the agent and as the gate of a mission, and gives what each has printed.
fn output_of_steps(world: &World, users: &Dir, shell: &str) -> [String; 2] {
    let script = |name| format!("(set +e; {shell}\ntrue) > ~/out/{name} 2>/dev/null");
    implement(world, &format!("mktemp -p . >/dev/null; {}", script("agent")));
    world.gate(&script("gate"));
    users.px(&["run", &format!("Work {}", world.calls().len())]).success();
    ["agent", "gate"].map(|name| world.root.read(&format!("home/out/{name}")).trim_end().into())
}
