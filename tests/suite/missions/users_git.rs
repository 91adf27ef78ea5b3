//! People go on using git while px runs.

use px_tests::{Script, World};

use super::{approve, assert_no_leftovers, crewed, integrate, state};
use crate::support::{Drive, PX, Printed, assert_has};

const FORGET: &str = "git reflog expire --expire=now --all; git gc -q --prune=now";

async fn approved() -> World {
    let world = crewed(Script::default());
    approve(&world, "Work").await;
    world
}

/// Runs `after` in the user's checkout after each git that px starts. `$GIT` is the real one.
fn after_each_git(world: &World, after: &str) {
    world.root.sh("[ -e bin/real-git ] || mv bin/git bin/real-git");
    let script = format!(
        r#"GIT=${{0%/*}}/real-git; "$GIT" "$@"; code=$?
        [ -z "$IS_PX" ] || [ -n "$PX_STEP" ] || (
            unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE; cd ~/../app; {after}
        ) < /dev/null >> ~/out/said 2>&1
        exit $code"#
    );
    world.program("git", &script);
}

#[tokio::test]
async fn a_commit_of_all_changes_comes_wholly_before_or_after_the_landing() {
    let commit =
        "[ ! -e work.txt ] || [ -e ~/out/done ] || { git commit -qam Mine && touch ~/out/done; }";
    for is_hook in [true, false] {
        let world = approved().await;
        world.write("README.md", "mine\n");
        if is_hook {
            let hook = format!(
                "[ $PWD = {} ] && mkdir ~/out/in || exit 0; {commit}; rm -r ~/out/in",
                world.path.display()
            );
            world.program("hook", &hook);
            world.sh("mkdir -p .git/hooks; cp ../bin/hook .git/hooks/post-index-change");
        } else {
            after_each_git(&world, &commit.replace("git", "$GIT"));
        }
        world.with("IS_PX", "1").px(&["integrate", "work"]).success();
        assert_eq!(world.git("log -2 --format=%s"), "Mine\nWork");
        assert_eq!(world.git("show --format= --name-only"), "README.md");
        assert_no_leftovers(&world);
        // The stand-in tries from the moment at which the files change, and has to wait.
        assert!(is_hook || world.root.read("home/out/said").contains("index.lock"));
    }
}

#[tokio::test]
async fn a_landing_that_a_stash_takes_off_the_base_is_shown_and_lands_again() {
    for again in [["integrate", "work"], ["run", "Work"]] {
        let world = approved().await;
        integrate(&world, "work").await.unwrap();
        let landed = world.id("main");
        // A `git stash` ends with a reset to the commit that it began on.
        world.sh(&format!("git reset -q --hard HEAD~; {FORGET}"));
        world.px(&["clean"]).success();
        world.commit("Later", &[("later", "")]);

        let status = world.px(&["status", "--json"]).success().json();
        assert_eq!(status["missions"][0]["missingFromBase"], landed);
        assert_has(world.px(&["status"]).success().out(), "`px integrate work` lands it again");
        world.px(&again).success();
        assert_eq!(world.git("log --format=%s"), "Work\nLater\nStart");
        assert_eq!(world.calls().len(), 3);
        assert_no_leftovers(&world);
        world.px(&["clean"]).success();
        assert_eq!(world.git("for-each-ref refs/px"), "");
    }
}

#[tokio::test]
async fn a_landing_that_the_user_has_reverted_or_reworded_does_not_come_back() {
    for (edit, now) in
        [("revert --no-edit HEAD", "reverted"), ("commit --amend -m Reworded", "done")]
    {
        let world = approved().await;
        integrate(&world, "work").await.unwrap();
        world.git(edit);
        let tip = world.id("main");
        integrate(&world, "work").await.unwrap();
        assert_eq!((world.id("main"), state(&world, "work")), (tip, now.into()), "{edit}");
    }
}

#[tokio::test]
async fn what_the_user_took_off_the_base_does_not_come_back_with_a_mission() {
    let rewrites = [
        "git reset -q --hard HEAD~2",
        "git rm -q secret.env; git reset -q --soft HEAD~2; git commit -qm Squashed",
        "git rm -q secret.env; git commit -q --amend -m Amended",
        "git rebase -q --onto HEAD~2 HEAD~",
    ];
    for (rewrite, has_reflog) in rewrites.into_iter().flat_map(|it| [(it, true), (it, false)]) {
        let world = crewed(Script::default());
        world.commit("Oops", &[("secret.env", "KEY")]);
        world.commit("More", &[("more", "more")]);
        approve(&world, "Work").await;
        world.sh(&format!("{rewrite}; {}", if has_reflog { ":" } else { FORGET }));
        let base = world.id("main");
        integrate(&world, "work").await.unwrap();
        assert_eq!(world.id("main~"), base, "{rewrite}");
        assert_eq!(
            world.git("diff --name-only main~ main -- ':!missions'"),
            "work.txt",
            "{rewrite}"
        );
        assert_eq!(world.calls().len(), 3, "{rewrite}");
    }
}

#[test]
fn a_collection_at_any_step_costs_no_mission() {
    let world = crewed(Script::default());
    world.gate("test -e work.txt");
    after_each_git(
        &world,
        r#"echo >> ~/out/count; [ $(wc -l < ~/out/count) -lt "$GC_AT" ] || ! mkdir ~/out/collected || $GIT gc -q --prune=now"#,
    );
    world.root.sh("mkdir saved; cp -a app state saved");
    for step in (1..).step_by(3) {
        world.root.sh("rm -rf app state home/out/count home/out/collected; cp -a saved/* .");
        world.with("IS_PX", "1").with("GC_AT", step.to_string()).px(&["run", "Work"]).success();
        assert_eq!(
            world.sh("git log --format=%s; git fsck --no-dangling"),
            "Work\nConfigure\nStart"
        );
        assert_no_leftovers(&world);
        if !world.root.has("home/out/collected") {
            assert!(step > 30);
            break;
        }
    }
}

#[test]
fn two_processes_with_one_request_land_it_once() {
    for _ in 0..8 {
        let world = crewed(Script::default());
        let both = [(); 2].map(|()| world.start(PX, &["run", "same"]));
        let codes = both.map(|mut px| px.wait().unwrap().code());
        assert!(codes.contains(&Some(0)), "{codes:?}");
        assert_eq!(world.sh("git log --format=%s; ls missions"), "same\nStart\nsame");
    }
}

#[test]
fn a_request_that_is_begun_while_its_name_is_chosen_gets_no_second_name() {
    for step in 1..=6 {
        let world = crewed(Script::default());
        let other = format!("IS_PX= '{PX}' draft same; touch ~/out/raced");
        after_each_git(
            &world,
            &format!("echo >> ~/out/count; [ $(wc -l < ~/out/count) != {step} ] || {{ {other}; }}"),
        );
        world.with("IS_PX", "1").px(&["run", "same"]).success();
        assert!(world.root.has("home/out/raced"));
        assert_eq!(world.sh("git log --format=%s; ls missions"), "same\nStart\nsame", "{step}");
        assert_no_leftovers(&world);
    }
}
