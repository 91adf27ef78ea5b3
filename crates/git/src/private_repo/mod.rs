//! A private repository for a process that may not write to the repository.
//!
//! Git keeps all branches in one folder and all objects in another, so no rule on paths can allow a
//! commit and forbid the rest. While a step runs, the checkout's `.git` file therefore names a
//! private repository that borrows the real one's objects. Afterwards px takes over the commits of
//! `HEAD` and the index, as data, and deletes all else.

mod making;
mod record;
mod settings;
mod takeover;

use std::fs::{File, TryLockError};
use std::path::PathBuf;

use jiff::ZonedDateTime;

use self::record::Record;
pub use self::settings::{Censor, Settings};
pub use self::takeover::Returned;
use crate::{Checkout, Error, Result, layout};

/// The variable that tells a px inside the step of its private repository.
pub const PRIVATE_REPO_VARIABLE: &str = "PX_PRIVATE_GIT_DIR";

/// In a checkout's git folder: a `.git` file that names its private repository.
const POINTER: &str = "px-private-pointer";

/// Who finds the private repository.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(clippy::exhaustive_enums, reason = "the `.git` file is either changed or not")]
pub enum SeenBy {
    /// The `.git` file names it.
    Everyone,
    /// The caller shows the step another `.git` file: see [`PrivateRepo::pointers`].
    Step,
}

/// A checkout that has one. If this is dropped, [`Checkout::end_abandoned_private_repo`] ends it.
#[derive(Debug)]
pub struct PrivateRepo {
    checkout: Checkout,
    /// Absent where another process has made it, and will end it.
    owner: Option<Owner>,
    /// The user's settings, without their secrets.
    pub settings: Settings,
}

/// The lock that shows that a living process has given a checkout one.
#[derive(Debug)]
struct Owner(File);

impl Owner {
    fn of(checkout: &Checkout) -> Result<Option<Self>> {
        let path = checkout.git_dir().join("px-loan-owner");
        let file = File::options().create(true).append(true).open(&path);
        let file = file.map_err(Error::io(&path))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(Error::io(path)(error)),
        }
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        // A child that another thread is starting holds a copy of the file until it execs.
        let _ = self.0.unlock();
    }
}

impl Checkout {
    /// Whether its git folder lies outside it, as a private repository needs.
    pub fn can_have_private_repo(&self) -> bool {
        self.git_dir().is_dir() && !self.git_dir().starts_with(self.path())
    }

    /// Whether it has one, from a process that may be gone.
    pub fn has_private_repo(&self) -> bool {
        Record::exists(self)
    }

    /// Gives the checkout, and each of its submodules, a private repository.
    pub fn make_private_repo(
        &self,
        seen_by: SeenBy,
        censor: Censor,
        now: &ZonedDateTime,
    ) -> Result<PrivateRepo> {
        let owner = Owner::of(self)?;
        if owner.is_some() {
            self.distrust()?;
            take_back(self, now)?;
        }
        let settings = Settings::of(self, censor)?;
        if owner.is_some() {
            hand_over(self, &settings, seen_by, censor)?;
        }
        Ok(PrivateRepo { checkout: self.clone(), owner, settings })
    }

    /// Takes the checkout back, if the process that gave it a private repository is gone.
    pub fn end_abandoned_private_repo(&self, now: &ZonedDateTime) -> Result<Returned> {
        let owner = if self.has_private_repo() { Owner::of(self)? } else { None };
        PrivateRepo { checkout: self.clone(), owner, settings: Settings::default() }.end(now)
    }

    /// The checkout in which this process has to commit: the private one, if it is the step.
    /// There is none while another step has it.
    pub fn for_committing(&self) -> Result<Option<Self>> {
        let private = private_dir(self);
        if self.repo().program().var(PRIVATE_REPO_VARIABLE) == Some(private.as_os_str()) {
            return Ok(self.repo().open_other(&private, self.path())?.opened_checkout());
        }
        Ok((!self.has_private_repo()).then(|| self.clone()))
    }
}

impl PrivateRepo {
    /// The private repositories, the checkout's own first. The step must be able to write there.
    pub fn git_dirs(&self) -> Result<Vec<PathBuf>> {
        Ok(self.checkouts()?.iter().map(private_dir).collect())
    }

    /// Each `.git` file, with one that names the private repository.
    pub fn pointers(&self) -> Result<Vec<(PathBuf, PathBuf)>> {
        let pair = |it: &Checkout| (it.path().join(".git"), it.git_dir().join(POINTER));
        Ok(self.checkouts()?.iter().map(pair).filter(|(_, pointer)| pointer.exists()).collect())
    }

    /// What the private repositories use of the real ones. The step must be able to read it.
    pub fn shared_paths(&self) -> Result<Vec<PathBuf>> {
        let mut paths = self.settings.files.clone();
        for checkout in self.checkouts()? {
            let common = checkout.repo().common_dir();
            paths.extend(["objects", "hooks", layout::GIT_CRYPT].map(|name| common.join(name)));
            let hooks = common.join("hooks").read_dir().into_iter().flatten().flatten();
            paths.extend(hooks.map(|hook| hook.path()).filter(|hook| hook.is_symlink()));
            let gix = checkout.repo().gix();
            paths.extend(gix.objects.store_ref().alternate_db_paths().unwrap_or_default());
        }
        Ok(paths)
    }

    /// What a px inside the step reads of the real repository, apart from its own records.
    pub fn paths_for_px(&self) -> Vec<PathBuf> {
        let names = "HEAD index info logs packed-refs refs reftable shallow worktrees";
        let config = (!self.settings.has_local_secret).then_some("config");
        let common = self.checkout.repo().common_dir();
        names.split(' ').chain(config).map(|name| common.join(name)).collect()
    }

    fn checkouts(&self) -> Result<Vec<Checkout>> {
        let mut found = Vec::new();
        let mut pending = vec![self.checkout.clone()];
        while let Some(checkout) = pending.pop() {
            pending.extend(Record::read(&checkout)?.into_iter().flat_map(|it| it.submodules));
            found.push(checkout);
        }
        Ok(found)
    }

    /// Takes the checkout back. Nothing of the step's may still be running.
    pub fn end(self, now: &ZonedDateTime) -> Result<Returned> {
        match self.owner {
            Some(_) => take_back(&self.checkout, now),
            None => Ok(Returned::default()),
        }
    }
}

fn private_dir(checkout: &Checkout) -> PathBuf {
    checkout.git_dir().join(layout::PRIVATE)
}

fn hand_over(
    checkout: &Checkout,
    settings: &Settings,
    seen_by: SeenBy,
    censor: Censor,
) -> Result<()> {
    let submodules = checkout.submodules()?.into_iter().map(|(_, checkout)| checkout).collect();
    let record = Record { head: checkout.head()?, branch: checkout.branch()?, submodules };
    let private = private_dir(checkout);
    making::create(checkout, &record, &settings.local, &private)?;
    record::replace(&checkout.git_dir().join(POINTER), &pointer_to(&private))?;
    record.write(checkout)?;
    point_at(checkout, if seen_by == SeenBy::Everyone { &private } else { checkout.git_dir() })?;
    let hand_on = |it: &Checkout| hand_over(it, &Settings::of(it, censor)?, seen_by, censor);
    record.submodules.iter().try_for_each(hand_on)
}

/// Each part can be done again, so a process may be killed anywhere in it.
fn take_back(checkout: &Checkout, now: &ZonedDateTime) -> Result<Returned> {
    let mut returned = Returned::default();
    if let Some(record) = Record::read(checkout)? {
        point_at(checkout, checkout.git_dir())?;
        for submodule in &record.submodules {
            take_back(submodule, now)?;
        }
        returned = takeover::run(checkout, &record, &private_dir(checkout), now)?;
        Record::remove(checkout)?;
        making::remove(&checkout.git_dir().join(POINTER));
    }
    making::remove(&private_dir(checkout));
    Ok(returned)
}

fn point_at(checkout: &Checkout, git_dir: &std::path::Path) -> Result<()> {
    // The step may have removed a submodule, or put a link to anywhere in its place.
    let folder = checkout.path();
    if !folder.canonicalize().is_ok_and(|real| real == folder && real.is_dir()) {
        return Ok(());
    }
    let file = folder.join(".git");
    if file.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        px_os::remove_all(&file).map_err(Error::io(&file))?;
    }
    record::replace(&file, &pointer_to(git_dir))
}

fn pointer_to(git_dir: &std::path::Path) -> Vec<u8> {
    [b"gitdir: ", git_dir.as_os_str().as_encoded_bytes(), b"\n"].concat()
}
