//! The messages of carried commits, and the user's hooks.

use px_tests::Script;

use super::{WORK, backmerge, diverged, outcomes};
use crate::support::{assert_has, lines};

#[tokio::test]
async fn an_adapted_commit_says_so_and_its_agent_s_warnings_are_heard() {
    let world = diverged();
    let source = world
        .commit("Change\n\nWhy.\n\nAcked-by: A <a@example.com>", &[("f", &lines(&[(10, "main")]))]);
    let answer = r#"{"status": "done", "message": "Kept both.\nSigned-off-by: X", "warnings": ["Untested"]}"#;
    let apply = format!("keep_both_sides; cat <<'END'\n{answer}\nEND");
    world.crew(Script::default().on("apply", &apply), Script::default());
    let summary = backmerge(&world, |options| {
        options.subject = Some("[{target}] {subject}".into());
        options.signoff = true;
    })
    .await;
    let user = world.git(&format!("log -1 --format='%cn <%ce>' {WORK}"));
    assert_eq!(
        world.git(&format!("log -1 --format=%B {WORK}")),
        format!(
            "[release] Change\n\nWhy.\n\nAdapted for release by an agent.\n- Conflicts: f\n\
             - Changed: Kept both. Signed-off-by: X\n- Warning: Untested\n\n\
             Acked-by: A <a@example.com>\n(cherry picked from commit {source})\nSigned-off-by: {user}"
        )
    );
    assert_has(world.prompt("critic-review"), "Untested");
    assert_has(
        std::fs::read_to_string(format!("{}/report.md", summary.run_dir)).unwrap(),
        "warns: Untested",
    );
}

#[tokio::test]
async fn hooks_run_on_request_and_their_result_is_what_is_gated() {
    let world = diverged();
    world.commit("Good", &[("good", "raw\n")]);
    world.commit("Bad", &[("bad", "")]);
    world.hook(
        ".git/hooks/pre-commit",
        "test ! -e bad || exit 1; echo formatted > good; git add good",
    );
    world.hook(".git/hooks/commit-msg", r#"echo 'Change-Id: I1' >> "$1""#);
    let summary = backmerge(&world, |options| {
        options.hooks = true;
        options.verify = vec!["grep formatted good".into()];
        options.no_agent = true;
    })
    .await;
    assert_eq!(outcomes(&summary), ["Good: applied pick", "Bad: failed needs-agent"]);
    assert_has(world.git(&format!("log -1 {WORK}")), "Change-Id: I1");
    assert_eq!(backmerge(&world, |options| options.no_agent = true).await.applied, 1);
}
