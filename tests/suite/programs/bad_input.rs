//! Each gets one message with the next step, exit code 1, and changes nothing.

use px_tests::{Script, World};

use super::{assert_transcript, session};

const XAB: &str = "xab --source-ref main --target-ref release";

#[test]
fn bad_input_changes_nothing() {
    let cases: [(&str, &[&str]); 9] = [
        ("rm -rf .git", &["px run Work", XAB]),
        ("rm -rf .git; git init -q", &["px draft Work", XAB]),
        ("git branch -D release", &[XAB]),
        ("git branch -f release $(git commit-tree -m Other main^{tree})", &[XAB]),
        (
            r#"printf '{\n  "adapters": oops' > workflow.config.json; printf '{"maxAttempts": "two"}' > .backmerge.json"#,
            &["px run Work", XAB],
        ),
        ("rm ../state/agents.json", &["px draft Work", XAB]),
        ("git config --global --unset user.email", &["px run Work", XAB]),
        (":", &["px run Work --agent codex", "px draft ' '", "px active", "px integrate ../x"]),
        (":", &["px draft --no-such-flag", "xab --limit many"]),
    ];
    let mut transcript = String::new();
    let anywhere = World::temporary();
    for (spoil, commands) in cases {
        let world = World::temporary();
        world.crew(Script::default(), Script::default());
        world.git("branch release");
        world.commit("New", &[("new", "")]);
        world.sh(spoil);
        let files = || world.root.sh("ls -AR");
        let before = files();
        let said = session(&world, commands);
        assert_eq!(said.matches("[exit 1]").count(), commands.len(), "{said}");
        assert_eq!(files(), before, "{said}");
        transcript += &super::without_paths(&world, &said);
    }
    assert_transcript!(&anywhere, transcript);
}
