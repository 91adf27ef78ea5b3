//! Keeping a gate from testing the code of another checkout in place of the candidate's.
//!
//! Where px can see the way that leads there, it sends the gate to the candidate. Under confinement
//! the other checkout's tracked files are hidden too, which closes the ways that px cannot see.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use px_agents::Environment;
use px_git::{Checkout, Repo, RepoPath, TreeId};

use super::editable;
use crate::model::Result;

/// Build tools look for such files in the folders above a checkout.
const SETTINGS: [&str; 9] = ["cfg", "ini", "json", "mod", "toml", "work", "xml", "yaml", "yml"];

/// How the other checkouts bear on one gate.
#[derive(Default)]
pub(super) struct OtherCheckouts {
    /// Lists of folders, with the candidate's in place of another checkout's.
    pub(super) vars: Vec<(String, OsString)>,
    /// Their tracked files and folders, each with the candidate's.
    pub(super) stand_ins: BTreeMap<PathBuf, PathBuf>,
    /// Code of theirs that an unconfined gate could reach in spite of `vars`, and through what.
    pub(super) open_way: Option<(PathBuf, String)>,
}

/// A checkout, with the files of its commit.
struct Other<'a> {
    repo: &'a Repo,
    root: &'a Path,
    tree: TreeId,
}

impl Other<'_> {
    /// `path` from the root, if it is the root or a tracked folder.
    fn folder(&self, path: &Path) -> Option<RepoPath> {
        let inside = path.strip_prefix(self.root).ok()?.into();
        self.repo.has_folder(self.tree, &inside).ok()?.then_some(inside)
    }

    fn has_file(&self, path: &Path) -> bool {
        let inside = path.strip_prefix(self.root).ok();
        inside.is_some_and(|it| matches!(self.repo.entry(self.tree, &it.into()), Ok(Some(_))))
    }

    /// The tracked entries of `folder`, apart from those that lead to one of `spared`.
    fn tracked(&self, folder: &RepoPath, spared: &[PathBuf]) -> Result<Vec<RepoPath>> {
        let mut found = Vec::new();
        for child in self.repo.children(self.tree, folder)? {
            let path = self.root.join(child.as_path());
            if !spared.iter().any(|spared| spared.starts_with(&path)) {
                let is_plain = path.symlink_metadata().is_ok_and(|file| !file.is_symlink());
                found.extend(is_plain.then_some(child));
            } else if !spared.contains(&path) {
                found.extend(self.tracked(&child, spared)?);
            }
        }
        Ok(found)
    }
}

impl OtherCheckouts {
    /// For a gate in `own` whose command and scripts are `text`. `users` is the user's checkout.
    pub(super) fn of(
        repo: &Repo,
        own: &Path,
        users: &Path,
        text: &str,
        env: &Environment,
    ) -> Result<Self> {
        let words = text.split(|c: char| c.is_whitespace() || "\"'`=:;()".contains(c));
        let words = words.filter(|it| it.contains('/'));
        let named: Vec<_> = words.clone().map(|it| in_full(&own.join(it))).collect();
        let lists = lists_of_folders(env);
        let links = editable::links(own, &named, text, env);
        // Only a full path says that the other checkout's file is meant. Any other may be misled.
        let meant = words.map(Path::new).filter(|path| path.is_absolute() && path.is_file());
        let mut spared: Vec<_> = meant.map(in_full).collect();
        spared.extend(repo.controlling_paths()?);
        spared.extend(lists.values().flatten().cloned());

        let mut found = Self::default();
        let mut changed = lists.clone();
        for worktree in repo.worktrees()?.iter().filter(|worktree| worktree.path != own) {
            let root = worktree.path.as_path();
            let is_linked = links.iter().any(|link| link.source.starts_with(root));
            // Where the home folder is a checkout, its tracked files are the user's tools.
            let is_home = env.get("HOME").is_some_and(|home| Path::new(home).starts_with(root));
            let is_relevant = (root == users || worktree.is_main || is_linked) && !is_home;
            let Some(tree) = is_relevant.then(|| tree_of(&repo.checkout(root))).flatten() else {
                continue;
            };
            let other = Other { repo, root, tree };
            let ours = |path: &Path| Some(own.join(other.folder(path)?.as_path()));
            for folder in changed.values_mut().flatten() {
                *folder = ours(folder).unwrap_or(folder.clone());
            }
            for link in &links {
                let Some(source) = ours(&link.source) else { continue };
                changed.entry("PYTHONPATH".into()).or_default().push(source);
                let way = format!("the editable install {}", link.file.display());
                found.open_way = Some((link.source.clone(), way));
            }
            // The root alone may be named for any reason, such as to ask git something there.
            let is_code = |path: &&PathBuf| match other.folder(path) {
                Some(_) => *path != root,
                None => !spared.contains(path) && other.has_file(path),
            };
            if let Some(code) = named.iter().find(is_code) {
                found.open_way = Some((code.clone(), "a path in its command".into()));
            }
            let mut spared = spared.clone();
            spared.retain(|path| other.folder(path).is_none());
            let mut hidden = other.tracked(&"".into(), &spared)?;
            hidden.retain(|path| !(own.starts_with(root) && is_setting(path)));
            // Python would load the compiled form of a module that it cannot read.
            hidden.extend(Some("__pycache__".into()).filter(|_| root.join("__pycache__").is_dir()));
            let pair = |path: RepoPath| (root.join(path.as_path()), own.join(path.as_path()));
            found.stand_ins.extend(hidden.into_iter().map(pair));
        }
        changed.retain(|name, folders| lists.get(name) != Some(folders));
        let joined =
            |(name, folders)| Some((name, std::env::join_paths::<Vec<_>, _>(folders).ok()?));
        found.vars = changed.into_iter().filter_map(joined).collect();
        Ok(found)
    }
}

fn tree_of(checkout: &Checkout) -> Option<TreeId> {
    checkout.repo().tree_of(checkout.head().ok()?).ok()
}

/// `PATH`, `PYTHONPATH`, `RUBYLIB` and their like.
fn lists_of_folders(env: &Environment) -> BTreeMap<String, Vec<PathBuf>> {
    let list = |(name, value): (OsString, OsString)| {
        let name =
            name.into_string().ok().filter(|it| it.ends_with("PATH") || it.ends_with("LIB"))?;
        Some((name, std::env::split_paths(&value).collect()))
    };
    env.vars().filter_map(list).collect()
}

/// Links among its folders are followed. A link at its end, such as an environment's `python`, stays.
fn in_full(path: &Path) -> PathBuf {
    let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
    folder.zip(path.file_name()).map_or_else(|| path.to_owned(), |(folder, name)| folder.join(name))
}

fn is_setting(path: &RepoPath) -> bool {
    path.as_bytes().starts_with(b".")
        || path.as_path().extension().is_some_and(|ending| SETTINGS.iter().any(|it| ending == *it))
}
