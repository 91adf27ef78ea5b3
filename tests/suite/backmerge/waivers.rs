//! An analysis that finds a commit present would drop it, so one agent's word is not enough.

use px_core::Exit;
use px_tests::{Script, World};

use super::{WORK, backmerge, conflicting, diverged, outcomes};
use crate::support::assert_has;

fn claiming() -> (World, Script) {
    let world = diverged();
    conflicting(&world);
    let claim = r#"echo '{"status": "present", "reason": "see line 10"}'"#;
    (world, Script::default().on("analyze", claim))
}

#[tokio::test]
async fn a_second_agent_s_consent_makes_it_present_and_is_remembered() {
    let (world, author) = claiming();
    world.crew(author, Script::default());
    for _ in 0..2 {
        let summary = backmerge(&world, |_| {}).await;
        assert_eq!(outcomes(&summary), ["Conflicting: already_applied analysis"]);
        assert_eq!(world.calls(), ["author analyze", "critic review"]);
    }
    assert_has(world.prompt("critic-review"), "see line 10");
}

#[tokio::test]
async fn without_consent_the_commit_fails_and_nothing_is_remembered() {
    let cases = [
        (Some("reject 'line 10 differs'"), false, "critic disagrees"),
        (Some("approve"), true, "--no-review"),
        (None, false, "no second agent"),
    ];
    for (critic, no_review, reason) in cases {
        let (world, author) = claiming();
        match critic {
            Some(critic) => world.crew(author, Script::default().on("review", critic)),
            None => world.agent("author", author),
        };
        let summary = backmerge(&world, |options| options.no_review = no_review).await;
        assert_eq!(outcomes(&summary), ["Conflicting: failed unconfirmed"]);
        assert_has(summary.decisions[0].detail.as_ref().unwrap(), reason);
        assert_eq!((summary.exit(), world.id(WORK)), (Exit::DidNotPass, world.id("release")));

        world.crew(Script::default(), Script::default());
        assert_eq!(outcomes(&backmerge(&world, |_| {}).await), ["Conflicting: applied agent"]);
    }
}
