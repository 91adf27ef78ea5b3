//! What gates and reviewers would let through, and still does not land.

use px_tests::{Script, World};
use serde_json::json;

use super::crewed;
use crate::support::{Drive, Printed, assert_has};

fn without_fix_rounds(shell: &str) -> World {
    let world = crewed(Script::implementing(shell));
    world.write(".gitignore", "node_modules/\n");
    world.configure(json!({"review": {"maxFixRounds": 0}}));
    world
}

#[test]
fn a_link_out_of_the_repository_lands_only_if_it_is_allowed() {
    for link in [
        "ln -s ~/out/../../app/node_modules node_modules",
        "ln -s ../app/node_modules node_modules",
        "mkdir d; ln -s .. d/up; ln -s d/up/../app node_modules",
        "ln -s .git/config node_modules",
    ] {
        let world = without_fix_rounds(link);
        world.write("node_modules/left-pad", "mine");
        let said = world.px(&["run", "Work"]).code(2).err();
        assert_has(&said, "node_modules is a link that leads out");
        assert_has(&said, "--allow");
        world.px(&["run", "Work", "--allow=node_modules"]).failure();
        assert_eq!(world.read("node_modules/left-pad"), "mine");
    }
    let world = without_fix_rounds("ln -s /usr/share shared; mkdir d; ln -s ../README.md d/in");
    world.px(&["run", "Work", "--allow=shared"]).success();
}

#[test]
fn a_repository_inside_the_change_goes_back_to_the_agent() {
    let author = "if once nested; then git init -q widget; cd widget; echo code > w; git add w; git commit -qm W; cd ..
        else mv widget/.git ~/out/widget; git rm -q --cached widget; fi";
    let world = crewed(Script::implementing(author));
    world.px(&["run", "Work"]).success();
    assert_has(world.prompt("author-active-work"), "widget is a git repository of its own");
    assert_eq!(world.git("show main:widget/w"), "code");
}

#[test]
fn taking_back_what_the_base_gained_is_an_objection() {
    let numbers = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";
    for (file, text) in [("theirs", "new\n"), ("shared", &*format!("{numbers}theirs\n"))] {
        let author = "sed -i.old s/1/one/ shared; rm shared.old; git reset -q --soft main";
        let world = without_fix_rounds(author);
        world.commit("Share", &[("shared", numbers)]);
        world.px(&["draft", "Work"]).success();
        let theirs = world.commit("Theirs", &[(file, text)]);
        let said = world.px(&["run", "work"]).code(2).err();
        assert_has(said, &format!("takes back what others have changed in {file}"));
        assert_eq!(world.id("main"), theirs);
    }
}

#[test]
fn building_on_what_the_base_gained_is_none() {
    let author = "git merge -q --no-edit main; echo own >> edited; git mv moved elsewhere";
    let world = without_fix_rounds(author);
    world.px(&["draft", "Work"]).success();
    world.commit("Theirs", &[("edited", "theirs\n"), ("moved", "moved\n")]);
    world.px(&["run", "work"]).success();
    assert_eq!(world.git("show main:edited main:elsewhere"), "theirs\nown\nmoved");
}

#[test]
fn a_submodule_address_of_the_agent_s_choosing_is_neither_fetched_nor_landed() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let address = format!("http://{}/lib.git", server.local_addr().unwrap());
    let world = without_fix_rounds(&format!(
        "git config -f .gitmodules submodule.lib.path lib; git config -f .gitmodules submodule.lib.url {address}
         mkdir lib; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),lib"
    ));
    for command in ["run", "integrate"] {
        let said = world.px(&[command, "work"]).failure().err();
        assert!(command != "run" || said.contains(&format!("names {address}")), "{said}");
    }
    assert!(server.accept().is_err() && !world.has(".gitmodules"));
}
