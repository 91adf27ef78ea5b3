//! Whether attributes or settings change how git merges a file.

use std::path::{Path, PathBuf};

use gix::attrs::search::{MetadataCollection, Outcome};
use gix::attrs::{Search, State};
use gix::bstr::ByteSlice;
use gix::glob::pattern::Case;
use tempfile::TempDir;

use crate::{Error, Repo, RepoPath, Result, TreeId};

const FILE_NAME: &str = ".gitattributes";

/// Errs towards yes, which only costs a call of git.
pub(super) fn affect_merge(repo: &Repo, tree: TreeId, path: &RepoPath) -> Result<bool> {
    if repo.config("merge.default")?.is_some() || repo.config_flag("merge.renormalize")? {
        return Ok(true);
    }
    Ok(state(repo, tree, path, "merge")? != State::Unspecified)
}

impl Repo {
    /// Whether the user lets `path` be merged as text, by the attributes of `tree`. A driver other
    /// than git's own or mergiraf says no.
    pub fn merges_as_text(&self, tree: TreeId, path: &RepoPath) -> Result<bool> {
        let is_text = |driver: &[u8]| matches!(driver, b"text" | b"mergiraf");
        Ok(match state(self, tree, path, "merge")? {
            State::Set => true,
            State::Unset => false,
            State::Value(driver) => is_text(driver.as_ref().as_bstr()),
            State::Unspecified => {
                self.config("merge.default")?.is_none_or(|it| is_text(it.as_bytes()))
            }
        })
    }

    /// Whether `path` has the attribute `name`, alone or as `name=true`, by the files of `tree`.
    pub fn attribute_is_set(&self, tree: TreeId, path: &RepoPath, name: &str) -> Result<bool> {
        let state = state(self, tree, path, name)?;
        Ok(state == State::Set || state.as_ref().as_bstr().is_some_and(|value| value == "true"))
    }
}

/// A folder with the attribute files of `tree`, unless git would find the same where it runs.
pub(super) fn checked_out(repo: &Repo, tree: TreeId) -> Result<Option<TempDir>> {
    let mut paths = vec![RepoPath::from(FILE_NAME)];
    let all = repo.files(tree, &"".into())?.into_iter().map(|(path, _)| path);
    paths.extend(all.filter(|path| path.as_path().ends_with(FILE_NAME)));
    let mut files = Vec::new();
    for path in paths {
        files.push((repo.read_file(tree, &path)?, path));
    }
    let on_disk = |path: &RepoPath| std::fs::read(repo.command_dir().join(path.as_path())).ok();
    if files.iter().all(|(content, path)| *content == on_disk(path)) {
        return Ok(None);
    }
    let write = || {
        let folder = tempfile::tempdir_in(repo.common_dir())?;
        // A tree that someone has made up can have any name in it.
        for (content, path) in
            files.iter().filter(|(_, it)| it.as_path().iter().all(|it| it != ".."))
        {
            let file = folder.path().join(path.as_path());
            std::fs::create_dir_all(file.parent().unwrap_or(&file))?;
            std::fs::write(file, content.as_deref().unwrap_or_default())?;
        }
        Ok(Some(folder))
    };
    write().map_err(Error::io(repo.common_dir()))
}

fn state(repo: &Repo, tree: TreeId, path: &RepoPath, name: &str) -> Result<State> {
    let mut names = MetadataCollection::default();
    let mut search = Search::new_globals(global_file(repo)?, &mut Vec::new(), &mut names)
        .map_err(Error::storage)?;
    let mut add = |content: Option<Vec<u8>>, source: PathBuf| match content {
        Some(content) => search
            .add_patterns_buffer(&content, source, Some(Path::new("")), &mut names, true)
            .map_err(Error::storage),
        None => Ok(()),
    };
    for folder in std::iter::once(RepoPath::from("")).chain(path.folders()) {
        let source = folder.as_path().join(FILE_NAME);
        add(repo.read_file(tree, &source.as_path().into())?, source)?;
    }
    add(std::fs::read(repo.common_dir().join("info/attributes")).ok(), "info".into())?;

    let mut outcome = Outcome::default();
    outcome.initialize_with_selection(&names, [name]);
    search.pattern_matching_relative_path(path.0.as_bstr(), Case::Fold, Some(false), &mut outcome);
    Ok(outcome
        .iter_selected()
        .next()
        .map_or(State::Unspecified, |found| found.assignment.state.to_owned()))
}

fn global_file(repo: &Repo) -> Result<Option<PathBuf>> {
    let var = |name| repo.program().var(name).filter(|value| !value.is_empty()).map(Path::new);
    Ok(match repo.config("core.attributesfile")? {
        Some(file) => match file.strip_prefix("~/") {
            Some(rest) => var("HOME").map(|home| home.join(rest)),
            None => Some(repo.command_dir().join(file)),
        },
        None => var("XDG_CONFIG_HOME")
            .map(Path::to_owned)
            .or_else(|| Some(var("HOME")?.join(".config")))
            .map(|config| config.join("git/attributes")),
    })
}
