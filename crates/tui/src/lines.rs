//! A command without the interface: each target in turn.

use std::io::Write;

use px_core::agents::text::printable;
use px_core::backmerge::{Request, RunEvent, Target};
use px_core::{Context, Exit, Result};

use crate::args::Args;
use crate::{batch, plain};

pub(crate) async fn run(args: &Args, mut context: Context, request: Request) -> Result<Exit> {
    context.observer = plain::observer();
    let targets = request.targets(&context).await?;
    if let [only] = &targets[..] {
        return serve(args, &context, only).await;
    }
    let mut exits = Vec::new();
    for target in &targets {
        let name = target.options().target_ref.as_deref().unwrap_or_default();
        if !args.batch {
            let _ = writeln!(std::io::stdout(), "\nFor {name}:");
        }
        exits.push(match serve(args, &context, target).await {
            Err(error) if context.cancel.is_cancelled() => return Err(error),
            Err(error) => {
                let hint = error.hint().map(|hint| format!("\nhint: {hint}")).unwrap_or_default();
                let _ = writeln!(
                    std::io::stderr(),
                    "{}",
                    printable(&format!("error: {name}: {error}{hint}"))
                );
                if args.batch {
                    batch::print(
                        &mut std::io::stdout(),
                        &RunEvent::TargetFailed { error: error.to_string() },
                        name,
                    );
                }
                Exit::CouldNotRun
            }
            Ok(exit) => exit,
        });
    }
    let all = |exit| exits.iter().all(|other| *other == exit);
    Ok([Exit::Done, Exit::CouldNotRun]
        .into_iter()
        .find(|exit| all(*exit))
        .unwrap_or(Exit::DidNotPass))
}

async fn serve(args: &Args, context: &Context, target: &Target) -> Result<Exit> {
    let plan = target.plan(context).await?;
    if args.list_only {
        if args.batch {
            batch::list(&plan)
        } else {
            plain::list(&plan)
        };
        return Ok(Exit::Done);
    }
    let mut context = plan.context().clone();
    if args.batch {
        context.observer = batch::observer(plan.target_ref().into());
    }
    let summary = target.run(plan.with_context(context)).await?;
    if !args.batch {
        plain::decisions(&summary);
        plain::summary(&summary);
    }
    Ok(summary.exit())
}
