//! No secret lands.

use px_tests::{Script, World};
use serde_json::json;

use super::crewed;
use crate::support::{Drive, Printed, assert_has};

/// In two parts, so that this file holds no token.
pub(super) const TOKEN: [&str; 2] = ["ghp_", "x7Kq2Lm9Vb4Nz8Rt1Yw6Hs3Df5Gj0PaUcEoI"];
const OWN: &str = "Tr0ub4dor-and-3";

fn doing(shell: &str) -> World {
    let world = crewed(Script::implementing(&shell.replace("TOKEN", &TOKEN.concat())));
    world.configure(json!({"review": {"maxFixRounds": 0}}));
    world
}

fn give_a_key(world: &World) {
    world.sh("mkdir ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id; cp ~/.ssh/id ~/out/id");
}

#[test]
fn a_secret_in_a_change_or_a_message_does_not_land() {
    let own = format!("echo db={OWN} > settings");
    for (shell, said) in [
        ("echo 'token = TOKEN' > settings", "settings holds what looks like a secret (github-pat)"),
        ("printf '\\0\\377 TOKEN' > data", "data holds what looks like a secret"),
        ("ssh-keygen -q -t rsa -N '' -f new", "new holds what looks like a secret (private-key)"),
        ("sed '1d;$d' ~/out/id > bare", "bare holds the user's key"),
        (&own, "settings holds the value of DATABASE_URL"),
        ("touch x; git add x; git commit -qm 'Use TOKEN'", "the message of the commit"),
    ] {
        let world = doing(shell);
        give_a_key(&world);
        let before = world.id("main");
        let users = world.with("DATABASE_URL", format!("postgres://me:{OWN}@db.invalid/app"));
        let err = users.px(&["run", "Work"]).code(2).err();
        assert_has(&err, said);
        assert!(!err.contains(OWN) && !err.contains(TOKEN[1]), "{err}");
        assert_eq!(world.id("main"), before);
    }
}

#[test]
fn it_goes_back_to_the_agent_and_reaches_the_base_in_no_commit_of_a_series() {
    let author = "if once first; then cp ~/out/id key; else echo clean > key; fi; git add key; git commit -qm Key";
    let world = crewed(Script::implementing(author));
    give_a_key(&world);
    world.px(&["run", "Work", "--keep-commits"]).success();
    assert_has(world.prompt("author-active-work"), "key holds the user's key");
    assert!(world.has("key") && !world.git("log --patch main").contains("PRIVATE KEY"));
}

#[test]
fn a_message_that_holds_one_is_asked_for_again() {
    let say = |text: &str| format!(r#"echo '{{"message": "{text}"}}'"#);
    let [first, second] = [say(&format!("Use {}", TOKEN.concat())), say("Use the token")];
    let active =
        format!("touch x; checkpoint; commit; if once first; then {first}; else {second}; fi");
    let world = crewed(Script::default().on("active", &active));
    world.px(&["run", "Work"]).success();
    assert_eq!(world.git("log -1 --format=%s main"), "Use the token");
}

#[test]
fn a_note_has_a_mark_in_its_place() {
    let finding = json!({"severity": "minor", "title": format!("I saw {}", TOKEN.concat())});
    let verdict = json!({"verdict": "approve", "findings": [finding]});
    let world = World::temporary();
    world.crew(Script::default(), Script::default().on("review", &format!("echo '{verdict}'")));
    world.configure(json!({"missions": {"records": "notes"}}));
    world.px(&["run", "Work"]).success();
    assert_has(world.git("notes --ref=px show main"), "I saw [secret]");
}

#[test]
fn a_person_can_allow_a_fixture_and_not_their_own_secret_by_mistake() {
    let shell = "mkdir -p fixtures; echo TOKEN > fixtures/token";
    doing(shell).px(&["run", "Work", "--allow=fixtures/token"]).success();
    let world = doing(shell);
    world.configure(json!({"verification": {"secretFixtures": ["fixtures/"]}}));
    world.px(&["run", "Work"]).success();

    let users = doing(shell);
    let users = users.with("GITHUB_TOKEN", TOKEN.concat());
    let said = users.px(&["run", "Work", "--allow=fixtures/token"]).code(2).err();
    assert_has(said, "holds the value of GITHUB_TOKEN");
}

#[test]
fn an_example_and_a_secret_that_only_moves_are_none() {
    let world = doing("git mv old new; echo ghp_abcdefghijklmnopqrstuvwxyz0123456789 >> new");
    world.commit("Add", &[("old", &format!("{}\n", TOKEN.concat()))]);
    world.px(&["run", "Work"]).success();
}
