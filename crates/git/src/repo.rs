//! Opening a repository, and reading its settings.

use std::ffi::OsString;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::SystemTime;

use gix::ObjectId;
use gix::bstr::ByteSlice;
use tempfile::TempDir;

use crate::cache::Cache;
use crate::packs::Packs;
use crate::program::{Call, Git, fields, path_from};
use crate::reftable::Reftable;
use crate::staging::Staged;
use crate::{Error, Result, layout};

/// Bytes of decoded objects, and of delta bases, that each handle keeps.
const OBJECT_CACHE: usize = 16 << 20;
const DELTA_CACHE: &str = "core.deltaBaseCacheLimit=16m";
const LOOSE_CACHE: usize = 2 << 20;

/// A git repository. Clones are cheap, and can be used from several threads.
#[derive(Clone)]
pub struct Repo(Arc<Shared>);

struct Shared {
    git: Git,
    version: OnceLock<String>,
    reftable: Option<Reftable>,
    store: Mutex<Store>,
    /// When the refs were last packed before the repository was opened.
    packed_refs_at_open: Option<SystemTime>,
    gc_ran_at_open: bool,
    packs: Arc<OnceLock<Packs>>,
    staged: Arc<Staged>,
    git_dir: PathBuf,
    common_dir: PathBuf,
    work_dir: Option<PathBuf>,
    /// Whether that is a checkout in which agents work.
    is_untrusted: bool,
    config: Arc<OnceLock<Vec<(String, String)>>>,
    identity: OnceLock<Identity>,
    /// Where new objects go, if they are not to be kept.
    sink: Option<TempDir>,
    trials: OnceLock<Repo>,
}

/// The user, as git would name them in a commit.
pub(crate) struct Identity {
    pub(crate) author: gix::actor::Signature,
    pub(crate) committer: gix::actor::Signature,
}

/// gix's view of the repository, and the handles to it that are not in use.
struct Store {
    shared: gix::ThreadSafeRepository,
    idle: Vec<gix::Repository>,
    /// How often it was opened anew. A handle to an earlier view is not used again.
    generation: u64,
    /// Loose objects that were just read or written. gix opens their file each time.
    loose: Arc<Cache<ObjectId>>,
}

impl Store {
    fn new(shared: gix::ThreadSafeRepository, generation: u64) -> Self {
        Self { shared, idle: Vec::new(), generation, loose: Arc::new(Cache::new(LOOSE_CACHE)) }
    }
}

impl std::fmt::Debug for Repo {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Repo").field(&self.0.git_dir).finish()
    }
}

impl Repo {
    /// Opens the repository that holds `path`. `env` is the environment for the `git` program,
    /// which decides where the repository is and what its configuration says.
    pub fn open(path: &Path, env: impl IntoIterator<Item = (OsString, OsString)>) -> Result<Self> {
        let git = Git::find(env)?;
        let not_a_repository = || Error::NotARepository { path: path.to_owned() };
        if !path.is_dir() {
            return Err(not_a_repository());
        }
        // In a bare repository this prints two lines and then fails.
        let words = "rev-parse --path-format=absolute --git-dir --git-common-dir --show-toplevel";
        let mut call = git.call(path, words);
        let output = call.output()?;
        let mut lines = output.stdout.lines().map(path_from);
        let (Some(git_dir), Some(common_dir)) = (lines.next(), lines.next()) else {
            let absent = output.stderr.contains_str("not a git repository");
            return Err(if absent { not_a_repository() } else { call.failure(&output) });
        };
        match git_dir.parent().filter(|_| git_dir.ends_with(layout::PRIVATE)) {
            // The checkout has a step's private repository, which is not to be trusted.
            Some(real) => Self::at(git, real.into(), layout::common_dir_of(real), lines.next()),
            None => Self::at(git, git_dir, common_dir, lines.next()),
        }
    }

    /// Opens the repository in `git_dir`, whatever the `.git` file in `work_dir` says.
    pub(crate) fn open_other(&self, git_dir: &Path, work_dir: &Path) -> Result<Self> {
        let common_dir = layout::common_dir_of(git_dir);
        Self::at(self.0.git.clone(), git_dir.into(), common_dir, Some(work_dir.into()))
    }

    fn at(git: Git, git_dir: PathBuf, common_dir: PathBuf, work: Option<PathBuf>) -> Result<Self> {
        Ok(Self(Arc::new(Self::writing_to(None, git, git_dir, common_dir, work)?)))
    }

    /// The same repository, for trials: the objects that are written through it go to a temporary
    /// folder, and end with it. No ref may come to name one of them.
    pub fn for_trials(&self) -> Result<&Self> {
        let Shared { git, git_dir, common_dir, work_dir, packs, config, .. } = &*self.0;
        git.write_staged()?;
        if let Some(trials) = self.0.trials.get().or(self.0.sink.is_some().then_some(self)) {
            return Ok(trials);
        }
        let make = || {
            let sink = tempfile::tempdir()?;
            std::fs::create_dir(sink.path().join("info"))?;
            let kept = common_dir.join("objects").into_os_string().into_encoded_bytes();
            std::fs::write(sink.path().join("info/alternates"), kept).map(|()| sink)
        };
        let sink = make().map_err(Error::io("the temporary folder"))?;
        let git = git.clone().with("GIT_OBJECT_DIRECTORY", sink.path());
        let fresh = Self::writing_to(
            Some(sink),
            git,
            git_dir.clone(),
            common_dir.clone(),
            work_dir.clone(),
        )?;
        let trials = Shared { packs: packs.clone(), config: config.clone(), ..fresh };
        Ok(self.0.trials.get_or_init(|| Self(Arc::new(trials))))
    }

    fn writing_to(
        sink: Option<TempDir>,
        git: Git,
        git_dir: PathBuf,
        common_dir: PathBuf,
        work: Option<PathBuf>,
    ) -> Result<Shared> {
        let store = Store::new(open_store(&git_dir, sink.as_ref())?, 0);
        let staged = Arc::default();
        Ok(Shared {
            reftable: Reftable::of(&git, &common_dir),
            git: git.seeing(&staged, &common_dir),
            staged,
            version: OnceLock::new(),
            store: Mutex::new(store),
            packed_refs_at_open: packed_refs_time(&common_dir),
            gc_ran_at_open: common_dir.join("gc.pid").exists(),
            packs: Arc::default(),
            is_untrusted: layout::is_untrusted(&git_dir),
            git_dir,
            common_dir,
            work_dir: work,
            config: Arc::default(),
            identity: OnceLock::new(),
            sink,
            trials: OnceLock::new(),
        })
    }

    /// The git folder that all worktrees share.
    pub fn common_dir(&self) -> &Path {
        &self.0.common_dir
    }

    pub(crate) fn work_dir(&self) -> Option<&Path> {
        self.0.work_dir.as_deref()
    }

    /// The version of the `git` program, such as `2.47.3`.
    pub fn git_version(&self) -> Result<String> {
        if let Some(version) = self.0.version.get() {
            return Ok(version.clone());
        }
        let version = self.git("version").text()?.trim_start_matches("git version ").to_owned();
        Ok(self.0.version.get_or_init(|| version).clone())
    }

    /// Whether the `git` program is older than the version with these numbers.
    pub fn is_git_older_than(&self, numbers: &[u32]) -> Result<bool> {
        let version = self.git_version()?;
        let own = version.split(['.', ' ']).map_while(|part| part.parse::<u32>().ok());
        Ok(own.lt(numbers.iter().copied()))
    }

    pub(crate) fn reftable(&self) -> Option<&Reftable> {
        self.0.reftable.as_ref()
    }

    /// The value that git gives `key`. Section and variable names are in lower case.
    pub fn config(&self, key: &str) -> Result<Option<&str>> {
        let entries = self.config_entries()?;
        Ok(entries.iter().rev().find(|(name, _)| name == key).map(|(_, value)| value.as_str()))
    }

    pub(crate) fn config_flag(&self, key: &str) -> Result<bool> {
        let off = ["false", "no", "off", "0", ""];
        Ok(self.config(key)?.is_some_and(|v| !off.iter().any(|off| v.eq_ignore_ascii_case(off))))
    }

    pub(crate) fn config_entries(&self) -> Result<&[(String, String)]> {
        if let Some(entries) = self.0.config.get() {
            return Ok(entries);
        }
        let listed = self.git("config --list -z").run()?;
        let entries = fields(&listed).map(|field| {
            let field = field.to_str_lossy();
            let (key, value) = field.split_once('\n').unwrap_or((&field, "true"));
            (key.to_owned(), value.to_owned())
        });
        Ok(self.0.config.get_or_init(|| entries.collect()))
    }

    /// Prepares a git command that concerns no particular checkout.
    pub(crate) fn git(&self, words: &'static str) -> Call {
        let call = self.0.git.call(self.command_dir(), words);
        let has_own_head = self.0.is_untrusted && self.0.git_dir.is_dir();
        if has_own_head { call.env("GIT_DIR", &self.0.git_dir) } else { call }
    }

    /// The checkout that px started in may be one that it has since removed, or an agent's.
    pub(crate) fn command_dir(&self) -> &Path {
        let usable = self.0.work_dir.as_deref().filter(|dir| !self.0.is_untrusted && dir.is_dir());
        usable.unwrap_or(&self.0.common_dir)
    }

    pub(crate) fn git_dir(&self) -> &Path {
        &self.0.git_dir
    }

    pub(crate) fn program(&self) -> &Git {
        &self.0.git
    }

    pub(crate) fn cached_identity(&self) -> &OnceLock<Identity> {
        &self.0.identity
    }

    /// Borrows a gix handle. Handles are pooled so that their caches stay warm.
    pub(crate) fn gix(&self) -> Handle<'_> {
        let mut store = self.store();
        let gix = store.idle.pop().unwrap_or_else(|| {
            let mut gix = store.shared.to_thread_local();
            gix.object_cache_size(OBJECT_CACHE);
            gix
        });
        Handle { gix: Some(gix), generation: store.generation, repo: self }
    }

    pub(crate) fn staged(&self) -> &Staged {
        &self.0.staged
    }

    pub(crate) fn loose(&self) -> Arc<Cache<ObjectId>> {
        Arc::clone(&self.store().loose)
    }

    fn store(&self) -> MutexGuard<'_, Store> {
        self.0.store.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Forgets which objects exist, as is needed after `git gc` has deleted some.
    pub fn reopen_objects(&self) {
        if let Ok(shared) = open_store(&self.0.git_dir, self.0.sink.as_ref()) {
            let mut store = self.store();
            *store = Store::new(shared, store.generation + 1);
        }
    }

    /// Whether `git gc` may have run since the repository was opened. Each run packs the refs.
    pub fn has_seen_gc(&self) -> bool {
        self.0.gc_ran_at_open
            || self.is_gc_running()
            || packed_refs_time(self.common_dir()) != self.0.packed_refs_at_open
    }

    pub(crate) fn is_gc_running(&self) -> bool {
        self.common_dir().join("gc.pid").exists()
    }

    pub(crate) fn packs(&self) -> &Packs {
        self.0.packs.get_or_init(|| {
            let store = Arc::clone(&self.store().shared.objects);
            let alternates = store.alternate_db_paths().unwrap_or_default();
            Packs::open(alternates.into_iter().chain([store.path().into()]), store.object_hash())
        })
    }

    /// Names the kind of clone that explains why an object could not be read.
    pub(crate) fn explain_missing(
        &self,
        error: impl Into<Box<dyn std::error::Error + Send + Sync>>,
    ) -> Error {
        match self.promisor() {
            _ if self.is_shallow() => Error::Shallow,
            Some(remote) => Error::PartialClone { remote },
            None => Error::storage(error),
        }
    }

    /// In a partial clone, the remote that has the rest.
    pub(crate) fn promisor(&self) -> Option<String> {
        self.config_entries().unwrap_or_default().iter().find_map(|(key, _)| {
            key.strip_prefix("remote.")?.strip_suffix(".promisor").map(str::to_owned)
        })
    }

    pub(crate) fn is_shallow(&self) -> bool {
        self.0.common_dir.join("shallow").is_file()
    }
}

/// By default gix refuses a ref named like a device of Windows, such as `con`, on any system.
const ANY_REF_NAME: &str = "gitoxide.core.protectWindows=false";

fn open_store(git_dir: &Path, sink: Option<&TempDir>) -> Result<gix::ThreadSafeRepository> {
    let options = gix::open::Options::isolated()
        .open_path_as_is(true)
        .with_trust(gix::sec::Trust::Full)
        .config_overrides([DELTA_CACHE, ANY_REF_NAME]);
    let mut store = gix::open_opts(git_dir, options).map_err(Error::storage)?.into_sync();
    if let Some(sink) = sink {
        let current_dir = Some(git_dir.to_owned());
        let options = gix::odb::store::init::Options { current_dir, ..Default::default() };
        let hash = store.objects.object_hash();
        let replacements = &mut store.objects.replacements().collect::<Vec<_>>().into_iter();
        let objects = gix::odb::Store::at_opts(sink.path().into(), hash, replacements, options);
        let objects = objects.map_err(Error::storage)?;
        store.objects = Arc::new(objects);
    }
    Ok(store)
}

pub(crate) fn packed_refs_time(common_dir: &Path) -> Option<SystemTime> {
    // A reftable is never packed, so there the list of packs, which gc writes too, stands in.
    let has_reftable = common_dir.join("reftable").is_dir();
    let name = if has_reftable { "objects/info/packs" } else { "packed-refs" };
    common_dir.join(name).metadata().and_then(|file| file.modified()).ok()
}

/// A gix repository that goes back to the pool when dropped.
pub(crate) struct Handle<'a> {
    gix: Option<gix::Repository>,
    generation: u64,
    repo: &'a Repo,
}

impl Deref for Handle<'_> {
    type Target = gix::Repository;

    fn deref(&self) -> &gix::Repository {
        self.gix.as_ref().expect("only `drop` takes the handle")
    }
}

impl Drop for Handle<'_> {
    fn drop(&mut self) {
        let mut store = self.repo.store();
        if store.generation == self.generation {
            store.idle.extend(self.gix.take());
        }
    }
}
