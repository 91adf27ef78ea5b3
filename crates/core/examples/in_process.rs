//! Reviews a backmerge with an agent that is Rust code, under a check of your own.
//!
//! `cargo run -p px-core --example in_process -- <repository> <source> <target>`

use std::error::Error;
use std::io::{Write, stdout};
use std::sync::Arc;

use px_core::Context;
use px_core::agents::{Host, InProcessAgent, Step, Task, async_trait};
use px_core::backmerge::{Options, Plan};
use px_core::git::{Change, Repo};
use px_core::review::{self, Candidate, Check, Objection};

/// Yours would send the prompt to a model.
struct Fussy;

#[async_trait]
impl InProcessAgent for Fussy {
    async fn work(
        &self,
        task: &Task,
        prompt: &str,
    ) -> Result<String, Box<dyn Error + Send + Sync>> {
        match task.step {
            Step::Review if prompt.contains("dbg!(") => Ok(r#"{"verdict": "reject"}"#.into()),
            Step::Review => Ok(r#"{"verdict": "approve"}"#.into()),
            _ => Err("I only review".into()),
        }
    }
}

struct NoMigrations;

impl Check for NoMigrations {
    fn inspect(
        &self,
        _: &Repo,
        _: &Candidate,
        changes: &[Change],
    ) -> review::Result<Option<Objection>> {
        let found = changes.iter().find(|change| change.path.as_path().starts_with("migrations"));
        Ok(found.map(|change| Objection::check("no-migrations", change.path.to_string())))
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let [path, source, target] = &args[..] else {
        return Err("usage: in_process <repository> <source> <target>".into());
    };
    let host = Host::of_this_process().ok_or("HOME is not set")?.with_agent("fussy", Fussy);
    let mut context = Context::new(host, &std::path::absolute(path)?);
    context.checks.push(Arc::new(NoMigrations));

    let mut options = Options::default();
    options.source_ref = Some(source.clone());
    options.target_ref = Some(target.clone());
    options.agent = Some("fussy".into());
    options.reviewer = Some("fussy".into());
    let summary = Plan::new(&context, options)?.run().await?;
    writeln!(stdout(), "{} applied, {} failed", summary.applied, summary.failed)?;
    Ok(())
}
