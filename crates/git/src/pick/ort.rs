//! Git's own merge, run without a checkout.

use gix::bstr::ByteSlice;

use super::{Conflict, ConflictedFile, Pick, attributes};
use crate::{Entry, Error, FileKind, Repo, RepoPath, Result, TreeId};

const MERGE: &str = "-c merge.conflictStyle=diff3 merge-tree --write-tree -z";
const MERGE_IN_USERS_STYLE: &str = "merge-tree --write-tree -z";
/// `GIT_ATTR_SOURCE` came with 2.41, and crashes `merge-tree` there and in 2.42.0.
const READS_ATTRIBUTES_FROM_A_TREE: [u32; 2] = [2, 43];

pub(super) fn merge(repo: &Repo, base: TreeId, ours: TreeId, theirs: TreeId) -> Result<Pick> {
    run(repo, MERGE, [base, ours, theirs])
}

/// With the conflict markers that the user's own git would write.
pub(super) fn merge_in_users_style(repo: &Repo, trees: [TreeId; 3]) -> Result<Pick> {
    run(repo, MERGE_IN_USERS_STYLE, trees)
}

fn run(repo: &Repo, words: &'static str, [base, ours, theirs]: [TreeId; 3]) -> Result<Pick> {
    // `--merge-base` needs git 2.40; three throwaway commits say the same to 2.38.
    let root = repo.scaffold(base, None)?;
    let target = repo.scaffold(ours, Some(root))?;
    let source = repo.scaffold(theirs, Some(root))?;
    // A cherry-pick would read the attributes of the tree that it lands on.
    let is_old = repo.is_git_older_than(&READS_ATTRIBUTES_FROM_A_TREE)?;
    let folder = if is_old { attributes::checked_out(repo, ours)? } else { None };
    let call = match folder.as_ref().map(tempfile::TempDir::path) {
        Some(folder) => {
            let call = repo.program().call(folder, words);
            call.env("GIT_DIR", repo.git_dir()).env("GIT_WORK_TREE", folder)
        }
        None if is_old => repo.git(words),
        None => repo.git(words).env("GIT_ATTR_SOURCE", ours.to_string()),
    };
    // Git labels conflict markers with these arguments, and reads them as `git describe` names.
    let mut call = call.args([format!("target-0-g{target}"), format!("source-0-g{source}")]);
    let output = call.output()?;
    let mut fields = output.stdout.split(|byte| *byte == 0);
    let tree = fields.next().and_then(|id| id.to_str().ok()?.parse().ok());
    match (output.status.code(), tree) {
        (Some(0), Some(tree)) => Ok(Pick::Clean(tree)),
        (Some(1), Some(tree)) => {
            let files = conflicted_files(fields.by_ref().take_while(|field| !field.is_empty()));
            let messages = fields
                .filter(|field| field.starts_with(b"CONFLICT") && field.contains_str("): "))
                .map(|message| message.to_str_lossy().trim().to_owned())
                .collect();
            Ok(Pick::Conflict(Conflict { tree, files, messages }))
        }
        (Some(129), _) => Err(Error::GitTooOld),
        _ => Err(call.failure(&output)),
    }
}

/// Groups records of the form `<mode> <id> <stage>\t<path>` by path.
fn conflicted_files<'a>(records: impl Iterator<Item = &'a [u8]>) -> Vec<ConflictedFile> {
    let stages: Vec<_> = records.filter_map(stage).collect();
    let file = |stages: &[(RepoPath, u8, Entry)]| {
        let version = |wanted| stages.iter().find(|stage| stage.1 == wanted).map(|stage| stage.2);
        ConflictedFile {
            path: stages[0].0.clone(),
            base: version(b'1'),
            ours: version(b'2'),
            theirs: version(b'3'),
        }
    };
    stages.chunk_by(|one, next| one.0 == next.0).map(file).collect()
}

fn stage(record: &[u8]) -> Option<(RepoPath, u8, Entry)> {
    let (info, path) = record.split_once_str("\t")?;
    let mut words = info.split_str(" ");
    let kind = FileKind::from_mode(words.next()?)?;
    let id = words.next()?.to_str().ok()?.parse().ok()?;
    Some((path.into(), *words.next()?.first()?, Entry { kind, id }))
}
