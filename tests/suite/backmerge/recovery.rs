//! Kills, races and clones that lack something.

use px_tests::{Script, World};

use super::{REFS, WORK, conflicting, diverged, plan};
use crate::support::{Drive, Printed, XAB, assert_has, eventually};

#[test]
fn a_run_that_is_killed_again_and_again_applies_each_commit_once() {
    // With a gate each commit lands alone, and with none they land together.
    kill_again_and_again(&["--verify=true"], |world, _| {
        world.read(&format!(".git/refs/heads/{WORK}"))
    });
    let is_far = |world: &World, commit: &str| {
        world.sh(&format!("ls .backmerge/runs/*/commits/{commit} 2>/dev/null || true"))
    };
    kill_again_and_again(&[], is_far);
}

/// Each run is killed soon after its `progress` has changed. That is given a later commit each time.
fn kill_again_and_again(flags: &[&str], progress: impl Fn(&World, &str) -> String) {
    const COMMITS: usize = 40;
    let world = diverged();
    // Each commit adds the same line, so that one applied twice would show.
    world.sh(&format!("for n in $(seq {COMMITS}); do echo again >> log; git add log; git commit -qm \"Step $n\"; done"));
    let args = [&REFS[..], &["--batch", "--no-agent"], flags].concat();
    let mut random = fastrand::Rng::with_seed(3);
    for back in (0..COMMITS).step_by(5).rev() {
        let commit = world.id(&format!("main~{back}"));
        let before = progress(&world, &commit);
        let mut xab = world.start(XAB, &args);
        let start = std::time::Instant::now();
        while progress(&world, &commit) == before && xab.try_wait().unwrap().is_none() {
            assert!(start.elapsed().as_secs() < 120);
        }
        std::thread::sleep(std::time::Duration::from_micros(random.u64(..4000)));
        xab.kill().unwrap();
        xab.wait().unwrap();
    }
    let ran = world.xab(&args).success();
    assert_eq!(ran.out().matches(r#""event":"decision""#).count(), COMMITS);
    assert_eq!(
        world.git(&format!("log --format=%s release..{WORK} | sed 's/backmerge: //'")),
        world.git("log --format=%s release..main")
    );
    assert_eq!(world.id(&format!("{WORK}:log")), world.id("main:log"));
}

#[test]
fn a_resumed_run_does_not_pay_for_a_decision_twice() {
    let world = diverged();
    let critic = "if [ -e b ] && once second; then sleep 600; fi; approve";
    world.crew(Script::default(), Script::default().on("review", critic));
    world.commit("One", &[("a", "")]);
    world.commit("Two", &[("b", "")]);
    let mut xab = world.start(XAB, &REFS);
    eventually("the second review runs", || world.root.has("records/once-second"));
    xab.kill().unwrap();
    xab.wait().unwrap();
    world.xab(&REFS).success();
    assert_eq!((world.calls().len(), world.sh("ls .backmerge/runs | wc -l").trim()), (3, "1"));
    assert_eq!(world.git("worktree list | wc -l").trim(), "1");
}

#[test]
fn a_resumed_run_tries_again_where_an_agent_failed_just_before_the_end() {
    let world = diverged();
    let critic = "if once full; then exit 1; fi; if once end; then kill -9 $PPID; fi; approve";
    world.guarded().crew(Script::default(), Script::default().on("review", critic));
    world.commit("One", &[("a", "")]);
    world.commit("Two", &[("b", "")]);
    world.xab(&REFS).interrupted();
    assert_has(world.xab(&REFS).success().err(), "resuming");
    assert_eq!(world.git(&format!("diff --name-only release {WORK}")), "a\nb");
}

#[test]
fn an_agent_that_is_cut_off_goes_on_from_its_work() {
    for signal in ["TERM", "KILL"] {
        let world = diverged();
        let apply = format!(
            "if once cut; then keep_both_sides; touch half; kill -{signal} $PPID; sleep 600; fi"
        );
        world.guarded().crew(Script::default().on("apply", &apply), Script::default());
        conflicting(&world);
        world.xab(&REFS).failure();
        world.xab(&REFS).success();
        assert_eq!(world.git(&format!("diff --name-only release {WORK}")), "f\nhalf", "{signal}");
        assert_eq!(world.git("for-each-ref refs/px"), "");
    }
}

#[test]
fn a_merge_that_loses_its_folder_to_a_collection_is_made_again() {
    let world = diverged();
    world.crew(Script::default(), Script::default());
    conflicting(&world);
    world.root.sh("mv bin/git bin/real-git");
    let fails_once = r#"case "$*" in *merge-tree*) if mkdir ~/out/failed 2>/dev/null; then
        echo 'error: unable to create temporary file: No such file or directory' >&2; exit 128
        fi ;; esac; exec "${0%/*}/real-git" "$@""#;
    world.program("git", fails_once);
    world.xab(&REFS).success();
    assert!(world.root.has("home/out/failed"));
}

#[test]
fn saved_work_is_kept_until_its_commit_is_decided() {
    let world = diverged();
    world
        .guarded()
        .crew(Script::default().on("apply", "touch half; kill -9 $PPID"), Script::default());
    let conflict = conflicting(&world);
    world.commit("Clean", &[("c", "")]);
    world.xab(&REFS).interrupted();
    world.xab(&[REFS[0], REFS[1], "--commit=main"]).success();
    assert_has(world.git("for-each-ref refs/px"), &conflict);
    world.xab(&[REFS[0], REFS[1], "--skip", &conflict]).success();
    assert_eq!(world.sh("git for-each-ref refs/px; ls .git/px/backmerge/*"), "lock\nmemory.json");
}

#[test]
fn a_signal_that_reaches_xab_and_its_gate_together_is_an_interruption() {
    let gate = "--verify=[ -e ~/out/go ] || { echo $$ > ~/out/pid; mv ~/out/pid ~/out/gate; exec sleep 600; }";
    let args = [REFS[0], REFS[1], "--no-agent", gate];
    for _ in 0..5 {
        let world = diverged();
        world.commit("Clean", &[("c", "")]);
        let mut xab = world.start(XAB, &args);
        eventually("the gate runs", || world.root.has("home/out/gate"));
        world.sh(&format!("kill -TERM $(cat ~/out/gate) {}", xab.id()));
        assert_eq!(xab.wait().unwrap().code(), Some(130));
        assert!(!world.sh("cat .backmerge/runs/*/results.jsonl").contains("failed"));

        world.root.write("home/out/go", "");
        world.xab(&args).success();
        assert_eq!(
            world.sh(&format!("ls .backmerge/runs | wc -l; git log -1 --format=%s {WORK}")).trim(),
            "1\nbackmerge: Clean"
        );
    }
}

#[test]
fn a_commit_that_someone_adds_to_the_work_branch_survives() {
    let world = diverged();
    world.unconfined();
    let intrude = format!(
        "cd ~/../app; git update-ref refs/heads/{WORK} $(git commit-tree -p {WORK} -m Theirs {WORK}^{{tree}})"
    );
    world.crew(
        Script::default(),
        Script::default().on("review", &format!("if once race; then {intrude}; fi; approve")),
    );
    world.commit("Ours", &[("a", "")]);
    assert_has(world.xab(&REFS).success().err(), "moved");
    assert_eq!(world.git(&format!("log --format=%s release..{WORK}")), "backmerge: Ours\nTheirs");
}

#[tokio::test]
async fn a_work_branch_that_is_checked_out_is_refused() {
    let world = diverged();
    world.commit("Clean", &[("c", "")]);
    world.git(&format!("worktree add -q -b {WORK} ../elsewhere release"));
    let refused = plan(&world, |options| options.no_agent = true).unwrap().run().await.unwrap_err();
    assert_has(refused, "is checked out in");
    assert_eq!(world.id(WORK), world.id("release"));
}

#[test]
fn a_thin_clone_says_what_it_lacks_and_fetches_it_when_asked_to() {
    let world: World = diverged();
    world.commit("Old", &[("old", "soon gone")]);
    world.sh(
        "git rm -q old; git commit -qm Gone; git checkout -q release; git merge -q --no-edit main",
    );
    world.git("checkout -q main");
    world.commit("Fix", &[("f", &crate::support::lines(&[(25, "fixed")]))]);
    world.git("config uploadpack.allowFilter true");
    let clones = [
        ("shallow", "--depth=1 --no-single-branch", "--unshallow"),
        ("blobless", "--filter=blob:none", "`--fetch`"),
        ("treeless", "--filter=tree:0", "fetch"),
    ];
    for (name, flags, remedy) in clones {
        world.root.git(&format!("clone -q {flags} file://$PWD/app {name}; git -C {name} branch -q release origin/release"));
        let clone = world.root.at(name);
        let refused = clone.xab(&[REFS[0], REFS[1], "--no-agent"]).failure();
        assert_has(refused.err(), remedy);
        assert_has(
            clone.xab(&[REFS[0], REFS[1], "--no-agent", "--fetch"]).success().out(),
            "1 applied",
        );
        let absent = clone.git("rev-list --objects --missing=print --quiet --all");
        assert_eq!(absent.is_empty(), name == "shallow", "older files are not fetched");
    }
}

#[test]
fn a_run_of_unchecked_picks_is_one_pack_and_one_move_of_the_branch() {
    let world = diverged();
    world.sh("for n in $(seq 40); do echo $n > f$n; git add f$n; git commit -qm $n; echo x >> f$n; git commit -qam more; done");
    world.git("repack -adq");
    world.xab(&[REFS[0], REFS[1], "--no-agent"]).success();
    assert_has(world.git("count-objects -v"), "count: 0\n");
    assert_has(world.git("count-objects -v"), "packs: 2\n");
    assert_eq!(world.git(&format!("reflog {WORK} --grep-reflog=^px --format=%H")), world.id(WORK));
    assert_eq!(world.git(&format!("diff --name-only main {WORK}; git fsck --no-dangling")), "f");
    assert_eq!(
        world.sh("ls .backmerge/runs/*/commits/*/attempt-1/applied.patch").lines().count(),
        80
    );
}
