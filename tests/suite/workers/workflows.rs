//! The workflows other than missions. px itself has no agent in any of these.

use px_tests::{Script, Team};
use serde_json::json;

use super::{BOTH, team};
use crate::support::{Drive, PX, Printed, REFS, assert_has, lines};

#[test]
#[ignore = "needs temporal on the PATH"]
fn a_backmerge_s_conflict_goes_to_a_worker_with_its_sides_and_its_source() {
    let apply = r#"git show "$PX_SOURCE_COMMIT" | grep -q '^+main'; git show :2:f | grep -q release; keep_both_sides"#;
    let mut team = team(Script::default().on("apply", apply), Script::default());
    team.commit("Base", &[("f", &lines(&[]))]);
    team.git("checkout -q -b release");
    team.commit("Release only", &[("f", &lines(&[(10, "release")]))]);
    team.git("checkout -q main");
    team.commit("Conflicting", &[("f", &lines(&[(10, "main")]))]);
    team.commit("Clean", &[("g", "")]);
    team.worker("a", &["author"], &[]).worker("b", &["critic"], &[]);

    let flags = ["--batch", "--on-workers", r#"--verify=test -n "$PX_WORKER""#];
    team.xab(&[&REFS[..], &flags].concat()).success();
    assert_has(team.git("show backmerge/release:f"), "release\nmain\n");
    assert_eq!(team.git("rev-list --count release..backmerge/release"), "2");
    assert_eq!(team.exchange_refs(), "");
}

#[test]
#[ignore = "needs temporal on the PATH"]
fn a_slice_goes_from_red_to_green_on_a_worker_and_a_cheat_there_is_caught() {
    let green = "if once cheat; then echo true > tests/$NAME.sh; else touch src/$NAME; fi";
    let world = crate::tdd::project(&[("green", green)]);
    world.gate(r#"test -n "$PX_WORKER" && sh run.sh"#);
    let mut team = Team::new(world, PX);
    team.worker("w", &["a"], &[]);
    team.px(&["tdd", "--on-workers", "--text", "Work"]).success();
    assert_eq!(team.git("diff --name-only main tdd/work"), "src/one\ntests/one.sh");
    assert_eq!(team.git("show tdd/work:tests/one.sh"), "test -e src/one");
    assert_eq!(team.exchange_refs(), "");
}

#[test]
#[ignore = "needs temporal on the PATH"]
fn a_dispatch_reads_and_changes_several_repositories_through_one_exchange() {
    let work = r#"cat name > fix; echo "{\"summary\": \"$(cat name) $(cat draft)\"}""#;
    let mut team = team(Script::default().on("dispatch", work), Script::default());
    let repos = ["api", "web"].map(|name| team.repo(name));
    repos.iter().for_each(|repo| repo.write("draft", "uncommitted"));
    team.worker("a", &BOTH, &["--jobs=2"]);
    let command = ["dispatch", "../api", "../web", "--prompt", "Fix", "--on-workers", "--json"];

    let read = team.px(&[&command[..], &["--read-only"]].concat()).success().json();
    let result = &read["results"][1];
    assert_eq!(
        json!([result["summary"], result["discardedWrites"], result["branch"]]),
        json!(["web uncommitted", ["fix"], null])
    );

    team.px(&command).success();
    for repo in &repos {
        assert_eq!(repo.git("show dispatch/fix:fix"), repo.git("show main:name"));
        assert!(!repo.has("fix"));
    }
    assert_eq!(team.exchange_refs(), "");
}

#[test]
#[ignore = "needs temporal on the PATH"]
fn a_panel_on_a_worker_reviews_work_that_is_not_committed() {
    let review = "if grep -q unsafe new; then reject Unsafe; else approve; fi";
    let mut team = team(Script::default(), Script::default().on("review", review));
    team.worker("a", &["critic"], &[]);
    team.write("new", "unsafe\n");
    assert_has(
        team.px(&["review-code", "working", "--on-workers", "--fail-on=important"]).code(2).out(),
        "Unsafe",
    );
    assert_eq!(team.git("status --porcelain"), "?? new");
}
