//! The keys and types of what the programs print and write, and their exit codes, on one tour.

use anyhow::{Context, Result};
use px_core::schema::Schema;
use px_tests::{Script, Workflow, World};
use serde_json::Value;

use super::offer::Offer;
use crate::programs::Programs;

const MISSIONS: &str = r#"
px doctor --json
px config --json
px setup --json
px agents --json
px agents block spare --until '2099-01-01 00' --json
px agents unblock spare --json
px agents diagnose --agent author --exit-code 1 --stderr README.md --json
px run --all --dry-run --json
px draft task-1 --json
px mission-start task-1 --json
px active task-1 --json
px checkpoint CP-2 review --evidence a b --json -C ../app-task-1
px review task-1 --request-changes More --json
px status --json
px integrate task-1 --json
px handoff task-1 --json
px review task-1 --approve --json
px verify --json
px diff task-1 --json
px rebase task-1 --json
px resolve-conflict task-1 --json
px integrate task-1 --dry-run --json
px integrate task-1 --json
cat missions/task-1/review-state.json
px log task-1 --json
px run task-2 --json
px draft Other --no-agent --json
px abandon other --json
px status unknown --json
px clean --json
px stats --json
px review-code HEAD~2 --fix minor --defer --json
px review-code HEAD~2 --format sarif
px specmap --json
px trust --json
px install claude --json
px uninstall claude --json
"#;

const BACKMERGE: &str = r#"
xab --source-ref main --target-ref release --batch --list-only
xab --source-ref main --target-ref release --batch --dry-run --no-agent
rm -r .backmerge; xab --source-ref main --target-ref release --batch --verify true
cat .backmerge/runs/*/metadata.json
cat .backmerge/runs/*/summary.json
cat .backmerge/runs/*/results.jsonl
cat .backmerge/runs/*/commits/*/attempt-1/*.json
px backmerge --source-ref main --target-ref release --json
"#;

const TEST_FIRST: &str = r#"
px tdd --text Work --json
cat .tmp/.forge/runs/work/state.json
"#;

const REPOSITORIES: &str = r#"
px ecosystem init shop --json
px ecosystem add ../api --json
px ecosystem status --json
cat ecosystem.json
px scout api Why --json
px dispatch api ../web ../absent --prompt Fix --json
px handoff --to api --summary Over --json
px continue --hook -C ../api
px continue --json -C ../api
"#;

const REVIEW: &str = r#"echo '{"verdict": "approve", "findings": [
    {"severity": "minor", "title": "Small", "detail": "Why", "file": "README.md", "line": 1}]}'"#;

pub(super) fn offer(programs: &Programs) -> Result<Offer> {
    let mut offer = Offer::default();
    let tours = [
        (Workflow::Parallel, MISSIONS),
        (Workflow::Backmerge, BACKMERGE),
        (Workflow::Tdd, TEST_FIRST),
        (Workflow::Dispatch, REPOSITORIES),
    ];
    for (workflow, tour) in tours {
        let world = programs.install(World::temporary().with_an_empty_gate())?;
        workflow.prepare(&world);
        if workflow == Workflow::Parallel {
            let author = Script::default().on("apply", "touch mended");
            world.agent("spare", author.clone());
            world.crew(author, Script::default().on("review", REVIEW));
        }
        for (number, line) in tour.trim().lines().enumerate() {
            let output = world.command("sh").args(["-c", line]).output()?;
            let label = format!("{workflow:?} {number}, `{line}`");
            offer.add(format!("{label} ends with {}", output.status));
            for value in serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>() {
                let value = value.with_context(|| format!("{label} printed no JSON"))?;
                let event = value["event"].as_str().unwrap_or_default();
                add_keys(&format!("{label} has {event}"), &value, &mut offer);
            }
        }
    }
    add_schemas(programs, &mut offer)?;
    Ok(offer)
}

fn add_keys(place: &str, value: &Value, offer: &mut Offer) {
    offer.add(place.to_owned());
    match value {
        Value::Null => {}
        Value::Bool(_) => offer.add(format!("{place}: a boolean")),
        Value::Number(_) => offer.add(format!("{place}: a number")),
        Value::String(_) => offer.add(format!("{place}: a string")),
        Value::Array(items) => {
            items.iter().for_each(|item| add_keys(&format!("{place}[]"), item, offer));
        }
        Value::Object(fields) => {
            fields
                .iter()
                .for_each(|(key, inner)| add_keys(&format!("{place}.{key}"), inner, offer));
        }
    }
}

/// The schemas also have the keys and constants that no tour happens to meet.
fn add_schemas(programs: &Programs, offer: &mut Offer) -> Result<()> {
    let world = World::temporary();
    for (name, _) in Schema::ALL.iter().map(|schema| schema.names()) {
        let output = world.command(programs.path("px")).args(["schema", name]).output()?;
        // A release does not know the schemas that came after it.
        let root: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        add_schema(&format!("the schema {name} has "), &root, &[&root], offer);
    }
    Ok(())
}

/// `within` has the root, and then each definition that led here. One may refer to itself.
fn add_schema(place: &str, schema: &Value, within: &[&Value], offer: &mut Offer) {
    let list = |key: &str| schema[key].as_array().into_iter().flatten();
    for constant in list("enum").chain(schema.get("const")) {
        offer.add(format!("{place} = {constant}"));
    }
    for (key, inner) in schema["properties"].as_object().into_iter().flatten() {
        offer.add(format!("{place}.{key}"));
        add_schema(&format!("{place}.{key}"), inner, within, offer);
    }
    let referred = schema["$ref"].as_str().and_then(|to| within[0].pointer(to.strip_prefix('#')?));
    if let Some(definition) = referred.filter(|definition| !within.contains(definition)) {
        add_schema(place, definition, &[within, &[definition]].concat(), offer);
    }
    let members = ["items", "additionalProperties"].into_iter().filter_map(|key| schema.get(key));
    let choices = ["allOf", "anyOf", "oneOf"].into_iter().flat_map(list);
    for inner in members.chain(choices) {
        add_schema(place, inner, within, offer);
    }
}
