//! Which commits a run takes.

use px_core::backmerge::Options;
use px_tests::Script;
use serde_json::json;

use super::{WORK, backmerge, conflicting, diverged, outcomes, plan};

#[test]
fn filters_narrow_the_list() {
    let world = diverged();
    let first = world.commit("fix: one", &[("src/a", "")]);
    world.with("GIT_AUTHOR_NAME", "Bot").commit("feat: two", &[("docs/b", "")]);
    world.commit("fix: three", &[("src/c", "")]);
    let chosen = |set: &dyn Fn(&mut Options)| {
        let candidates = plan(&world, set).unwrap().candidates();
        candidates
            .iter()
            .map(|c| c.subject.split(' ').nth(1).unwrap().to_owned())
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(chosen(&|options| options.paths = vec!["src".into()]), "one three");
    assert_eq!(chosen(&|options| options.grep = vec!["^feat".into()]), "two");
    assert_eq!(chosen(&|options| options.authors = vec!["Bot".into()]), "two");
    assert_eq!(chosen(&|options| options.start_after = Some(first.clone())), "two three");
    assert_eq!(chosen(&|options| options.limit = Some(2)), "one two");
    assert_eq!(
        chosen(&|options| options.commits = vec!["main".into(), first.clone()]),
        "one three"
    );
}

#[tokio::test]
async fn rules_and_revert_pairs_are_skipped_and_merges_are_counted() {
    let world = diverged();
    let by_id = world.commit("By id", &[("a", "")]);
    world.commit("Bump version", &[("b", "")]);
    world.commit("By path", &[("ci/c", "")]);
    world.commit("Oops", &[("d", "d")]);
    world.sh("git revert --no-edit HEAD; git checkout -q -b topic");
    world.commit("Kept", &[("e", ""), ("ci/e", "")]);
    world.sh("git checkout -q main; git merge -q --no-ff topic -m Merge");
    world.write(
        ".backmerge.json",
        json!({"skip": [{"commit": &by_id[..9]}, {"message": "^Bump"}, {"path": "ci"}]})
            .to_string(),
    );

    let summary = backmerge(&world, |options| options.no_agent = true).await;
    let decisions: Vec<_> =
        summary.decisions.iter().map(|decided| decided.decision.to_string()).collect();
    assert_eq!(decisions, ["skip", "skip", "skip", "skip", "skip", "applied"]);
    assert_eq!(
        (summary.merges, world.git(&format!("rev-list --count release..{WORK}")).as_str()),
        (1, "1")
    );
}

#[tokio::test]
async fn a_skip_and_an_analysis_are_remembered_until_they_are_forgotten() {
    let world = diverged();
    world.crew(
        Script::default().on("analyze", r#"echo '{"status": "present"}'"#),
        Script::default(),
    );
    let unwanted = world.commit("Unwanted", &[("a", "")]);
    conflicting(&world);
    let first = outcomes(&backmerge(&world, |options| options.skip = vec![unwanted]).await);
    assert_eq!(first, ["Unwanted: skip user", "Conflicting: already_applied analysis"]);
    assert_eq!(outcomes(&backmerge(&world, |_| {}).await), first);
    assert_eq!(world.calls(), ["author analyze", "critic review"]);

    assert_eq!(
        outcomes(&backmerge(&world, |options| options.forget = true).await)[0],
        "Unwanted: applied pick"
    );
    assert_eq!(world.calls()[2..], ["critic review", "author analyze", "critic review"]);
}

#[tokio::test]
async fn the_forecast_follows_the_plan_and_agrees_with_the_run() {
    use px_core::backmerge::{Forecast, Forecaster};

    let world = diverged();
    let first = world.commit("First", &[("g", "1\n")]).parse().unwrap();
    world.commit("Second", &[("g", "2\n")]);
    conflicting(&world);
    let mut plan = plan(&world, |options| options.no_agent = true).unwrap();
    let forecaster = Forecaster::default();
    let forecast = |plan: &_| {
        let mut all = Vec::new();
        let outline = |forecast| match forecast {
            Forecast::Conflict { files, prerequisites } => Some((files, prerequisites.commits)),
            other => (other != Forecast::Clean).then(Default::default),
        };
        forecaster.forecast(plan, |_, forecast| all.push(outline(forecast))).unwrap();
        all
    };
    let conflict = |file: &str, prerequisites| Some((vec![file.into()], prerequisites));

    plan.set_carried(&[first], false).unwrap();
    assert_eq!(forecast(&plan), [conflict("g", vec![first]), conflict("f", vec![])]);
    plan.set_carried(&[first], true).unwrap();
    assert_eq!(forecast(&plan), [None, None, conflict("f", vec![])]);
    assert_eq!(world.git("branch --list 'backmerge/*'"), "");
    assert_eq!(
        outcomes(&plan.run().await.unwrap()),
        ["First: applied pick", "Second: applied pick", "Conflicting: failed needs-agent"]
    );
}

#[tokio::test]
async fn an_included_commit_overrides_a_remembered_skip() {
    let world = diverged();
    let commit = world.commit("Wanted", &[("g", "1\n")]);
    let skipped = backmerge(&world, |o| (o.no_agent, o.skip) = (true, vec![commit.clone()])).await;
    let included = backmerge(&world, |o| (o.no_agent, o.include) = (true, vec![commit])).await;
    assert_eq!(
        [outcomes(&skipped), outcomes(&included)].concat(),
        ["Wanted: skip user", "Wanted: applied pick"]
    );
}

#[test]
fn one_commit_is_listed_as_it_would_be_among_all() {
    let world = diverged();
    let [first, _, again, named, lacked] =
        [("g", "1"), ("g", ""), ("g", "1"), ("h", ""), ("i", "")]
            .map(|file| world.commit(&format!("Write {file:?}"), &[file]));
    world.sh(&format!(
        "git checkout -q release; git cherry-pick {first}; git cherry-pick -x {named}"
    ));
    let all = plan(&world, |_| {}).unwrap().candidates();
    assert!(all[0].present && all[3].present && !all[4].present);
    for (commit, place) in [(first, 0), (again, 2), (named, 3), (lacked, 4)] {
        let alone =
            plan(&world, |options| (options.commits, options.for_listing) = (vec![commit], true));
        assert_eq!(alone.unwrap().candidates(), [all[place].clone()]);
    }
}
