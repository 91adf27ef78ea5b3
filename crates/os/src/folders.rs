//! Folders that another process has had: it may have left them read-only, as Go and Bazel do.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

const OWNER_MAY_ALL: u32 = 0o700;

/// Lets the owner list and change `folder` and every folder in it. No link is followed.
pub fn open_folders(folder: &Path) {
    let mut pending = vec![folder.to_owned()];
    while let Some(folder) = pending.pop() {
        let Some(found) = folder.symlink_metadata().ok().filter(|it| it.is_dir()) else { continue };
        let mode = found.permissions().mode();
        if mode & OWNER_MAY_ALL != OWNER_MAY_ALL {
            // What stays closed shows when it is removed.
            let _ = std::fs::set_permissions(&folder, Permissions::from_mode(mode | OWNER_MAY_ALL));
        }
        let inside = folder.read_dir().into_iter().flatten().flatten();
        let folders = inside.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir()));
        pending.extend(folders.map(|it| it.path()));
    }
}

/// Removes a file, a link, or a folder with all that is in it. It need not exist.
pub fn remove_all(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Ok(found) if found.is_dir() => std::fs::remove_dir_all(path).or_else(|_| {
            open_folders(path);
            std::fs::remove_dir_all(path)
        }),
        _ => std::fs::remove_file(path),
    }
}

/// A folder that is held open, so that another process cannot lead its path elsewhere.
#[derive(Debug)]
pub struct OpenFolder(std::fs::File);

impl OpenFolder {
    /// The folder that is at `path` now.
    pub fn at(path: &Path) -> std::io::Result<Self> {
        std::fs::File::open(path).map(Self)
    }

    /// Opens its plain file `name` to read and write, and never through a link.
    pub fn file(&self, name: &std::ffi::OsStr) -> std::io::Result<std::fs::File> {
        use rustix::fs::{Mode, OFlags};

        let flags = OFlags::RDWR | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = std::fs::File::from(rustix::fs::openat(&self.0, name, flags, Mode::empty())?);
        file.metadata()?.is_file().then_some(file).ok_or(std::io::ErrorKind::InvalidInput.into())
    }
}
