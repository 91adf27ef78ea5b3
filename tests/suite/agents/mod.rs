use px_core::agents::{CancellationToken, Launcher, Observer, Reply, Result, Step, Task};
use px_core::{EventKind, agents};
use px_tests::Dir;

use crate::support::{Drive, Said};

mod acp;
mod adapters;
mod blocklist;
mod failover;
mod limits;
mod supervision;

fn launcher(dir: &Dir) -> (Launcher, Said) {
    let (context, said) = dir.context();
    let observer: Observer<agents::Event> =
        context.observer.wrap(|event| EventKind::Agent(event).into());
    (Launcher::new(context.host, CancellationToken::new()).unwrap().observed_by(observer), said)
}

fn task(dir: &Dir, step: Step) -> Task {
    Task::new(step, &dir.path, "the prompt".into())
}

async fn launch(dir: &Dir, step: Step) -> Result<Reply> {
    launcher(dir).0.run(&task(dir, step)).await
}
