//! Steps on other machines. Without the feature `workers`, each function here says that it is absent.

use px_agents::CancellationToken;
pub use px_review::job::WorkerStatus;

pub use self::built::{connect, list, serve};

/// How a worker presents itself.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Its name; by default, the machine's.
    pub name: Option<String>,
    /// How many steps it runs at once; by default, one for every two processors.
    pub jobs: Option<usize>,
    /// What gates may ask for.
    pub labels: Vec<String>,
    /// Has a worker that is draining leave its steps to others.
    pub abort: CancellationToken,
}

#[cfg(feature = "workers")]
mod built {
    use std::sync::Arc;

    use px_workers::{API_KEY_VARIABLE, Fleet, WorkerOptions};

    use super::{Options, WorkerStatus};
    use crate::shared::agents;
    use crate::{Context, EventKind, Result};

    async fn fleet(context: &Context) -> Result<Fleet> {
        // It warns of keys that are misspelt.
        agents::launcher(context, None)?;
        let connected = context.cancel.run_until_cancelled(Fleet::connect(&context.host)).await;
        Ok(connected.ok_or(px_agents::Error::Cancelled)?.map_err(px_agents::Error::from)?)
    }

    /// Has the workers in `agents.json` run the agents and gates of `context` from now on.
    pub async fn connect(context: &mut Context) -> Result<()> {
        context.workers = Some(Arc::new(fleet(context).await?));
        context.host.env = context.host.env.clone().without(&[API_KEY_VARIABLE]);
        Ok(())
    }

    /// The workers that are there now.
    pub async fn list(context: &Context) -> Result<Vec<WorkerStatus>> {
        Ok(fleet(context).await?.workers())
    }

    /// Is a worker until `context` is cancelled, and then finishes the steps that it has.
    pub async fn serve(context: &Context, asked: Options) -> Result<()> {
        // Wrong settings, and a server that will not do, show at once.
        fleet(context).await?;
        let mut options = WorkerOptions::new(asked.name.unwrap_or_else(px_os::machine_name));
        let processors = std::thread::available_parallelism().map_or(1, usize::from);
        options.jobs = asked.jobs.unwrap_or(processors / 2);
        options.labels = asked.labels;
        options.drain = context.cancel.clone();
        options.abort = asked.abort;
        options.observer = context.observer.wrap(|line| EventKind::Note(line).into());
        let mut host = context.host.clone();
        host.env = context.child_env();
        Ok(px_workers::serve(host, options).await.map_err(px_agents::Error::from)?)
    }
}

#[cfg(not(feature = "workers"))]
mod built {
    use super::{Options, WorkerStatus};
    use crate::{Context, Result};

    fn absent<T>() -> Result<T> {
        let hint = Some("build it with the feature `workers`".into());
        Err(px_agents::Error::Workers { source: "this px was built without workers".into(), hint }
            .into())
    }

    /// Has the workers in `agents.json` run the agents and gates of `context` from now on.
    pub async fn connect(_context: &mut Context) -> Result<()> {
        absent()
    }

    /// The workers that are there now.
    pub async fn list(_context: &Context) -> Result<Vec<WorkerStatus>> {
        absent()
    }

    /// Is a worker until `context` is cancelled, and then finishes the steps that it has.
    pub async fn serve(_context: &Context, _asked: Options) -> Result<()> {
        absent()
    }
}
