//! Real build tools under both levels. None of them needs the network.

use std::path::{Path, PathBuf};
use std::process::Command;

use px_tests::World;
use serde_json::json;

use super::confined;
use crate::support::{Drive, Printed, assert_has};

/// Lands a mission with `gate` under each level and mechanism, and expects it to print `passed`.
fn assert_passes(gate: &str, passed: &str, prepare: impl Fn(&World)) {
    for mechanism in ["landlock", "bubblewrap"] {
        for level in ["guarded", "strict"] {
            let world = confined(mechanism, json!({"level": level}));
            prepare(&world);
            world.gate(&format!("PATH=$PATH:/usr/bin:/bin; {gate}"));
            assert_has(world.px(&["run", "Work"]).success().err(), passed);
        }
    }
}

/// A launcher on the `PATH` may need the user's home. This asks it for the real program.
fn ask(program: &str, args: &[&str]) -> PathBuf {
    let output = Command::new(program).args(args).output().unwrap();
    String::from_utf8(output.stdout).unwrap().trim().into()
}

fn install_from(world: &World, folder: &Path, tools: &[&str]) {
    for tool in tools {
        std::os::unix::fs::symlink(folder.join(tool), world.root.path.join("bin").join(tool))
            .unwrap();
    }
}

/// That of a virtual environment would not read the user's packages.
pub(super) fn install_python(world: &World) {
    let python = ask("python3", &["-c", "import sys; print(sys._base_executable)"]);
    std::os::unix::fs::symlink(python, world.root.path.join("bin/python3")).unwrap();
}

#[test]
#[ignore = "needs bwrap"]
fn cargo() {
    let folder = ask("rustc", &["--print=sysroot"]).join("bin");
    assert_passes("cargo test", "1 passed", |world| {
        install_from(world, &folder, &["cargo", "rustc", "rustdoc"]);
        world.write("Cargo.toml", "[package]\nname = 'app'\nedition = '2021'\n");
        world.write(".gitignore", "/target\nCargo.lock\n");
        let test =
            r#"#[test] fn t() { std::fs::write(std::env::temp_dir().join("t"), "").unwrap() }"#;
        world.write("src/lib.rs", test);
    });
}

#[test]
#[ignore = "needs bwrap and pytest"]
fn pytest() {
    assert_passes("pytest", "1 passed", |world| {
        world.install("pytest");
        world.write(".gitignore", "__pycache__\n");
        let test = "import multiprocessing\ndef test(tmp_path):\n    multiprocessing.Lock()\n    (tmp_path / 't').touch()\n";
        world.write("test_app.py", test);
    });
}

#[test]
#[ignore = "needs bwrap and npm"]
fn npm() {
    let node = ask("node", &["--print", "process.execPath"]);
    assert_passes("npm install --offline --no-audit && npm test", "pass 1", |world| {
        install_from(world, node.parent().unwrap(), &["node", "npm"]);
        world.root.write("home/.npmrc", "update-notifier=false\n");
        world.write(".npmrc", "update-notifier=false\n");
        world.write(".gitignore", "node_modules\npackage-lock.json\n");
        world.write("package.json", json!({"scripts": {"test": "node --test"}}).to_string());
        world.write("app.test.js", "require('node:test')('t', () => {});");
    });
}
