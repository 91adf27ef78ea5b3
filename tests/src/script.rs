//! The scripted agent: a shell script that stands in for a model.

use std::collections::BTreeMap;

/// What a scripted agent does in each step. By default it does each one well.
#[derive(Clone, Debug, Default)]
pub struct Script(BTreeMap<String, String>);

impl Script {
    /// Runs `shell` in `step`. It can use the functions and variables of `agent.sh`.
    #[must_use]
    pub fn on(mut self, step: &str, shell: &str) -> Self {
        self.0.insert(step.to_owned(), shell.to_owned());
        self
    }

    /// An agent that implements by running `shell`, then writes a checkpoint and commits.
    pub fn implementing(shell: &str) -> Self {
        Self::default().on("active", &format!("{shell}\ncheckpoint; commit"))
    }

    /// An agent that does the one slice `one`, whose test wants the file `src/one`.
    pub fn test_first() -> Self {
        Self::default()
            .on("intake", r#"echo '{"summary": "understood"}'"#)
            .on("decompose", r#"echo '{"slices": [{"title": "one", "behavior": "It exists."}]}'"#)
            .on("red", "echo 'test -e src/one' > tests/one.sh")
            .on("verify-red", r#"echo '{"intended": true}'"#)
            .on("green", "touch src/one")
    }

    pub(crate) fn text(&self) -> String {
        let steps = self.0.iter().map(|(step, shell)| format!("{step})\n{shell}\n;;\n"));
        include_str!("agent.sh").replace("# STEPS\n", &steps.collect::<String>())
    }
}
