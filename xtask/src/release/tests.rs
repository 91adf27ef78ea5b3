//! Each kind of fault, planted in a workspace small enough to package in a moment.

use px_tests::World;

use super::{CHECKS, Check, Release, macos};

fn manifest(name: &str) -> String {
    format!(
        "[package]\nname = \"{name}\"\nversion = \"1.0.0\"\nedition = \"2024\"\nlicense = \"MIT\"\ninclude = [\"/src\"]\n"
    )
}

/// Commits a sound workspace after `plant`, runs `later`, and gives the first check's complaint.
fn complaint(plant: &str, later: &str) -> Option<String> {
    complaint_of(&CHECKS.map(|(_, check)| check), plant, later)
}

fn complaint_of(checks: &[Check], plant: &str, later: &str) -> Option<String> {
    let world = World::temporary();
    world.write("Cargo.toml", "[workspace]\nresolver = \"3\"\nmembers = [\"one\", \"two\"]\n");
    world.write("one/Cargo.toml", manifest("one"));
    world.write("one/src/lib.rs", "");
    world.write("two/Cargo.toml", manifest("two"));
    world.write("two/src/lib.rs", "");
    world.write("two/src/main.rs", r#"fn main() { println!("two 1.0.0") }"#);
    world.write("CHANGELOG.md", "# Changes\n\n## 1.0.0\n");
    world.write("made", "current");
    world.sh(&format!("edit() {{ sed \"$1\" $2 > new; mv new $2; }}; {plant}"));
    super::output(crate::workspace::cargo(&world.path).args(["generate-lockfile", "--offline"]))
        .unwrap();
    world.commit("Release", &[]);
    world.sh(later);

    let generated = vec![("made".into(), "current".into())];
    let release = Release::of(&world.path, world.root.path.join("target"), generated).unwrap();
    checks.iter().find_map(|check| check(&release).err()).map(|error| format!("{error:#}"))
}

#[test]
fn a_sound_workspace_passes() {
    assert_eq!(complaint("", "git tag v1.0.0"), None);
}

#[test]
fn each_planted_fault_is_caught() {
    let token = format!("echo '// ghp_{}' > one/src/lib.rs", "a".repeat(36));
    let faults = [
        ("", "touch stray", "not committed"),
        ("edit s/1.0.0/1.0.1/ two/Cargo.toml", "", "two is at 1.0.1"),
        ("echo '## 0.9.0' > CHANGELOG.md", "", "CHANGELOG.md does not start"),
        ("git tag v1.0.0", "", "names another commit"),
        ("", "git tag v2.0.0", "is tagged v2.0.0"),
        ("edit /include/d one/Cargo.toml", "", "one needs an `include`"),
        ("edit 's#/src#**/*#' one/Cargo.toml", "", "one needs an `include`"),
        ("echo old > made", "", "made is out of date"),
        (
            "mkdir dep; cp -r one/src dep; sed 's/one/dep/; s/MIT/MIT AND GPL-3.0-only/' one/Cargo.toml > dep/Cargo.toml
             echo 'publish = false' >> dep/Cargo.toml; printf '[dependencies]\\ndep.path = \"../dep\"' >> one/Cargo.toml",
            "",
            "GPL-3.0-only",
        ),
        ("touch one/src/agents.local.json", "", "agents.local.json does not belong"),
        ("touch one/src/deploy.pem", "", "deploy.pem does not belong"),
        ("mkdir -p one/src/.backmerge/runs; touch one/src/.backmerge/runs/1", "", "runs/1 does not belong"),
        ("mkdir one/src/fixtures; touch one/src/fixtures/a", "", "fixtures/a does not belong"),
        (&token, "", "lib.rs holds a key or a token"),
        ("echo '//! See [`nothing`].' > one/src/lib.rs", "", "unresolved link"),
        (r#"touch two/prompt; echo 'const _: &str = include_str!("../prompt");' > two/src/lib.rs"#, "", "couldn't read"),
        ("echo 'fn main() { panic!(\"at once\") }' > two/src/main.rs", "", "at once"),
    ];
    for (plant, later, expected) in faults {
        let said = complaint(plant, later).unwrap_or_default();
        assert!(said.contains(expected), "`{plant}{later}` gave: {said}");
    }
}

#[test]
#[ignore = "installs a second Rust with micromamba"]
fn a_type_error_that_only_macos_has_is_found() {
    let complaint = |plant| complaint_of(&[macos::ensure_type_checked], plant, "");
    assert_eq!(complaint(""), None);
    let plant = r#"echo '#[cfg(target_os = "macos")] pub const A: u8 = "";' > one/src/lib.rs"#;
    assert!(complaint(plant).unwrap().contains("mismatched types"));
}
