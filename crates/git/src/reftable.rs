//! Refs in the reftable format, which gix cannot read. The `git` program does it all.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use gix::ObjectId;
use gix::bstr::ByteSlice;
use gix::refs::{Reference, Target};

use crate::program::{Call, Git, fields};
use crate::{Error, Result};

/// What git answered, and the list of tables at that time. Each change to a ref rewrites the list.
type Answer = (Vec<u8>, Arc<Vec<Reference>>);

pub(crate) struct Reftable {
    git: Git,
    common_dir: PathBuf,
    answers: Mutex<HashMap<(PathBuf, &'static str), Answer>>,
}

/// A change to one ref.
pub(crate) struct Update<'a> {
    pub(crate) name: &'a str,
    /// What it must point at, if that matters. The null id says that it must not exist.
    pub(crate) old: Option<ObjectId>,
    pub(crate) new: ObjectId,
    /// Why, by whom and when, if it is to have a reflog.
    pub(crate) log: Option<(&'a str, &'a gix::actor::Signature)>,
}

impl Reftable {
    /// That of the repository in `common_dir`, if it has one.
    pub(crate) fn of(git: &Git, common_dir: &Path) -> Option<Self> {
        common_dir.join("reftable").is_dir().then(|| Self {
            git: git.clone(),
            common_dir: common_dir.to_owned(),
            answers: Mutex::default(),
        })
    }

    /// Every ref, in order of name.
    pub(crate) fn all(&self) -> Result<Arc<Vec<Reference>>> {
        let words = "for-each-ref --format=%(refname)%00%(objectname)%00%(symref)";
        self.remembered(&self.common_dir, words, |call| {
            Ok(call.run()?.lines().filter_map(reference).collect())
        })
    }

    pub(crate) fn find(&self, name: &str) -> Result<Option<ObjectId>> {
        let all = self.all()?;
        let place = all.binary_search_by(|found| found.name.as_bstr().cmp(name.into()));
        Ok(place.ok().and_then(|place| all[place].peeled))
    }

    /// The full name of the ref that `HEAD` names in `git_dir`, unless it is detached.
    pub(crate) fn head(&self, git_dir: &Path) -> Result<Option<Vec<u8>>> {
        let heads = self.remembered(git_dir, "symbolic-ref --quiet HEAD", |mut call| {
            let output = call.output()?;
            match output.status.code() {
                Some(0 | 1) => {
                    let line = [b"HEAD\0\0", output.stdout.trim_ascii_end()].concat();
                    Ok(reference(&line).into_iter().collect())
                }
                _ => Err(call.failure(&output)),
            }
        })?;
        Ok(heads.first().and_then(|head| Some(head.target.try_name()?.as_bstr().to_vec())))
    }

    /// Each commit of a ref's reflog with its reason, the newest first.
    pub(crate) fn log(&self, name: &str) -> Result<Vec<(ObjectId, String)>> {
        let words = "log --walk-reflogs --no-show-signature -z --format=%H%x20%gs";
        let output = self.call(&self.common_dir, &[], words).args([name, "--"]).output()?;
        let line = |line: &[u8]| {
            let (id, reason) = line.split_once_str(" ")?;
            Some((ObjectId::from_hex(id).ok()?, reason.to_str_lossy().into_owned()))
        };
        Ok(fields(&output.stdout).filter_map(line).collect())
    }

    /// Runs `locked` once nothing else can change the ref, and changes it if that succeeds. If px
    /// is killed meanwhile, git sees its input end and changes nothing.
    pub(crate) fn update(
        &self,
        Update { name, old, new, log }: Update<'_>,
        no_hooks: &[OsString],
        locked: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let words = "-c reftable.lockTimeout=5000 update-ref --no-deref --stdin";
        let mut call = self.call(&self.common_dir, no_hooks, words);
        if let Some((reason, who)) = log {
            call = call
                .args(["--create-reflog", "-m", if reason.is_empty() { "px" } else { reason }])
                .env("GIT_COMMITTER_DATE", format!("@{}", who.time));
        }
        let old = old.map(|old| format!(" {old}")).unwrap_or_default();
        call.converse(|input, output| {
            input.write_all(format!("start\nupdate {name} {new}{old}\nprepare\n").as_bytes())?;
            let mut said = String::new();
            while !said.ends_with("prepare: ok\n") {
                if output.read_line(&mut said)? == 0 {
                    return Ok(Err(Error::storage(format!("git did not lock {name}"))));
                }
            }
            let outcome = locked();
            input.write_all(if outcome.is_ok() { b"commit\n" } else { b"abort\n" })?;
            Ok(outcome)
        })?
    }

    fn call(&self, git_dir: &Path, settings: &[OsString], words: &'static str) -> Call {
        self.git.call_with(&self.common_dir, settings, words).env("GIT_DIR", git_dir)
    }

    fn remembered(
        &self,
        git_dir: &Path,
        words: &'static str,
        ask: impl FnOnce(Call) -> Result<Vec<Reference>>,
    ) -> Result<Arc<Vec<Reference>>> {
        let tables = std::fs::read(git_dir.join("reftable/tables.list")).unwrap_or_default();
        let answers = || self.answers.lock().unwrap_or_else(PoisonError::into_inner);
        let question = (git_dir.to_owned(), words);
        if let Some((_, refs)) = answers().get(&question).filter(|(then, _)| *then == tables) {
            return Ok(Arc::clone(refs));
        }
        let refs = Arc::new(ask(self.call(git_dir, &[], words))?);
        answers().insert(question, (tables, Arc::clone(&refs)));
        Ok(refs)
    }
}

/// From a name, an id and the name that a symbolic ref leads to, with NULs between.
fn reference(line: &[u8]) -> Option<Reference> {
    let mut parts = line.split(|byte| *byte == 0);
    let name = parts.next()?.as_bstr().try_into().ok()?;
    let peeled = ObjectId::from_hex(parts.next()?).ok();
    let target = match parts.next()? {
        b"" => Target::Object(peeled?),
        other => Target::Symbolic(other.as_bstr().try_into().ok()?),
    };
    Some(Reference { name, target, peeled })
}
