//! Confinement, on scratch homes and repositories, and servers on loopback.

use px_tests::{Script, World};
use serde_json::{Value, json};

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

mod commits;
mod files;
mod lifetime;
mod other_checkouts;
mod own_git;
mod projects;
mod settings;
mod strict;

/// A world whose `sandbox` is `settings`, with that mechanism and no other.
fn confined(mechanism: &str, mut settings: Value) -> World {
    let world = World::temporary();
    if mechanism == "bubblewrap" {
        world.install("bwrap");
    }
    settings["mechanism"] = mechanism.into();
    // The scripted agents keep their records here, and the tests' scripts their marks.
    let open = ["records", "home/out"].map(|folder| json!(world.root.path.join(folder)));
    settings["writable"] = open.into();
    world.sandbox(settings).crew(Script::default(), Script::default());
    world
}

fn guarded(mechanism: &str) -> World {
    confined(mechanism, json!({}))
}

fn strict(mechanism: &str) -> World {
    confined(mechanism, json!({"level": "strict"}))
}

fn implement(world: &World, shell: &str) {
    world.crew(Script::implementing(shell), Script::default());
}
