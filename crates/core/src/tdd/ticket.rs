//! What is known of a ticket. A look-up that fails is evidence too.

use px_agents::store;
use px_git::RepoPath;

use super::query::ask;
use super::settings::Settings;
use crate::Result;
use crate::shared::UserRepo;
use crate::shared::backlog::Backlog;

const GH_FIELDS: [&str; 2] = ["--json", "number,title,body,url,labels,comments"];

/// The file, task, issue or pull request that `selector` names; without one, the current branch's.
pub(super) async fn look_up(
    user_repo: &UserRepo,
    settings: &Settings,
    selector: Option<&str>,
) -> Result<String> {
    if let Some(found) = selector.map(|selector| local(user_repo, selector)).transpose()?.flatten()
    {
        return Ok(found);
    }
    let lookups: Vec<Vec<&str>> = match selector {
        Some(selector) => {
            let on_github = |kind| [&["gh", kind, "view", selector], &GH_FIELDS[..]].concat();
            // Linear would find its own issue of that number, which is another.
            let is_number = selector.trim_start_matches('#').bytes().all(|it| it.is_ascii_digit());
            let on_linear = (!is_number).then(|| vec!["linear", "issue", "view", selector]);
            ["pr", "issue"].map(on_github).into_iter().chain(on_linear).collect()
        }
        None => vec![
            vec!["linear", "issue", "id"],
            vec!["linear", "issue", "view"],
            [&["gh", "pr", "view"], &GH_FIELDS[..]].concat(),
        ],
    };
    let mut evidence = Vec::new();
    let mut is_found = false;
    for words in lookups {
        let answer = ask(user_repo, settings, &words).await;
        user_repo.context.check_cancelled()?;
        is_found |= answer.is_ok();
        evidence.push(format!(
            "$ {}\n{}",
            words.join(" "),
            answer.unwrap_or_else(|why| format!("failed: {why}"))
        ));
    }
    if !is_found {
        user_repo.context.warn("no look-up found a ticket; --text gives one directly");
    }
    Ok(evidence.join("\n\n"))
}

pub(super) fn local(user_repo: &UserRepo, selector: &str) -> Result<Option<String>> {
    let file = user_repo.context.cwd.join(selector);
    if file.is_file() {
        return Ok(store::read(&file)?.map(|bytes| store::decode(&bytes).into_owned()));
    }
    // A bare number is an issue's.
    let Some(slug) = selector.parse().ok() else { return Ok(None) };
    let tasks = Backlog::of(&user_repo.config, &user_repo.side)?.tasks()?;
    Ok(tasks.get(&slug).map(|task| store::decode(&task.bytes).into_owned()))
}

/// Where the user stood when the run began.
pub(super) fn git_context(user_repo: &UserRepo) -> Result<String> {
    let head = user_repo.repo.commit(user_repo.checkout.head()?)?;
    let dirty = user_repo.checkout.status()?.paths();
    let branch = user_repo.checkout.branch()?;
    let setting =
        |key: &str| user_repo.repo.config(&format!("branch.{}.{key}", branch.as_ref()?)).ok()?;
    let upstream = setting("remote")
        .zip(setting("merge"))
        .map(|(remote, name)| format!(", which tracks {name} of {remote}"));
    let place = branch
        .as_ref()
        .map_or("no branch".into(), |branch| format!("{branch}{}", upstream.unwrap_or_default()));
    let mut text = format!("On {place}, at {} {}.", head.id.short(), head.subject());
    if !dirty.is_empty() {
        user_repo.context.note(format!(
            "the work starts from your last commit, without: {}",
            RepoPath::list(&dirty)
        ));
        text += &format!("\nUncommitted, and so not in your checkout: {}", RepoPath::list(&dirty));
    }
    Ok(text)
}
