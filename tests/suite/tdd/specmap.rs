use px_tests::World;
use serde_json::json;

use crate::support::{Drive, Printed, assert_has};

const FEATURE: &str = "\u{feff}Feature: Cart  \r\n\r\n  # A comment\r\n  @smoke\r\n  Scenario: Adding an item\r\n    Given a cart\r\n\r\n\
    \x20 @scenario-mine\r\n  Scenario: Reworded since\r\n    Given a cart\r\n\r\n  Rule: Totals\r\n\r\n\
    \tScenario Outline: Total includes tax\r\n\t  Given <n>\r\n\t  Examples:\r\n\t    | n |\r\n\t    | 1 |\r\n\r\n\
    \x20   Scenario: Adding an item\r\n      Given more\r\n\r\n    Scenario: Paying by card\r\n      When I pay";

#[test]
fn tags_are_added_and_nothing_else_and_only_certain_matches_count() {
    let world = World::temporary();
    world.write("features/cart.feature", FEATURE);
    world.write(
        "tests/test_cart.py",
        "def test_adding_an_item(): pass\ndef test_total_excludes_tax(): pass\n",
    );
    world.write("tests/e2e/test_shop.py", "def test_adding_an_item(): pass\n");
    world.write("src/lib.rs", "// @scenario-mine\n#[test]\nfn anything() {}\n");
    world.px(&["specmap", "--check"]).code(2);
    assert_eq!(world.read("features/cart.feature"), FEATURE);

    let map = world.px(&["specmap", "--json"]).success().json();
    let scenarios = map["scenarios"].as_array().unwrap().iter();
    let found: Vec<_> = scenarios
        .map(|scenario| json!([scenario["tag"], scenario["coverage"], scenario["tests"]]))
        .collect();
    let wanted = json!([
        ["scenario-adding-an-item", "covered", ["tests/test_cart.py::test_adding_an_item"]],
        ["scenario-mine", "covered", ["src/lib.rs"]],
        [
            "scenario-total-includes-tax",
            "ambiguous",
            ["tests/test_cart.py::test_total_excludes_tax"]
        ],
        ["scenario-adding-an-item-2", "covered", ["tests/test_cart.py::test_adding_an_item"]],
        ["scenario-paying-by-card", "uncovered", []],
    ]);
    assert_eq!(json!(found), wanted);
    assert_eq!(
        world.read("tests/test_cart.py"),
        "# @scenario-adding-an-item @scenario-adding-an-item-2\ndef test_adding_an_item(): pass\n\
         def test_total_excludes_tax(): pass\n"
    );
    let tagged = world.read("features/cart.feature");
    assert_has(&tagged, "\r\n\t@scenario-total-includes-tax\r\n\tScenario Outline");
    let is_new = |line: &&str| {
        map["missingTags"].as_array().unwrap().contains(&json!(line.trim().trim_start_matches('@')))
    };
    assert_eq!(
        tagged.split_inclusive('\n').filter(|line| !is_new(line)).collect::<String>(),
        FEATURE
    );

    assert_has(
        world.px(&["specmap", "--uncovered"]).success().out(),
        "Paying by card\n  When I pay",
    );
    assert_eq!(world.read("features/cart.feature"), tagged);
    world.write(
        "tests/test_more.py",
        "# @scenario-total-includes-tax @scenario-paying-by-card\ndef test_both(): pass\n",
    );
    world.px(&["specmap", "--check"]).success();
}

#[test]
fn a_feature_that_does_not_parse_is_named_and_no_file_changes() {
    let world = World::temporary();
    world.write("features/a.feature", FEATURE);
    world.write("features/b.feature", "Scenario: no feature\n");
    assert_has(world.px(&["specmap"]).code(1).err(), "b.feature");
    assert_eq!(world.read("features/a.feature"), FEATURE);
}

#[test]
fn a_tagged_test_keeps_its_scenario_when_either_is_renamed() {
    let world = World::temporary();
    world.write(
        "features/a.feature",
        "Feature: A\n  Scenario: It adds up\n  Scenario: It takes away\n",
    );
    let file = |first: &str, second: &str| {
        format!("\u{feff}{first}test('adds up', f)\r\n\r\n{second}  it('takes away', f)")
    };
    world.write("a.test.js", file("", ""));
    world.px(&["specmap"]).success();
    let tagged = file("// @scenario-it-adds-up\r\n", "  // @scenario-it-takes-away\r\n");
    assert_eq!(world.read("a.test.js"), tagged);
    world.write("a.test.js", tagged.replace("adds up", "sums"));
    world.px(&["specmap", "--check"]).success();
}
