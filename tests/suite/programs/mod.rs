//! Both programs as a user or a script meets them.

use px_tests::World;

mod bad_input;
mod px;
mod settings;
mod xab;

/// Compares `text` with its snapshot, apart from what differs between runs.
macro_rules! assert_transcript {
    ($world:expr, $text:expr) => {
        let text = crate::programs::without_paths($world, &$text);
        let filters = vec![
            (r"\b[0-9a-f]{40}\b", "[id]"),
            (r"\b[0-9a-f]{10}\b", "[short id]"),
            (r"\d{8}T\d{6}Z(-\d+)?", "[run]"),
            (r"\d{4}-\d\d-\d\dT[\d:.]+Z", "[time]"),
            (r"\b(in|after) \d+s", "$1 [time]"),
            (r"(agent calls?,) \d+s", "$1 [time]"),
            (r#""seconds":\d+"#, r#""seconds":[time]"#),
        ];
        insta::with_settings!({filters => filters}, { insta::assert_snapshot!(text) });
    };
}
use assert_transcript;

fn without_paths(world: &World, text: &str) -> String {
    text.replace(world.root.path.to_str().unwrap(), "[root]")
}

/// A command, all that it printed, and its exit code.
fn session(dir: &px_tests::Dir, commands: &[&str]) -> String {
    use crate::support::{PX, XAB};
    let dir = dir.with("PX", PX).with("XAB", XAB);
    let run = |command: &&str| {
        let script = format!(
            "px() {{ \"$PX\" \"$@\"; }}; xab() {{ \"$XAB\" \"$@\"; }}; exec 2>&1; {command} || echo \"[exit $?]\""
        );
        format!("$ {command}\n{}\n\n", dir.sh(&script))
    };
    commands.iter().map(run).collect()
}
