//! Filling in prompts, which are kept as files.

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde::Serialize;

use super::error::{Error, Result};

/// Renders a Jinja template. Untrusted values go through its filter `fence("LABEL")`.
pub fn render(template: &str, values: impl Serialize) -> Result<String> {
    let render = || {
        let mut env = Environment::new();
        env.set_syntax(
            SyntaxConfig::builder().trim_blocks(true).keep_trailing_newline(true).build()?,
        );
        env.set_undefined_behavior(UndefinedBehavior::Strict);
        env.add_filter("fence", |data: &str, label: &str| px_agents::text::fence(label, data));
        env.render_str(template, Serde(values))
    };
    render().map_err(|error| Error::Template(error.to_string()))
}
