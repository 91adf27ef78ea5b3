//! Finding the programs that the `PATH` leads to, with their installations.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use px_os::sandbox::real_path;

use super::places::{self, Place};
use super::{secrets, tool_settings};
use crate::Environment;

/// Installations that a program on the `PATH` finds by itself.
const MANAGED: &[&str] = &[
    "ANDROID_HOME",
    "ASDF_DATA_DIR",
    "COREPACK_HOME",
    "DOTNET_ROOT",
    "GOROOT",
    "HOME/.asdf",
    "HOME/.nvm/alias",
    "HOME/.nvm/nvm.sh",
    "HOME/.rustup",
    "HOME/.volta",
    "JAVA_HOME",
    "MISE_DATA_DIR",
    "PLAYWRIGHT_BROWSERS_PATH",
    "RUSTUP_HOME",
    "UV_PYTHON_INSTALL_DIR",
    "VOLTA_HOME",
    "XDG_DATA_HOME/mise",
];

/// Folders of installations, to which a step may add its own.
const COLLECTIONS: &[&str] = &[
    "XDG_CACHE_HOME/ms-playwright",
    "XDG_CACHE_HOME/node/corepack/v1/pnpm",
    "XDG_CACHE_HOME/node/corepack/v1/yarn",
    "XDG_DATA_HOME/uv/python",
];

/// A folder with one of these is an installation as a whole.
const MARKS: [&str; 9] = [
    "Cellar",
    "bin/cache",
    "bin/m2.conf",
    "conda-meta",
    "lib/jvm.cfg",
    "lib/rustlib",
    "pkg/tool",
    "pyvenv.cfg",
    "shims",
];
/// Of any other folder above a `bin`, which may be a project, only these belong to it.
const PARTS: [&str; 6] = ["etc", "include", "lib", "lib64", "libexec", "share"];
/// Their links are too many to follow for each step, and lead to the system.
const SYSTEM_FOLDERS: [&str; 4] = ["/bin", "/sbin", "/usr/bin", "/usr/sbin"];
/// Settings of an installation, which may hold a token.
const SETTINGS: [&str; 6] =
    [".condarc", ".npmrc", "conf/settings.xml", "npmrc", "etc/npmrc", "pip.conf"];

/// What a step may read in order to run the user's programs.
#[derive(Default)]
pub(super) struct Toolchains {
    /// Programs, and folders of them.
    pub(super) programs: BTreeSet<PathBuf>,
    pub(super) installations: Vec<Place>,
    seen: BTreeSet<PathBuf>,
}

impl Toolchains {
    /// Those of the user's `env`, and of `program`.
    pub(super) fn find(env: &Environment, program: &Path) -> Self {
        let mut found = Self { installations: places::find(MANAGED, env), ..Self::default() };
        for collection in places::find(COLLECTIONS, env) {
            found.installations.extend(collection.entries().filter(|it| it.path.is_dir()));
        }
        let folders = std::env::split_paths(env.get("PATH").unwrap_or_default());
        for folder in folders.filter(|it| it.is_absolute() && it.is_dir()) {
            if SYSTEM_FOLDERS.iter().any(|system| folder == Path::new(system)) {
                continue;
            }
            found.programs.insert(folder.clone());
            found.add_installation(&real_path(&folder), env);
            let entries = folder.read_dir().into_iter().flatten().flatten();
            for link in entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_symlink())) {
                found.add_program(&link.path(), env);
            }
        }
        found.add_program(program, env);
        found.installations.retain(|place| place.path.exists());
        found
    }

    fn add_program(&mut self, path: &Path, env: &Environment) {
        let Some(real) = path.canonicalize().ok().filter(|real| real.is_file()) else { return };
        self.programs.insert(path.to_owned());
        // The Python of a virtual environment is a link out of it.
        let next = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
        for link in std::iter::successors(Some(path.to_owned()), next) {
            let bin = real_path(link.parent().unwrap_or(&link));
            if bin.with_file_name("pyvenv.cfg").exists() {
                self.add_installation(&bin, env);
            }
        }
        match real.ancestors().filter(|above| above.ends_with("node_modules")).last() {
            Some(packages) if self.seen.insert(packages.to_owned()) => {
                self.installations.push(Place::at(packages.to_owned(), env));
            }
            Some(_) => {}
            None => real.parent().into_iter().for_each(|bin| self.add_installation(bin, env)),
        }
    }

    fn add_installation(&mut self, bin: &Path, env: &Environment) {
        let is_bin = ["bin", "condabin", "sbin", "shims"].iter().any(|name| bin.ends_with(name));
        let Some(root) = bin.parent().filter(|_| is_bin) else { return };
        if root == "/usr" || !self.seen.insert(root.to_owned()) {
            return;
        }
        let home = real_path(env.get("HOME").unwrap_or_default().as_ref());
        let parts: &[&str] = match () {
            () if home.starts_with(root) => &[],
            // Its `share` has the data of all the user's programs.
            () if root == home.join(".local") => &["lib"],
            () if MARKS.iter().any(|mark| root.join(mark).exists()) => &[""],
            () => &PARTS,
        };
        let paths = parts.iter().map(|part| root.join(part).components().collect());
        self.installations.extend(paths.map(|path| Place::at(path, env)));
        if root.join("pyvenv.cfg").exists() {
            self.add_program(&root.join("bin/python"), env);
        }
    }

    /// The credentials among them.
    pub(super) fn credentials(&self) -> Vec<PathBuf> {
        let installations = self.installations.iter().map(|place| &place.path);
        let mut found = Vec::new();
        for folder in installations.chain(&self.programs).filter(|path| path.is_dir()) {
            let folder = real_path(folder);
            let has_secret = |file: &PathBuf| tool_settings::has_secret(file);
            found.extend(SETTINGS.iter().map(|name| folder.join(name)).filter(has_secret));
            let entries = folder.read_dir().into_iter().flatten().flatten();
            found.extend(entries.filter(is_credential).map(|entry| entry.path()));
        }
        found
    }
}

fn is_credential(entry: &std::fs::DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy().into_owned();
    let path = Path::new(&name);
    let is_data = path.extension().is_none_or(|ending| {
        ["json", "key", "pem", "toml", "txt", "yaml", "yml"].iter().any(|data| ending == *data)
    });
    let is_named = name.starts_with(".env")
        || [".netrc", ".pypirc"].contains(&&*name)
        || (is_data && secrets::is_secret_name(&name));
    // `secret-tool` is a program, and `js-tokens` a package.
    is_named && entry.metadata().is_ok_and(|it| it.is_file() && !px_os::is_executable(&it))
}
