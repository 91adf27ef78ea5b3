//! The form of the `forge` settings, for their schema. Test-first work reads them key by key, so that
//! one wrong value does not cost the others.
#![expect(dead_code, reason = "only the schema of these types is used")]

use std::collections::BTreeMap;

use schemars::JsonSchema;

/// Pi's settings. Its other keys are its own.
#[derive(JsonSchema)]
pub(crate) struct PiSettings {
    forge: Option<ForgeSection>,
}

/// The settings of test-first work.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ForgeSection {
    /// The shell commands that run the tests; by default, the gate or the detected runner.
    test_commands: Option<Vec<String>>,
    /// How long the look-up of a ticket may take, in milliseconds.
    #[schemars(range(min = 1))]
    timeout_ms: Option<u32>,
    /// How often a look-up that fails is tried again.
    #[schemars(range(max = 20))]
    retries: Option<u8>,
    /// How many attempts each phase has.
    #[schemars(range(min = 1, max = 20))]
    max_attempts: Option<u8>,
    /// For each phase, the names of the skills that its agent should use.
    skills: Option<BTreeMap<String, Vec<String>>>,
    /// More paths that are tests or fixtures.
    test_globs: Option<Vec<String>>,
    /// More paths that configure the test runner.
    runner_config_globs: Option<Vec<String>>,
    /// What `--local` tries, in order: `ollama/*`, `lmstudio/*` or `local/*`.
    local_models: Option<Vec<String>>,
}

pub(crate) fn keys() -> Vec<String> {
    let schema = schemars::schema_for!(ForgeSection).to_value();
    schema["properties"].as_object().into_iter().flatten().map(|(key, _)| key.clone()).collect()
}
