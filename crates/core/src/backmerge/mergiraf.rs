//! Trying `mergiraf`, which merges by syntax, on a conflict. It is GPL, so it is only ever run.

use std::path::{Path, PathBuf};
use std::time::Duration;

use px_agents::process::Process;
use px_agents::store::FileError;
use px_git::{Conflict, Repo, TreeId};

use crate::{Context, Result};

const TIME_LIMIT: Duration = Duration::from_secs(60);

pub(super) fn program(context: &Context) -> Option<PathBuf> {
    context.host.env.find_program("mergiraf", &context.cwd)
}

/// The merged tree, if mergiraf is installed and resolves every file. The attributes of
/// `target` say which it may touch, and `scratch` takes its input.
pub(super) async fn resolve(
    context: &Context,
    repo: &Repo,
    target: TreeId,
    conflict: &Conflict,
    scratch: &Path,
) -> Result<Option<TreeId>> {
    let env = context.child_env();
    let Some(program) = program(context) else { return Ok(None) };
    let only_content = conflict.messages.iter().all(|said| said.starts_with("CONFLICT (content)"));
    if conflict.files.is_empty() || !only_content {
        return Ok(None);
    }
    for file in &conflict.files {
        let is_large =
            [file.base, file.ours, file.theirs].into_iter().flatten().any(|it| repo.is_large(it));
        if is_large || !repo.merges_as_text(target, &file.path)? {
            return Ok(None);
        }
    }
    let dir = tempfile::tempdir_in(scratch).map_err(FileError::io(scratch))?;
    let dir = dir.path();
    let mut edits = Vec::new();
    for file in &conflict.files {
        for (name, version) in [("base", file.base), ("ours", file.ours), ("theirs", file.theirs)] {
            let Some(version) = version.filter(|entry| entry.kind.is_file()) else {
                return Ok(None);
            };
            std::fs::write(dir.join(name), repo.content(version)?).map_err(FileError::io(dir))?;
        }
        let output = format!("merged-{}", edits.len());
        let mut process = Process::new(&program, dir, &env)
            .args(["merge", "base", "ours", "theirs", "--output", &output])
            .args([format!("--path-name={}", file.path)]);
        process.time_limit = Some(TIME_LIMIT);
        let finished = process.run(&context.cancel, |_| {}).await;
        context.check_cancelled()?;
        let merged = finished.ok().filter(|finished| finished.ending.is_success());
        let merged = merged.and_then(|_| std::fs::read(dir.join(&output)).ok());
        let Some((merged, entry)) = merged.zip(repo.entry(conflict.tree, &file.path)?) else {
            return Ok(None);
        };
        edits.push((file.path.clone(), Some(repo.write_file(entry.kind, &merged)?)));
    }
    Ok(Some(repo.edit_tree(conflict.tree, &edits)?))
}
