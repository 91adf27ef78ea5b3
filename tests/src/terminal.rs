//! A program in a pseudo-terminal, and the screen that a person would see.

use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use crate::Dir;

const FRAME_BEGINS: &[u8] = b"\x1b[?2026h";
const FRAME_ENDS: &[u8] = b"\x1b[?2026l";
/// It only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(120);

struct Seen {
    parser: vt100::Parser,
    bytes: Vec<u8>,
    /// How many of the bytes are on the screen. A frame gets there whole.
    shown: usize,
}

/// The program is ended when this is dropped.
pub struct Terminal {
    master: Box<dyn MasterPty + Send>,
    keys: Box<dyn Write + Send>,
    child: Box<dyn Child + Send + Sync>,
    seen: Arc<Mutex<Seen>>,
    reader: Option<std::thread::JoinHandle<()>>,
}

fn size((cols, rows): (u16, u16)) -> (PtySize, NonZeroU16, NonZeroU16) {
    let size = PtySize { rows, cols, ..PtySize::default() };
    (size, rows.try_into().unwrap(), cols.try_into().unwrap())
}

impl Terminal {
    /// Starts `command` in `dir`, on a screen of so many columns and rows.
    pub fn start(dir: &Dir, command: &[&str], columns_and_rows: (u16, u16)) -> Self {
        let (size, rows, columns) = size(columns_and_rows);
        let pair = native_pty_system().openpty(size).unwrap();
        let mut builder = CommandBuilder::from_argv(command.iter().map(Into::into).collect());
        builder.env_clear();
        builder.env("TERM", "xterm-256color");
        builder.env("SHELL", "/bin/sh");
        dir.env.iter().for_each(|(name, value)| builder.env(name, value));
        builder.cwd(&dir.path);
        let child = pair.slave.spawn_command(builder).unwrap();

        let parser = vt100::Parser::new(rows, columns, 0);
        let seen = Arc::new(Mutex::new(Seen { parser, bytes: Vec::new(), shown: 0 }));
        let mut output = pair.master.try_clone_reader().unwrap();
        let shared = Arc::clone(&seen);
        let reader = std::thread::spawn(move || {
            let mut buffer = [0; 8192];
            while let Ok(length @ 1..) = output.read(&mut buffer) {
                let Seen { parser, bytes, shown } = &mut *shared.lock().unwrap();
                bytes.extend_from_slice(&buffer[..length]);
                let new = &bytes[*shown..];
                let last = |mark: &[u8]| new.windows(mark.len()).rposition(|part| part == mark);
                let open = last(FRAME_BEGINS).filter(|begins| Some(*begins) > last(FRAME_ENDS));
                let whole = &new[..open.unwrap_or(new.len())];
                parser.process(whole);
                *shown += whole.len();
            }
        });
        let keys = pair.master.take_writer().unwrap();
        Self { master: pair.master, keys, child, seen, reader: Some(reader) }
    }

    /// Types `keys`.
    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keys.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Waits until the screen has `text`.
    #[track_caller]
    pub fn sees(&mut self, text: &str) -> &mut Self {
        self.until(text, |screen| screen.contains(text))
    }

    /// Waits until the screen no longer has `text`.
    #[track_caller]
    pub fn loses(&mut self, text: &str) -> &mut Self {
        self.until(&format!("no {text}"), |screen| !screen.contains(text))
    }

    /// Waits until the screen's text is as wanted.
    #[track_caller]
    pub fn until(&mut self, what: &str, is_wanted: impl Fn(&str) -> bool) -> &mut Self {
        let start = Instant::now();
        while !is_wanted(&self.text()) {
            let is_over = self.reader.as_ref().is_none_or(|reader| reader.is_finished());
            let text = self.text();
            assert!(
                is_wanted(&text) || !is_over && start.elapsed() < PATIENCE,
                "expected `{what}` in:\n{text}"
            );
            std::thread::sleep(Duration::from_millis(5));
        }
        self
    }

    /// Changes the number of columns and rows. The screen is blank until it is drawn again.
    pub fn resize(&mut self, columns_and_rows: (u16, u16)) -> &mut Self {
        let (size, rows, columns) = size(columns_and_rows);
        let mut seen = self.seen.lock().unwrap();
        seen.parser.screen_mut().set_size(rows, columns);
        seen.parser.process(b"\x1b[2J");
        self.master.resize(size).unwrap();
        drop(seen);
        self
    }

    /// The screen as it is now.
    pub fn screen(&self) -> vt100::Screen {
        self.seen.lock().unwrap().parser.screen().clone()
    }

    /// The screen's rows.
    pub fn text(&self) -> String {
        let screen = self.screen();
        screen.rows(0, screen.size().1.get()).map(|row| format!("{}\n", row.trim_end())).collect()
    }

    /// All that the program has written, escape sequences included.
    pub fn written(&self) -> String {
        String::from_utf8_lossy(&self.seen.lock().unwrap().bytes).into_owned()
    }

    /// The terminal's line settings, for comparing.
    pub fn modes(&self) -> String {
        format!("{:?}", self.master.get_termios().unwrap().local_flags)
    }

    /// The program's process id.
    pub fn pid(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    /// Waits for the program to end, and gives its exit code.
    #[track_caller]
    pub fn exit_code(&mut self) -> u32 {
        let start = Instant::now();
        while self.child.try_wait().unwrap().is_none() {
            assert!(start.elapsed() < PATIENCE, "it still runs:\n{}", self.text());
            std::thread::sleep(Duration::from_millis(5));
        }
        self.reader.take().into_iter().for_each(|reader| reader.join().unwrap());
        self.child.wait().unwrap().exit_code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
    }
}
