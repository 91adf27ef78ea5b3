//! The full-screen interface. It draws the engine's events and answers its questions.
//!
//! One thread draws and takes keys. Anything that may be slow is a [`Job`](job::Job) on a thread of
//! its own, which wakes this one. With nothing to show, every thread sleeps.

mod app;
mod browser;
mod chrome;
mod dialog;
mod field;
mod job;
mod keys;
mod look;
mod pane;
mod screen;
mod screens;
mod tab;
mod terminal;
mod wake;

use std::sync::mpsc;
use std::time::{Duration, Instant};

use px_core::agents::store::FileError;
use px_core::backmerge::{Options, Summary};
use px_core::{Context, Result};

use self::app::App;
use self::job::Engine;
pub(crate) use self::tab::Tab;
use self::terminal::Terminal;
use self::wake::Wake;

const FRAME: Duration = Duration::from_millis(30);
const TICK: Duration = Duration::from_secs(1);

/// Runs until the user leaves. Gives the summary of their last backmerge, if they ran one.
pub(crate) fn run(context: Context, options: Options, tab: Tab) -> Result<Option<Summary>> {
    let (waker, wakes) = mpsc::channel();
    let cancel = context.cancel.clone();
    let stop = waker.clone();
    tokio::spawn(async move {
        cancel.cancelled().await;
        stop.send(Wake::Stop)
    });

    let has_colour = context.host.env.get("NO_COLOR").is_none()
        || anstream::ColorChoice::global() == anstream::ColorChoice::Always;
    let mut app = App::new(Engine::new(context, options, waker.clone())?, tab);
    let shown = Terminal::enter(waker, has_colour)
        .and_then(|mut terminal| show(&mut app, &mut terminal, &wakes));
    if shown.is_err() {
        app.interrupt();
        while !app.is_over() {
            let _ = wakes.recv_timeout(TICK);
            app.update();
        }
    }
    shown.map_err(FileError::io("the terminal".as_ref()))?;
    app.into_outcome()
}

fn show(
    app: &mut App,
    terminal: &mut Terminal,
    wakes: &mpsc::Receiver<Wake>,
) -> std::io::Result<()> {
    let mut next_frame = Instant::now();
    loop {
        app.update();
        if app.is_over() {
            return Ok(());
        }
        let mut wait = next_frame.saturating_duration_since(Instant::now());
        if wait.is_zero() {
            terminal.draw(|frame| app.draw(frame))?;
            next_frame = Instant::now() + FRAME;
            wait = if app.shows_time() { TICK } else { Duration::MAX };
        }
        match wakes.recv_timeout(wait) {
            Ok(Wake::Input(event)) => {
                if keys::name(&event).as_deref() == Some("ctrl-l") {
                    terminal.clear()?;
                }
                if keys::name(&event).as_deref() == Some("ctrl-z") {
                    terminal.suspend()?;
                }
                if let Some(mut program) = app.handle(&event)
                    && let Err(error) = terminal.lend(&mut program)?
                {
                    app.complain(&FileError::io(program.get_program().as_ref())(error).into());
                }
                terminal.read_on();
            }
            Ok(Wake::Warning(text)) => app.warn(&text),
            Ok(Wake::Stop) => app.interrupt(),
            Ok(Wake::Job) | Err(_) => {}
        }
    }
}
