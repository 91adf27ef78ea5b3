//! Where a checkout's git folder is, and what px keeps in it.

use std::path::{Path, PathBuf};

use crate::program::path_from;

/// The repository that a step works with in place of the real one.
pub(crate) const PRIVATE: &str = "px-private";
/// Marks a checkout whose files an agent may have chosen.
pub(crate) const UNTRUSTED: &str = "px-untrusted";

/// Where git-crypt keeps its keys.
pub(crate) const GIT_CRYPT: &str = "git-crypt";

/// git-crypt looks for its keys in each checkout's own git folder, and only the main one has them.
pub(crate) fn share_keys(common_dir: &Path, git_dir: &Path) -> std::io::Result<()> {
    let keys = common_dir.join(GIT_CRYPT);
    if keys.exists() { px_os::symlink(&keys, &git_dir.join(GIT_CRYPT)) } else { Ok(()) }
}

/// Whether this git folder is marked, or is that of a submodule of one that is.
pub(crate) fn is_untrusted(git_dir: &Path) -> bool {
    git_dir.ancestors().any(|folder| folder.join(UNTRUSTED).exists())
}

pub(crate) fn common_dir_of(git_dir: &Path) -> PathBuf {
    named_in(git_dir, "commondir", b"").unwrap_or_else(|| git_dir.to_owned())
}

/// The git folder that the checkout at `path` itself claims to have.
pub(crate) fn claimed_git_dir(path: &Path) -> PathBuf {
    named_in(path, ".git", b"gitdir: ").unwrap_or_else(|| resolved(path.join(".git")))
}

/// The checkout that the repository has recorded for the git folder of a linked worktree.
pub(crate) fn recorded_checkout(git_dir: &Path) -> Option<PathBuf> {
    let link = std::fs::read(git_dir.join("gitdir")).ok()?;
    Some(resolved(git_dir.join(path_from(link.trim_ascii_end())).parent()?.to_owned()))
}

pub(crate) fn linked_git_dirs(common_dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = std::fs::read_dir(common_dir.join("worktrees")).into_iter().flatten().flatten();
    entries.map(|entry| entry.path())
}

/// The git folder of the checkout at `path`. An agent can rewrite its `.git` file, so the
/// repository's own record counts first.
pub(crate) fn git_dir_of(path: &Path, common_dir: &Path) -> PathBuf {
    let claimed = claimed_git_dir(path);
    let real = resolved(path.to_owned());
    let is_its = |git_dir: &PathBuf| recorded_checkout(git_dir).is_some_and(|path| path == real);
    let is_linked = claimed.parent() == Some(&common_dir.join("worktrees"));
    if common_dir.parent() == Some(&real) || (is_linked && is_its(&claimed)) {
        return claimed;
    }
    linked_git_dirs(common_dir).find(is_its).unwrap_or(claimed)
}

/// The path that follows `prefix` in a file of `folder`.
fn named_in(folder: &Path, file: &str, prefix: &[u8]) -> Option<PathBuf> {
    // Reading a pipe would never end.
    let content = std::fs::read(Some(folder.join(file)).filter(|file| file.is_file())?).ok()?;
    Some(resolved(folder.join(path_from(content.trim_ascii().strip_prefix(prefix)?))))
}

fn resolved(path: PathBuf) -> PathBuf {
    path.canonicalize().unwrap_or(path)
}
