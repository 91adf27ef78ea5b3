//! All that px asks of Unix. A port to another system starts here.

#[cfg(not(unix))]
compile_error!("px runs on Linux and macOS; on Windows, use WSL");

mod group;
mod process;

use std::ffi::OsStr;
use std::fs::{Metadata, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

pub use group::ProcessGroup;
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

/// Those of an ordinary new file, before the umask.
pub fn default_permissions() -> Permissions {
    Permissions::from_mode(0o666)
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
