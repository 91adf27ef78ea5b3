//! A mission, step by step.

use px_core::mission::{NewCheckpoint, Options, stats};
use px_tests::{Script, World};
use serde_json::{Value, json};

use super::{approve, assert_no_leftovers, crewed, draft, integrate, mission, project, run, state};
use crate::support::{Drive, Printed, assert_has};

#[tokio::test]
async fn text_becomes_one_commit() {
    let world = crewed(Script::default());
    run(&world, "Add a greeting\n\nIn every language.").await.unwrap();
    assert_eq!(world.calls(), ["author draft", "author active", "critic review"]);
    assert_eq!(
        world.git("log -1 --format=%B"),
        "Add a greeting\n\nIn every language.\n\nMission: add-a-greeting-in-every-language\nImplementer: author\nReviewer: critic"
    );
    assert_eq!(world.git("rev-list --count main"), "2");
    assert_no_leftovers(&world);
}

#[tokio::test]
async fn a_draft_is_refined_only_when_its_placeholders_are_filled() {
    let world = crewed(Script::default().on("draft", "if ! once lazy; then plan; fi"));
    draft(&world).await;
    assert_eq!(state(&world, "work"), "draft");
    draft(&world).await;
    assert_eq!(state(&world, "work"), "refined");
}

#[tokio::test]
async fn objections_are_mended_in_a_fix_round_and_counted() {
    let world = World::temporary();
    let author = r#"if grep -q 'needs a test' "$PROMPT"; then touch tested; fi; touch work"#;
    world.crew(
        Script::implementing(author),
        Script::default()
            .on("review", "if [ -e tested ]; then approve; else reject 'needs a test'; fi"),
    );
    run(&world, "Work").await.unwrap();
    let review: Value =
        serde_json::from_str(&world.read("missions/work/review-state.json")).unwrap();
    assert_eq!(
        json!([review["round"], review["reviewer"], review["disposition"]]),
        json!([2, "critic", "APPROVED"])
    );
    let totals: Vec<_> = stats(&world.context().0)
        .unwrap()
        .into_iter()
        .map(|s| (s.agent, s.missions, s.fix_rounds))
        .collect();
    assert_eq!(totals, [("author".into(), 1, 1), ("critic".into(), 0, 0)]);
}

#[tokio::test]
async fn px_commits_what_an_agent_leaves_and_a_person_s_handoff_must_be_whole() {
    let world = crewed(Script::default().on("active", "echo x > x"));
    approve(&world, "Work").await;
    assert_has(world.git("show mission/work:missions/work/CP-1.md"), "| x is changed | +1 -0");
    assert_eq!(world.calls().len(), 3);

    world.root.at("app-work").sh("echo 'Next action: go' > missions/work/CP-2.md; touch y");
    let refusal = mission(&world, "work").handoff().await.unwrap_err();
    assert_has(&refusal, "commit or remove these files: y");
    assert_has(&refusal, "Goal Check");
}

#[tokio::test]
async fn a_mission_finishes_after_its_implementer_hits_a_limit_halfway() {
    let world = World::temporary();
    world.agent("first", Script::default().on("active", "echo half > half; hit_limit"));
    world.agent("second", Script::default()).agent("third", Script::default());
    run(&world, "Work").await.unwrap();
    assert_eq!(world.read("half"), "half\n");
    assert_has(world.git("log -1 --format=%B"), "Implementer: second\nReviewer: third");
}

#[test]
fn an_agent_that_was_cut_off_is_an_author_and_does_not_review() {
    for ending in ["exit 1", "hit_limit", "kill -9 $PPID"] {
        let world = World::temporary();
        world.agent("first", Script::default().on("active", &format!("touch half; {ending}")));
        world.guarded().px(&["run", "Work"]).failure();
        world.px(&["agents", "unblock", "first"]).success();
        world.agent("second", Script::default()).agent("third", Script::default());
        world.px(&["run", "Work", "--agent", "second"]).success();
        assert_eq!(world.calls()[2..], ["second active", "third review"], "{ending}");
        assert_has(world.prompt("second-active-work"), "An earlier run was cut off");
    }
}

#[tokio::test]
async fn a_review_finishes_after_a_limit_and_its_round_keeps_its_start() {
    let world = World::temporary();
    world.crew(
        Script::default(),
        Script::default()
            .on("review", r#"cp "$PX_MISSION_DIR/review-state.json" ~/out/seen; hit_limit"#),
    );
    assert_has(run(&world, "Work").await.unwrap_err(), "all eligible agents exhausted");
    assert_eq!(state(&world, "work"), "review");

    world
        .agent("spare", Script::default())
        .edit_agents(|file| file["steps"]["review"]["eligible"] = json!(["critic", "spare"]));
    run(&world, "Work").await.unwrap();
    assert_eq!(world.calls()[1..], ["author active", "critic review", "spare review"]);
    let [seen, last] =
        [world.root.read("home/out/seen"), world.read("missions/work/review-state.json")]
            .map(|text| text.parse::<Value>().unwrap());
    assert_eq!(
        json!([last["startedAt"], last["round"], last["reviewer"]]),
        json!([seen["startedAt"].as_str().unwrap(), 1, "spare"])
    );
}

#[tokio::test]
async fn a_person_can_do_the_work_and_the_review() {
    let world = World::temporary();
    world.gate("test -e good");
    drop(project(&world).start("Work", &Options::default(), false).await.unwrap());
    let worktree = world.root.at("app-work");
    let mut checkpoint = NewCheckpoint::default();
    checkpoint.name = "First".into();
    checkpoint.next_action = "review".into();
    checkpoint.evidence = vec![("it works".into(), "good:1".into())];
    worktree.write("other", "");
    project(&worktree).checkpoint(None, &checkpoint).unwrap();
    assert!(!project(&worktree).verify(None, None).await.unwrap()[0].passed);
    assert_has(mission(&world, "work").approve().await.unwrap_err(), "the gate");

    worktree.commit("Mend", &[("good", "")]);
    mission(&world, "work").handoff().await.unwrap();
    assert_eq!(state(&world, "work"), "review");
    assert_has(
        mission(&world.with("PX_AGENT", "sly"), "work").approve().await.unwrap_err(),
        "an agent cannot approve",
    );
    mission(&world, "work").approve().await.unwrap();
    integrate(&world, "work").await.unwrap();
    assert_has(world.git("log -1 --format=%B"), "Reviewer: human");
}

#[tokio::test]
async fn a_worktree_gets_its_submodules_ignored_files_and_set_up() {
    let world = crewed(Script::default());
    world.sh("git clone -q . ../lib; git submodule add -q ../lib lib; printf '.env\\ndeps\\n' > .gitignore; echo KEY > .env");
    let missions = json!({"setupCommand": "cp .env deps", "copyFiles": [".env", "absent"]});
    world.configure(json!({"missions": missions, "verification": {"command": "grep KEY deps && test -e lib/README.md"}}));
    run(&world, "Work").await.unwrap();
    assert_no_leftovers(&world);
    assert_eq!(world.git("ls-files .env deps"), "");
}

#[tokio::test]
async fn an_agent_that_strays_into_the_user_s_checkout_is_reported() {
    let world = crewed(Script::implementing("touch x; echo stray > ../app/oops"));
    world.unconfined();
    assert_has(run(&world, "Work").await.unwrap(), "changed while an agent or a gate ran: oops");
    assert!(!run(&crewed(Script::default()), "Work").await.unwrap().contains("changed while"));
}

#[tokio::test]
async fn abandoning_keeps_the_work_reachable() {
    let world = crewed(Script::default());
    approve(&world, "Work").await;
    world.root.write("app-work/unsaved", "precious");
    assert_has(mission(&world, "work").abandon(false).await.unwrap_err(), "unsaved");
    let kept = mission(&world, "work").abandon(true).await.unwrap().unwrap();
    assert_eq!(world.git(&format!("show {kept}:unsaved {kept}:work.txt")), "preciouswork");
    assert_no_leftovers(&world);
    assert!(project(&world).status(None).unwrap().is_empty());
}

#[tokio::test]
async fn both_forms_of_parallix_s_statistics_are_read_and_added_to() {
    let wide = "date,repo,mission,classification,implementer,pr_fix_rounds,provider,model,implementer_agent,reviewer_agent,stage,\
                input_tokens,output_tokens,cached_tokens,context_tokens,tool_calls,openai_usage_before,openai_usage_after,\
                openai_usage_delta,duration_minutes,cost_usd\n\
                2026-01-01,r,t-1,user,old,0,p,m,old,,active,100,10,0,0,0,0,0,0,2.5,0.5\n\
                2026-01-01,r,t-1,user,old,0,p,m,old,other,review,7,1,0,0,0,0,0,0,1,0.25\n\
                2026-01-01,r,t-1,user,old,3,,,,,default,0,0,0,0,0,0,0,0,0,0";
    let narrow = "\u{feff}date,mission,classification,implementer,pr_fix_rounds\r\n2026-01-01,t-1,\"a,b\",old,3\r\n";
    for (file, tokens) in [(wide, 100), (narrow, 0)] {
        let world = crewed(Script::default());
        world.state.write("stats.csv", file);
        run(&world, "Work").await.unwrap();
        let totals = stats(&world.context().0).unwrap();
        let of = |agent: &str| {
            totals
                .iter()
                .find(|total| total.agent == agent)
                .map(|t| (t.missions, t.fix_rounds, t.input_tokens))
        };
        assert_eq!((of("old"), of("author")), (Some((1, 3, tokens)), Some((1, 0, 0))));
    }
}

#[test]
fn a_repository_s_own_statistics_stay_inside_it() {
    let world = crewed(Script::default());
    world.root.write("elsewhere/keep", "");
    world.sh("ln -s ../elsewhere link");
    for (number, path) in
        ["../elsewhere/a.csv", "link/a.csv", "a.sh", "data/a.csv"].iter().enumerate()
    {
        world.configure(json!({"stats": {"path": path}}));
        let said = world.px(&["run", &format!("Work {number}")]).success().err();
        assert_eq!(said.contains("got no statistics"), number < 3, "{said}");
    }
    assert_eq!((world.root.sh("ls elsewhere"), world.has("a.sh")), ("keep".into(), false));
    let rows = |text: String| text.lines().filter(|line| line.contains("work-3")).count();
    assert_eq!([world.read("data/a.csv"), world.state.read("stats.csv")].map(rows), [4, 4]);
}

#[test]
fn the_planner_is_told_whom_the_product_is_for() {
    let world = crewed(Script::default());
    let config = json!({"product": {"name": "Till", "targetUser": "Shopkeepers"}});
    world.commit("Describe it", &[("workflow.config.json", &config.to_string())]);
    world.px(&["draft", "Work"]).success();
    assert_has(world.prompt("author-draft-work"), "Name: Till\nMade for: Shopkeepers");
}
