//! What a commit does to its dependencies, to be done again on the target by the package manager.
//!
//! Merged line by line, such files look right and leave a checksum, a nested module or a vendored
//! copy behind.

mod manager;
mod version;

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;

use px_git::{Change, ConflictedFile, Entry, Repo, RepoPath, TreeId};

use self::manager::{Locked, Manager};
use self::version::Version;
use crate::Result;

/// Modules in these are copies or test data.
const NOT_OWN: [&str; 5] = ["vendor", "node_modules", "testdata", "fixtures", "third_party"];

/// What one commit asks of one package manager.
pub(super) struct Bump {
    manager: Manager,
    raises: Vec<Raise>,
    /// The lock files of the modules that it changes.
    locks: Vec<RepoPath>,
    /// The folders of the target that `go mod vendor` writes.
    vendored: Vec<RepoPath>,
    /// For each manifest that conflicts, the commands that write its new requirements.
    manifests: Vec<(RepoPath, Vec<Vec<String>>)>,
}

/// A package that has a newer version after the commit.
struct Raise {
    name: String,
    /// There is none if the commit adds the package.
    from: Option<Version>,
    to: Version,
    lock: RepoPath,
}

impl Bump {
    /// Those of `changes` that have a file among `conflicts`, and that commands can repeat.
    pub(super) fn all(
        repo: &Repo,
        changes: &[Change],
        target: TreeId,
        conflicts: &[RepoPath],
    ) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for manager in Manager::ALL {
            if !changes.iter().any(|change| is_named(&change.path, manager.files()[0])) {
                continue;
            }
            let vendored = match manager {
                Manager::Go => vendor_folders(repo, target)?,
                _ => Vec::new(),
            };
            let mut bump = Self {
                manager,
                vendored,
                raises: Vec::new(),
                locks: Vec::new(),
                manifests: Vec::new(),
            };
            if conflicts.iter().any(|path| bump.writes(path))
                && bump.read(repo, changes, conflicts)?
            {
                all.push(bump);
            }
        }
        Ok(all)
    }

    /// Says whether commands can repeat all that `changes` do to the files that would be put back.
    fn read(&mut self, repo: &Repo, changes: &[Change], conflicts: &[RepoPath]) -> Result<bool> {
        let manager = self.manager;
        let [lock, manifest] = manager.files();
        for Change { path, old, new, .. } in changes.iter().filter(|it| is_own(&it.path)) {
            if manager == Manager::Go && is_named(path, "go.sum") {
                self.locks.push(folder(path).join(lock).as_path().into());
            }
            let is_lock = is_named(path, lock);
            let is_put_back = is_named(path, manifest) && (is_lock || conflicts.contains(path));
            if !is_lock && !is_put_back {
                continue;
            }
            let Some((old, new)) = text(repo, *old)?.zip(text(repo, *new)?) else {
                return Ok(false);
            };
            if is_put_back {
                let Some(((before, rest), (after, same))) =
                    manager.manifest(&old).zip(manager.manifest(&new))
                else {
                    return Ok(false);
                };
                if rest != same || !before.keys().eq(after.keys()) {
                    return Ok(false);
                }
                let changed = after.into_iter().filter(|(key, words)| before[key] != *words);
                self.manifests.push((path.clone(), changed.map(|(_, words)| words).collect()));
            }
            if is_lock {
                let both = manager.locked(&old).zip(manager.locked(&new));
                let Some(raises) = both.and_then(|(old, new)| raises(path, &old, &new)) else {
                    return Ok(false);
                };
                self.raises.extend(raises);
                self.locks.push(path.clone());
            }
        }
        // A conflict in a vendored file with no new version is someone's own patch.
        Ok(!self.raises.is_empty())
    }

    /// Whether the package manager writes `path`.
    pub(super) fn writes(&self, path: &RepoPath) -> bool {
        self.makes(path) || (is_own(path) && is_named(path, self.manager.files()[1]))
    }

    /// Whether no one else does.
    fn makes(&self, path: &RepoPath) -> bool {
        let is_go = self.manager == Manager::Go;
        let is_lock =
            is_named(path, self.manager.files()[0]) || (is_go && is_named(path, "go.sum"));
        (is_lock && is_own(path)) || self.vendored.iter().any(|it| path.is_within(it))
    }

    /// `tree` with the target's version of each file that the commands are to write. Those are taken
    /// out of `conflicts`.
    pub(super) fn as_on_the_target(
        &self,
        repo: &Repo,
        tree: TreeId,
        target: TreeId,
        conflicts: &mut Vec<ConflictedFile>,
    ) -> Result<TreeId> {
        let is_put_back =
            |path: &RepoPath| self.makes(path) || self.manifests.iter().any(|it| it.0 == *path);
        conflicts.retain(|file| !is_put_back(&file.path));
        let changes = repo.changes(tree, target)?.into_iter().filter(|it| is_put_back(&it.path));
        Ok(repo.edit_tree(tree, &changes.map(|it| (it.path, it.new)).collect::<Vec<_>>())?)
    }

    /// The shell commands for a checkout of `tree`. One raise may bring another along, and that one's
    /// command then fails, so only [`Self::unmet`] says whether they have worked.
    pub(super) fn script(&self, repo: &Repo, tree: TreeId) -> Result<String> {
        let quoted = |word: &str| shlex::try_quote(word).unwrap_or_default().into_owned();
        let joined =
            |words: &[String]| words.iter().map(|it| quoted(it)).collect::<Vec<_>>().join(" ");
        let beside = |file: &RepoPath, command: String| {
            format!("(cd {} && {command})", quoted(&format!("./{}", folder(file).display())))
        };
        let mut lines = vec!["set -e".to_owned()];
        for (manifest, commands) in &self.manifests {
            lines.extend(commands.iter().map(|words| beside(manifest, joined(words))));
        }
        let mut settling = Vec::new();
        for (lock, packages) in self.modules(repo, tree)? {
            let packages = packages.unwrap_or_default();
            let mut commands = BTreeSet::new();
            for raise in &self.raises {
                // `cargo add` may have moved an only version meanwhile.
                let are_several = packages.iter().filter(|it| it.name == raise.name).count() > 1;
                let mut from: Vec<_> =
                    raise.below(&packages).map(|it| are_several.then_some(it)).collect();
                from.extend(raise.is_lacking(&lock, &packages).then_some(None));
                commands.extend(
                    from.into_iter()
                        .filter_map(|it| self.manager.raise(&raise.name, it, &raise.to)),
                );
            }
            lines.extend(commands.iter().map(|words| beside(&lock, joined(words)) + " || true"));
            // A nested module may get the version through its parent, so all settle last.
            if !commands.is_empty() || self.locks.contains(&lock) {
                settling.push(beside(&lock, self.manager.settle()));
            }
        }
        Ok([lines, settling].concat().join("\n"))
    }

    /// What `tree` still lacks of it.
    pub(super) fn unmet(&self, repo: &Repo, tree: TreeId) -> Result<Option<String>> {
        let modules = self.modules(repo, tree)?;
        if modules.is_empty() {
            return Ok(Some(format!("the target has no {}", self.manager.files()[0])));
        }
        for (lock, packages) in modules {
            let Some(packages) = packages else {
                return Ok(Some(format!("{lock} cannot be read")));
            };
            for raise @ Raise { name, to, .. } in &self.raises {
                if let Some(Version(old)) = raise.below(&packages).next() {
                    return Ok(Some(format!("{lock} would keep {name} at {old}, below {}", to.0)));
                }
            }
        }
        Ok(None)
    }

    pub(super) fn program(&self) -> &'static str {
        self.manager.program()
    }

    /// Each lock file of `tree`, with its packages if it can be read.
    fn modules(&self, repo: &Repo, tree: TreeId) -> Result<Vec<(RepoPath, Option<Vec<Locked>>)>> {
        let mut modules = Vec::new();
        for (path, entry) in repo.files(tree, &"".into())? {
            if is_named(&path, self.manager.files()[0]) && is_own(&path) && entry.kind.is_file() {
                let lock = text(repo, Some(entry))?.unwrap_or_default();
                let mut packages = self.manager.locked(&lock);
                // A module that is built on a neighbour has checksums of that one's packages too.
                if let Some(packages) = packages.as_mut().filter(|_| self.manager == Manager::Go)
                    && lock.contains("=> .")
                {
                    let sums = repo.entry(tree, &folder(&path).join("go.sum").as_path().into())?;
                    manager::add_from_go_sum(packages, &text(repo, sums)?.unwrap_or_default());
                }
                modules.push((path, packages));
            }
        }
        Ok(modules)
    }
}

impl fmt::Display for Bump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let raises: BTreeSet<_> =
            self.raises.iter().map(|it| format!("{} {}", it.name, it.to.0)).collect();
        write!(f, "{} for {}", self.manager.program(), raises.first().map_or("", |it| it))?;
        if raises.len() > 1 { write!(f, " and {} more", raises.len() - 1) } else { Ok(()) }
    }
}

impl Raise {
    /// The versions of it among `packages` that are to go. One of several stays if it is of another line.
    fn below<'a>(&self, packages: &'a [Locked]) -> impl Iterator<Item = &'a Version> {
        let same: Vec<_> =
            packages.iter().filter(|it| it.name == self.name).map(|it| &it.version).collect();
        let is_only = self.from.is_some() && same.len() == 1;
        let lines = self.from.iter().chain([&self.to]);
        let is_meant =
            move |it: &Version| is_only || lines.clone().any(|line| it.is_in_line_with(line));
        same.into_iter().filter(move |it| it.is_below(&self.to) && is_meant(it))
    }

    /// Whether the commit has it in `lock`, and the target does not. Its code may need it there.
    fn is_lacking(&self, lock: &RepoPath, packages: &[Locked]) -> bool {
        self.lock == *lock && packages.iter().all(|it| it.name != self.name)
    }
}

/// What is raised from `old` to `new`, unless something is lowered.
fn raises(lock: &RepoPath, old: &[Locked], new: &[Locked]) -> Option<Vec<Raise>> {
    let is_in = |it: &Locked, all: &[Locked]| {
        all.iter().any(|other| other.name == it.name && other.version == it.version)
    };
    let mut came: Vec<_> = new.iter().filter(|it| !is_in(it, old)).collect();
    // Those that only came along get the versions that the target's own packages need.
    if came.iter().any(|it| !it.is_indirect) {
        came.retain(|it| !it.is_indirect);
    }
    let raise = |package: &Locked| {
        let gone: Vec<_> =
            old.iter().filter(|it| it.name == package.name && !is_in(it, new)).collect();
        let from = gone.iter().rfind(|it| it.version.is_below(&package.version));
        let from = from.map(|it| it.version.clone());
        let Locked { name, version, .. } = package;
        (gone.is_empty() || from.is_some()).then(|| Raise {
            name: name.clone(),
            from,
            to: version.clone(),
            lock: lock.clone(),
        })
    };
    came.into_iter().map(raise).collect()
}

fn vendor_folders(repo: &Repo, tree: TreeId) -> Result<Vec<RepoPath>> {
    let files = repo.files(tree, &"".into())?.into_iter().map(|(path, _)| path);
    let lists = files.filter(|path| is_named(path, "vendor/modules.txt"));
    Ok(lists.map(|list| folder(&list).into()).collect())
}

fn text(repo: &Repo, entry: Option<Entry>) -> Result<Option<String>> {
    let bytes =
        entry.filter(|it| it.kind.is_file()).map(|it| repo.bounded_content(it)).transpose()?;
    Ok(bytes.and_then(|bytes| String::from_utf8(bytes).ok()))
}

fn folder(file: &RepoPath) -> &Path {
    file.as_path().parent().unwrap_or(Path::new(""))
}

fn is_named(path: &RepoPath, name: &str) -> bool {
    path.as_path().ends_with(name)
}

fn is_own(path: &RepoPath) -> bool {
    !path.as_path().iter().any(|name| NOT_OWN.iter().any(|other| name == *other))
}
