//! Taking the terminal over, and always giving it back.

use std::io::{self, BufWriter, Stdout};
use std::mem::ManuallyDrop;
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};

use ratatui::Frame;
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste};
use ratatui::crossterm::style::{Print, force_color_output};
use ratatui::crossterm::terminal::{
    BeginSynchronizedUpdate, EndSynchronizedUpdate, EnterAlternateScreen, LeaveAlternateScreen,
    disable_raw_mode, enable_raw_mode,
};
use ratatui::crossterm::{cursor, execute, queue};
use ratatui::style::Color;

use super::wake::Wake;

/// Buttons and the wheel alone. crossterm's own command also reports each movement of the pointer.
const MOUSE_ON: &str = "\x1b[?1000h\x1b[?1006h";
const MOUSE_OFF: &str = "\x1b[?1006l\x1b[?1000l";

static IS_TAKEN: AtomicBool = AtomicBool::new(false);

pub(super) struct Terminal {
    /// Never dropped: ratatui would write to a terminal that may have gone, and panic.
    screen: ManuallyDrop<ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>>,
    has_colour: bool,
    read_on: Sender<()>,
}

impl Terminal {
    /// Each input goes to `waker`. The next is not read before [`Self::read_on`], so that a program
    /// that is lent the terminal gets every key.
    pub(super) fn enter(waker: Sender<Wake>, has_colour: bool) -> io::Result<Self> {
        let report = std::panic::take_hook();
        let stop = waker.clone();
        std::panic::set_hook(Box::new(move |panic| {
            give_back();
            report(panic);
            let _ = stop.send(Wake::Stop);
        }));

        // Left to itself, crossterm follows NO_COLOR by resetting bold and reverse too.
        force_color_output(true);
        let (read_on, permits) = mpsc::channel();
        let backend = CrosstermBackend::new(BufWriter::with_capacity(64 << 10, io::stdout()));
        let terminal = Self {
            screen: ManuallyDrop::new(ratatui::Terminal::new(backend)?),
            has_colour,
            read_on,
        };
        take()?;
        std::thread::spawn(move || {
            while let Ok(event) = event::read() {
                if waker.send(Wake::Input(event)).is_err() || permits.recv().is_err() {
                    return;
                }
            }
            let _ = waker.send(Wake::Stop);
        });
        Ok(terminal)
    }

    pub(super) fn read_on(&self) {
        let _ = self.read_on.send(());
    }

    pub(super) fn draw(&mut self, render: impl FnOnce(&mut Frame)) -> io::Result<()> {
        if !IS_TAKEN.load(Ordering::SeqCst) {
            return Err(io::Error::other("it was given back after a panic"));
        }
        queue!(self.screen.backend_mut(), BeginSynchronizedUpdate)?;
        self.screen.draw(|frame| {
            render(frame);
            if !self.has_colour {
                frame.buffer_mut().content.iter_mut().for_each(|cell| cell.fg = Color::Reset);
            }
        })?;
        execute!(self.screen.backend_mut(), EndSynchronizedUpdate)
    }

    /// Has the next frame drawn whole.
    pub(super) fn clear(&mut self) -> io::Result<()> {
        let size = self.screen.size()?;
        self.screen.resize(size.into())
    }

    /// Stops px as Ctrl-Z stops any program, until the shell has it go on.
    pub(super) fn suspend(&mut self) -> io::Result<()> {
        give_back();
        px_os::suspend()?;
        take()?;
        self.clear()
    }

    /// Runs a shell or an editor in the interface's place. The inner error is the program's.
    pub(super) fn lend(&mut self, program: &mut Command) -> io::Result<io::Result<ExitStatus>> {
        give_back();
        let status = program.status();
        take()?;
        self.clear()?;
        Ok(status)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        give_back();
    }
}

fn take() -> io::Result<()> {
    IS_TAKEN.store(true, Ordering::SeqCst);
    enable_raw_mode()?;
    execute!(io::stdout(), EnterAlternateScreen, Print(MOUSE_ON), EnableBracketedPaste)
}

fn give_back() {
    if IS_TAKEN.swap(false, Ordering::SeqCst) {
        let _ = execute!(
            io::stdout(),
            EndSynchronizedUpdate,
            DisableBracketedPaste,
            Print(MOUSE_OFF),
            LeaveAlternateScreen,
            cursor::Show
        );
        let _ = disable_raw_mode();
    }
}
