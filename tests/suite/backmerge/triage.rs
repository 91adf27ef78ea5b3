//! Choosing by kind, and by an agent.

use px_tests::Script;

use super::{backmerge, conflicting, diverged, outcomes, plan};

#[test]
fn a_kind_is_read_from_the_message() {
    let world = diverged();
    let messages = [
        "fix(ui)!: a",
        "feat: b",
        "c\n\nFixes: #1",
        "d\n\nCc: <stable@example.org>",
        "e CVE-2024-21626",
        "Prefix: f",
    ];
    for (number, message) in messages.iter().enumerate() {
        world.commit(message, &[(&number.to_string(), "")]);
    }
    for (kind, subject) in
        [("fix", "fix(ui)!: a"), ("fixes", "c"), ("stable", "d"), ("CVE", "e CVE-2024-21626")]
    {
        let chosen =
            plan(&world, |options| options.kinds = vec![kind.into()]).unwrap().candidates();
        assert_eq!(chosen.iter().map(|it| &it.subject).collect::<Vec<_>>(), [subject]);
    }
}

#[tokio::test]
async fn triage_asks_about_many_at_once_and_only_once() {
    let world = diverged();
    world.sh("for n in $(seq 81); do echo $n > $n; git add $n; git commit -qm $n; done");
    let [first, last, stranger] = ["main~80", "main", "release"].map(|it| world.id(it));
    let answer = format!(
        r#"printf '{{"commits": [{{"commit": "{stranger}", "carry": true}}'
        for id in $(sed -n 's/^commit //p' "$PROMPT" | grep -v {last}); do
            printf ', {{"commit": "%s", "carry": %s, "reason": "why"}}' $id $([ $id = {first} ] && echo true || echo false)
        done; echo ']}}'"#
    );
    world.agent("author", Script::default().on("triage", &answer));
    let run = async |policy: &str, dry_run| {
        backmerge(&world, |options| {
            options.triage = Some(policy.into());
            options.dry_run = dry_run;
            options.no_review = true;
        })
        .await
    };
    assert_eq!((run("Only fixes", true).await.would_apply, world.calls().len()), (1, 2));
    let summary = run("Only fixes", false).await;
    assert_eq!((summary.applied, summary.skipped, world.calls().len()), (1, 80, 3));
    assert_eq!(world.prompt("author-triage").matches("\ncommit ").count(), 1);
    let [chosen, other, .., unanswered] = &summary.decisions[..] else { panic!() };
    assert_eq!(
        [chosen.notes(), other.notes(), unanswered.notes()],
        [["chosen because: why"], ["why"], ["the agent gave no answer"]]
    );
    run("Another policy", true).await;
    assert_eq!(world.calls().len(), 5);
}

#[tokio::test]
async fn not_applicable_is_a_waiver() {
    let world = diverged();
    conflicting(&world);
    let author = || Script::default().on("analyze", r#"echo '{"status": "not-applicable"}'"#);
    world.crew(author(), Script::default().on("review", "reject 'It has the fault'"));
    assert_eq!(outcomes(&backmerge(&world, |_| {}).await), ["Conflicting: failed unconfirmed"]);
    world.crew(author(), Script::default());
    for _ in 0..2 {
        assert_eq!(
            outcomes(&backmerge(&world, |_| {}).await),
            ["Conflicting: skip not-applicable"]
        );
        assert_eq!(world.calls().len(), 4);
    }
}
