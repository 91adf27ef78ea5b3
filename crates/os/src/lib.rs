//! All that px asks of Unix. A port to another system starts here.

#[cfg(not(unix))]
compile_error!("px runs on Linux and macOS; on Windows, use WSL");

mod folders;
mod group;
#[cfg(target_os = "linux")]
mod mark;
#[cfg(not(target_os = "linux"))]
#[path = "no_mark.rs"]
mod mark;
mod process;
pub mod sandbox;

use std::ffi::{OsStr, OsString};
use std::fs::{Metadata, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

pub use folders::{OpenFolder, open_folders, remove_all};
pub use group::{Load, ProcessGroup};
pub use process::{SHELL, command, detach, ending_signal, is_stop_signal};

/// The path that has exactly these bytes.
pub fn path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// Whether a file's owner may run it, which is the one permission that git records.
pub fn is_executable(file: &Metadata) -> bool {
    file.mode() & 0o100 != 0
}

/// Whether anyone may run a file.
pub fn is_executable_by_anyone(file: &Metadata) -> bool {
    file.mode() & 0o111 != 0
}

/// When a file was last modified, and last changed in any way, in seconds and nanoseconds.
pub fn file_times(file: &Metadata) -> [(i64, i64); 2] {
    [(file.mtime(), file.mtime_nsec()), (file.ctime(), file.ctime_nsec())]
}

/// What all the hard links of a file have in common, and how many there are.
pub fn hard_links(file: &Metadata) -> ((u64, u64), u64) {
    ((file.dev(), file.ino()), file.nlink())
}

/// Gives a file the present time, by the clock of its file system.
pub fn touch(file: &std::fs::File) -> std::io::Result<()> {
    let now = rustix::fs::Timespec { tv_sec: 0, tv_nsec: rustix::fs::UTIME_NOW };
    let times = rustix::fs::Timestamps { last_access: now, last_modification: now };
    Ok(rustix::fs::futimens(file, &times)?)
}

/// Those of an ordinary new file, before the umask.
pub fn default_permissions() -> Permissions {
    Permissions::from_mode(0o666)
}

/// Those of a script that anyone may run.
pub fn script_permissions() -> Permissions {
    Permissions::from_mode(0o755)
}

/// Those of a folder that only its owner may look into.
pub fn private_permissions() -> Permissions {
    Permissions::from_mode(0o700)
}

/// Makes `link` lead to `target`.
pub fn symlink(target: &Path, link: &Path) -> std::io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// `text` as one word of a shell command.
pub fn shell_word(text: &OsStr) -> OsString {
    let parts: Vec<_> = text.as_bytes().split(|byte| *byte == b'\'').collect();
    OsStr::from_bytes(&[b"'", &parts.join(&br"'\''"[..])[..], b"'"].concat()).to_owned()
}

/// Whether this process's user may change what is at `path`, or any folder above it.
pub fn may_change(path: &Path) -> bool {
    path.ancestors().any(|above| rustix::fs::access(above, rustix::fs::Access::WRITE_OK).is_ok())
}

/// Does what a terminal does on Ctrl-Z: it stops this process and the others of its job. It returns
/// when they are continued.
pub fn suspend() -> std::io::Result<()> {
    Ok(rustix::process::kill_current_process_group(rustix::process::Signal::TSTP)?)
}

/// Whether this process runs as the superuser.
pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// Takes over Ctrl-C, termination and hang-up, and gives a future for the first of them.
#[cfg(feature = "signals")]
pub fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}

/// The name of this machine.
pub fn machine_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}
