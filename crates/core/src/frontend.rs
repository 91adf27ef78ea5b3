//! What `px` and `xab` both do around the engine. Nothing else here calls into this module.

use std::io::{IsTerminal, Write};
use std::process::ExitCode;
use std::sync::Arc;

use anstyle::{AnsiColor, Style};
use px_agents::store::FileError;
use px_agents::text::printable;
use px_agents::{CancellationToken, Clock, Environment, Host};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::time::Uptime;
use tracing_subscriber::layer::SubscriberExt;

use crate::{Asker, Context, Error, Event, Exit, Level, Question, Result};

/// Runs `command` with a context made from this process: its environment, clock and folder, and
/// its signals as cancellation. An error is written to `stderr`.
pub fn run(stderr: &mut dyn Write, command: impl AsyncFnOnce(Context) -> Result<Exit>) -> ExitCode {
    let run = || {
        let cwd = std::env::current_dir().map_err(FileError::io(".".as_ref()))?;
        let env: Environment = std::env::vars_os().collect();
        let context =
            Context::new(Host::new(env, Clock::system(), &cwd).ok_or(Error::NoHome)?, &cwd);
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
        let runtime = runtime.map_err(FileError::io(&cwd))?;
        let cancel = context.cancel.clone();
        let result = runtime.block_on(async {
            let signal = px_os::stop_signal().map_err(FileError::io(&cwd))?;
            let cancel = cancel.clone();
            tokio::spawn(async move {
                signal.await;
                cancel.cancel();
            });
            command(context).await
        });
        // A thread may still be waiting for an answer on stdin.
        runtime.shutdown_background();
        // Ctrl-C also reaches a git that is fetching, which then fails in its own words.
        result.map_err(|error| {
            if cancel.is_cancelled() { px_agents::Error::Cancelled.into() } else { error }
        })
    };
    let exit = run().unwrap_or_else(|error| {
        let _ = writeln!(stderr, "{}", error_text(&error));
        error.exit()
    });
    exit.into()
}

/// A token that is cancelled by the first signal after `first` was.
pub fn on_another_signal(first: &CancellationToken) -> CancellationToken {
    let second = CancellationToken::new();
    let first = first.clone();
    let token = second.clone();
    tokio::spawn(async move {
        first.cancelled().await;
        if let Ok(signal) = px_os::stop_signal() {
            signal.await;
            token.cancel();
        }
    });
    second
}

/// Has all output coloured if `FORCE_COLOR` asks for that. It wins over `NO_COLOR`, and over a pipe.
pub fn follow_force_color() {
    if std::env::var_os("FORCE_COLOR").is_some_and(|value| !value.is_empty() && value != "0") {
        anstream::ColorChoice::Always.write_global();
    }
}

/// Writes diagnostics to stderr: px's own at `verbosity` 1 or 2, and whatever `PX_LOG` asks for, such
/// as `debug` or `px_git=trace`.
pub fn show_diagnostics(verbosity: u8) {
    let asked = std::env::var("PX_LOG").unwrap_or_default();
    let level = match verbosity {
        0 if asked.trim().is_empty() => return,
        0 => LevelFilter::OFF,
        1 => LevelFilter::DEBUG,
        _ => LevelFilter::TRACE,
    };
    let mut filter = Targets::new().with_target("px_", level);
    if !asked.trim().is_empty() {
        match asked.trim().parse::<Targets>() {
            // Other libraries' diagnostics may show credentials, so a bare level is px's alone.
            Ok(asked) => {
                let own = asked.default_level().map_or(level, |asked| asked.max(level));
                filter = filter.with_target("px_", own).with_targets(asked);
            }
            Err(problem) => {
                drop(writeln!(std::io::stderr(), "warning: PX_LOG is ignored: {problem}"))
            }
        }
    }
    // Another crate turns its colours on, whatever stderr is.
    let lines = tracing_subscriber::fmt::layer().with_ansi(false);
    let lines = lines.with_writer(std::io::stderr).with_timer(Uptime::default());
    // A program that embeds px may have a subscriber of its own.
    let _ = tracing::subscriber::set_global_default(
        tracing_subscriber::registry().with(lines).with(filter),
    );
}

/// Asks on this process's terminal, if its stdin is one.
pub fn terminal() -> Option<Arc<dyn Asker>> {
    struct Terminal;

    #[async_trait::async_trait]
    impl Asker for Terminal {
        async fn answer(&self, question: &Question) -> Option<String> {
            write!(std::io::stderr(), "{} ", printable(&question.to_string())).ok()?;
            tokio::task::spawn_blocking(|| std::io::stdin().lines().next()?.ok()).await.ok()?
        }
    }
    std::io::stdin().is_terminal().then(|| Arc::new(Terminal) as _)
}

/// An error and its hint, styled for a terminal.
pub fn error_text(error: &Error) -> String {
    let red = AnsiColor::Red.on_default().bold();
    let cyan = AnsiColor::Cyan.on_default().bold();
    let hint = error.hint().map(|hint| format!("\n{cyan}hint:{cyan:#} {}", printable(&hint)));
    format!("{red}error:{red:#} {}{}", printable(&error.to_string()), hint.unwrap_or_default())
}

/// An event, styled for a terminal. What others printed is set off, so it cannot pass for px's.
pub fn event_text(event: &Event) -> String {
    let dim = Style::new().dimmed();
    let yellow = AnsiColor::Yellow.on_default().bold();
    match event.level() {
        Level::Output => format!("{dim}  | {}{dim:#}", event.to_string().replace('\n', "\n  | ")),
        Level::Progress => event.to_string(),
        Level::Warning => format!("{yellow}warning:{yellow:#} {event}"),
    }
}

/// Rows as aligned columns, with control characters removed.
pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let clean = |cell: String| printable(&cell).replace(['\n', '\t'], " ");
    let rows = std::iter::once(header.map(str::to_owned)).chain(rows);
    let rows: Vec<_> = rows.map(|row| row.map(clean)).collect();
    let width = |cell: &str| unicode_width::UnicodeWidthStr::width(cell);
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| width(&row[column])).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells = row
            .iter()
            .zip(widths)
            .map(|(cell, wide)| cell.clone() + &" ".repeat(wide - width(cell)));
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
