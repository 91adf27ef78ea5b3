//! What happens to one commit, and what it costs.

use px_core::Exit;
use px_tests::Script;
use serde_json::json;

use super::{WORK, backmerge, conflicting, diverged, outcomes};
use crate::support::{assert_has, lines};

#[tokio::test]
async fn git_does_what_it_can_and_agents_do_the_rest() {
    let world = diverged();
    world.crew(Script::default(), Script::default());
    let present = world.commit("Present", &[("p", "p\n")]);
    world.sh(&format!("git checkout -q release; git cherry-pick {present}; git checkout -q main"));
    let clean = world.with("GIT_AUTHOR_NAME", "Original").commit("Clean\n\nWhy.", &[("c", "c\n")]);
    let conflict = conflicting(&world);
    let before = world.git("for-each-ref");

    let summary = backmerge(&world, |_| {}).await;
    assert_eq!(
        outcomes(&summary),
        ["Present: already_applied patch-id", "Clean: applied pick", "Conflicting: applied agent"]
    );
    assert_eq!(world.calls(), ["critic review", "author analyze", "author apply", "critic review"]);
    assert_eq!(
        world.git(&format!("log -1 --format=%an%n%B {WORK}~")),
        format!("Original\nbackmerge: Clean\n\nWhy.\n\n(cherry picked from commit {clean})")
    );
    assert_has(world.git(&format!("show {WORK}:f")), "release\nmain\n");
    assert_eq!(world.git(&format!("for-each-ref | grep -v {WORK}")), before);
    assert_eq!(
        (world.git("status --porcelain"), world.git("worktree list | wc -l").trim()),
        (String::new(), "1")
    );

    let run = world.at(&summary.run_dir);
    let attempt = [
        "analysis.json",
        "applied.patch",
        "review-context.json",
        "review-result.json",
        "relevant-docs.txt",
        "target-diff.stat.txt",
    ];
    let files = attempt.map(|file| format!("commits/{conflict}/attempt-1/{file}")).into_iter();
    for file in files.chain(
        [
            "metadata.json",
            "results.jsonl",
            "summary.json",
            "report.md",
            &format!("commits/{clean}/source.patch"),
        ]
        .map(String::from),
    ) {
        assert!(run.has(&file), "{file}");
    }
    assert!(!run.has("progress.json"));

    let again = backmerge(&world, |_| {}).await;
    assert!(outcomes(&again).iter().all(|outcome| outcome.contains("already_applied")));
    assert_eq!(world.calls().len(), 4);
}

#[tokio::test]
async fn without_agents_a_failure_does_not_stop_the_commits_after_it() {
    let world = diverged();
    conflicting(&world);
    world.commit("Breaks the gate", &[("broken", "")]);
    world.commit("Clean", &[("c", "c\n")]);
    let summary = backmerge(&world, |options| {
        (options.no_agent, options.verify) = (true, vec!["test ! -e broken".into()])
    })
    .await;
    assert_eq!(
        outcomes(&summary),
        [
            "Conflicting: failed needs-agent",
            "Breaks the gate: failed needs-agent",
            "Clean: applied pick"
        ]
    );
    assert_eq!(
        (summary.exit(), world.git(&format!("diff --name-only release {WORK}")).as_str()),
        (Exit::DidNotPass, "c")
    );
}

#[tokio::test]
async fn a_dry_run_makes_no_branch() {
    let world = diverged();
    world.crew(Script::default(), Script::default());
    world.commit("Clean", &[("c", "c\n")]);
    conflicting(&world);
    let summary = backmerge(&world, |options| options.dry_run = true).await;
    assert_eq!(outcomes(&summary), ["Clean: would_apply pick", "Conflicting: would_apply agent"]);
    assert_eq!(
        (world.calls(), world.git("branch --list 'backmerge/*'")),
        (vec!["author analyze".into()], String::new())
    );
}

#[tokio::test]
async fn nothing_lands_that_a_check_or_the_reviewer_refuses() {
    let cases = [
        (":", "approve", "check-failed", 6),
        ("keep_both_sides; echo '{}' > .backmerge.json", "approve", "check-failed", 6),
        ("keep_both_sides", "reject wrong", "review-rejected", 6),
        ("keep_both_sides", "echo fine by me", "agent-failed", 1),
        ("exit 1", "approve", "agent-failed", 2),
    ];
    for (apply, review, reason, starts) in cases {
        let world = diverged();
        world.crew(Script::default().on("apply", apply), Script::default().on("review", review));
        conflicting(&world);
        assert_eq!(
            outcomes(&backmerge(&world, |_| {}).await),
            [format!("Conflicting: failed {reason}")],
            "{apply}"
        );
        assert_eq!(world.id(WORK), world.id("release"));
        assert_eq!(
            world.calls().iter().filter(|call| *call == "author apply").count(),
            starts,
            "{apply}"
        );
    }
}

#[tokio::test]
async fn a_rejected_pick_goes_to_an_agent_with_the_objection() {
    let world = diverged();
    let critic = "echo scribble > from-reviewer; if grep -q adapted c; then approve; else reject 'needs adapting'; fi";
    world.crew(
        Script::default().on("apply", "echo adapted > c"),
        Script::default().on("review", critic),
    );
    world.commit("Clean", &[("c", "c\n")]);
    assert_eq!(outcomes(&backmerge(&world, |_| {}).await), ["Clean: applied agent"]);
    assert_has(world.prompt("author-apply"), "needs adapting");
    assert_eq!(world.git(&format!("diff --name-only release {WORK}")), "c");
}

#[tokio::test]
async fn the_agent_is_briefed_with_docs_hints_and_prerequisites() {
    let world = diverged();
    let apply =
        r#"git ls-files -u | grep -q f; echo "$PX_SOURCE_COMMIT" > source; keep_both_sides"#;
    world.crew(Script::default().on("apply", apply), Script::default());
    let earlier = world.commit("Groundwork", &[("f", &lines(&[(20, "first")]))]);
    let fix = world.commit("Fix the matcher", &[("f", &lines(&[(20, "second")]))]);
    let routes = json!([{"keywords": ["matcher"], "docs": ["notes/engine.md"]}, {"pathGlobs": ["web/**"], "docs": ["notes/web.md"]}]);
    world.write(
        ".backmerge/config.json",
        json!({"docRoutes": routes, "promptHints": ["HINT"], "commitPrefix": ""}).to_string(),
    );
    for (file, text) in [
        ("AGENTS.md", "HOUSE RULES"),
        ("notes/engine.md", "ENGINE NOTES"),
        ("notes/web.md", "WEB NOTES"),
    ] {
        world.write(file, text);
    }

    let summary = backmerge(&world, |options| options.commits = vec![fix.clone()]).await;
    assert_eq!(json!(summary.decisions[0].prerequisites), json!([earlier]));
    let prompt = world.prompt("author-apply");
    ["HOUSE RULES", "ENGINE NOTES", "HINT", "Groundwork", "+second"]
        .iter()
        .for_each(|part| assert_has(&prompt, part));
    assert!(!prompt.contains("WEB NOTES"));
    assert_eq!(
        (
            world.git(&format!("show {WORK}:source")),
            world.git(&format!("log -1 --format=%s {WORK}"))
        ),
        (fix, "Fix the matcher".into())
    );
}

#[tokio::test]
async fn a_backmerge_finishes_after_its_agent_hits_a_limit_halfway() {
    let world = diverged();
    world.agent("first", Script::default().on("apply", "echo half > half; hit_limit"));
    world.agent("second", Script::default());
    conflicting(&world);
    let summary = backmerge(&world, |_| {}).await;
    assert_eq!(json!(summary.decisions[0].agent), "second");
    assert_eq!(world.git(&format!("diff --name-only release {WORK}")), "f\nhalf");
}

#[tokio::test]
async fn mergiraf_is_tried_before_an_agent_and_its_failure_costs_nothing() {
    for (mergiraf, outcome) in
        [(r#"cat "$4" > "$6""#, "applied pick"), ("exit 1", "failed needs-agent")]
    {
        let world = diverged();
        world.program("mergiraf", mergiraf);
        conflicting(&world);
        assert_eq!(
            outcomes(&backmerge(&world, |options| options.no_agent = true).await),
            [format!("Conflicting: {outcome}")]
        );
    }
}

#[tokio::test]
async fn gates_share_one_checkout_so_that_caches_stay_warm() {
    let world = diverged();
    world.write(".git/info/exclude", "cache\n");
    world.commit("One", &[("a", "")]);
    world.commit("Two", &[("b", "")]);
    let gate = "echo run >> cache; cp cache ~/out/cache";
    backmerge(&world, |options| (options.no_agent, options.verify) = (true, vec![gate.into()]))
        .await;
    assert_eq!(world.root.read("home/out/cache"), "run\nrun\n");
}

#[tokio::test]
async fn gates_get_the_project_s_set_up_and_nothing_of_an_agent_s() {
    for is_clean in [false, true] {
        let world = diverged();
        world.crew(Script::default().on("apply", "keep_both_sides; touch pass"), Script::default());
        conflicting(&world);
        world.sh("printf '.env\\ndeps\\npass\\n' > .git/info/exclude; echo KEY > .env");
        let adapters = json!({
            "missions": {"setupCommand": "cp .env deps", "copyFiles": [".env"]},
            "verification": {"cleanCheckout": is_clean},
        });
        world.write("workflow.config.json", json!({"adapters": adapters}).to_string());
        let gates = vec!["grep KEY deps".into(), "test -e pass".into()];
        let summary = backmerge(&world, |options| options.verify = gates).await;
        assert_eq!(outcomes(&summary), ["Conflicting: failed gate-failed"]);
        assert!(summary.decisions[0].gates[0].passed);
    }
}

#[tokio::test]
async fn what_the_pick_changed_and_the_agent_did_not_touch_is_kept() {
    for config in [":", "git config core.fileMode false; git config core.symlinks false"] {
        let world = diverged();
        world.crew(Script::default(), Script::default());
        world.repo("lib");
        world.sh(
            "git submodule add -q ../lib lib; echo run > tool; git add -A; git commit -qm Tools
            git checkout -q release; git cherry-pick main; git checkout -q main
            git -C ../lib commit -q --allow-empty -m Newer; git -C lib pull -q
            chmod +x tool f; ln -s tool link",
        );
        conflicting(&world);
        world.sh(config);
        let gate = "git -C lib log --format=%s | grep Newer";
        let summary = backmerge(&world, |options| options.verify = vec![gate.into()]).await;
        assert_eq!(outcomes(&summary)[1], "Conflicting: applied agent");
        // The agent replaces `f`, so its mode is kept only where git cannot see modes.
        let changed = world.git(&format!("diff --summary --name-only main {WORK}"));
        assert_eq!(changed, "f", "{config}");
        assert!(config == ":" || world.git(&format!("ls-tree {WORK} f")).starts_with("100755"));
    }
}

#[tokio::test]
async fn commits_are_signed_where_git_config_asks() {
    let world = diverged();
    world.commit("Clean", &[("c", "c\n")]);
    world.program("signer", r"cat >/dev/null; printf '\n[GNUPG:] SIG_CREATED \n' >&2; printf -- '-----BEGIN PGP SIGNATURE-----\nx\n-----END PGP SIGNATURE-----\n'");
    world.sh("git config commit.gpgSign true; git config gpg.program signer");
    backmerge(&world, |options| options.no_agent = true).await;
    assert_has(world.git(&format!("cat-file commit {WORK}")), "gpgsig -----BEGIN PGP");
}

#[tokio::test]
async fn mergiraf_leaves_alone_what_is_not_to_be_merged_as_text() {
    for attribute in ["merge=binary", "-merge", "binary"] {
        let world = diverged();
        world.write(".git/info/attributes", format!("f {attribute}\n"));
        world.program("mergiraf", r#"cat "$4" > "$6""#);
        conflicting(&world);
        let summary = backmerge(&world, |options| options.no_agent = true).await;
        assert_eq!(outcomes(&summary), ["Conflicting: failed needs-agent"]);
    }
}

#[tokio::test]
async fn a_branch_wins_over_a_tag_of_its_name_or_both_are_named() {
    let world = diverged();
    world.git("tag release release~; git tag main main");
    world.commit("New", &[("new", "")]);
    backmerge(&world, |options| options.no_agent = true).await;
    assert_eq!(world.id(&format!("{WORK}~")), world.id("refs/heads/release"));
    let refusal = super::plan(&world, |options| options.start_after = Some("main~0".into()));
    assert_has(refusal.err().unwrap().hint().unwrap(), "refs/heads/main or refs/tags/main");
}
