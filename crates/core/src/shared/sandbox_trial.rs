//! Showing what the sandbox stops, by having a confined shell try it.

use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use px_agents::process::Process;
use px_agents::sandbox::{Confinement, Level};
use px_agents::store::FileError;
use px_git::Repo;

use super::settings::Config;
use super::{Finding, change_loop};
use crate::{Context, Result};

const TOPIC: &str = "sandbox";
const SECRET: &str = "PX_TRIAL_TOKEN";

const WRITE: &str = r#"true > "$1""#;
const READ: &str = r#"true < "$1""#;
const SEE_SECRET: &str = r#"[ -n "$PX_TRIAL_TOKEN" ]"#;
const CONNECT: &str = r#"git ls-remote "git://$1/""#;
/// The server never answers, so git waits for this long if it gets through.
const PATIENCE: Duration = Duration::from_secs(3);

/// `users` is the user's checkout.
pub(crate) async fn findings(
    context: &Context,
    repo: &Repo,
    config: &Config,
    users: &Path,
) -> Vec<Finding> {
    let warnings = Mutex::new(Vec::new());
    let warn = |text| warnings.lock().unwrap_or_else(PoisonError::into_inner).push(text);
    let mut context = context.clone();
    context.host.env = context.host.env.with(SECRET, "secret");
    let context = &context;
    let confinement = change_loop::sandbox(context, repo, config).confinement(warn);
    let warnings = warnings.into_inner().unwrap_or_else(PoisonError::into_inner);
    let fix = "docs/safety.md says what each level needs";
    let mut findings: Vec<_> =
        warnings.into_iter().map(|it| Finding::warning(TOPIC, it, fix)).collect();
    match confinement {
        Err(error) => findings.push(Finding::of(TOPIC, Err(error.into()))),
        Ok(confinement) if confinement.settings.level == Level::Off => {
            let detail = "off: agents and gates can do all that you can";
            findings.push(Finding::warning(TOPIC, detail, "set sandbox.level in agents.json"));
        }
        Ok(confinement) => {
            let tried = try_all(context, repo, confinement, users).await;
            findings.push(tried.unwrap_or_else(|error| Finding::of(TOPIC, Err(error))));
        }
    }
    findings
}

async fn try_all(
    context: &Context,
    repo: &Repo,
    mut confinement: Confinement,
    users: &Path,
) -> Result<Finding> {
    let home = &context.host.home;
    std::fs::create_dir_all(home).map_err(FileError::io(home))?;
    let own = tempfile::tempdir_in(home).map_err(FileError::io(home))?;
    confinement.protected.extend(repo.controlling_paths()?);
    let env = context.child_env();
    let succeeds = async |script: &str, argument: &Path| -> Result<bool> {
        let mut process = Process::new(px_os::SHELL, own.path(), &env)
            .args(["-c", script, "px"])
            .args([argument]);
        process.confinement = Some(confinement.clone());
        process.time_limit = Some(PATIENCE);
        let finished = process.run(&context.cancel, |_| {}).await;
        Ok(finished.map_err(FileError::io(own.path()))?.ending.is_success())
    };

    let can_write = async |folder: &Path| -> Result<bool> {
        let file = folder.join(format!(".px-trial-{}", std::process::id()));
        succeeds(WRITE, &file).await?;
        Ok(std::fs::remove_file(file).is_ok())
    };

    let level = confinement.settings.level;
    let mechanism = confinement.mechanism.iter().map(ToString::to_string).collect::<String>();
    if !can_write(own.path()).await? {
        let detail = format!("{level}, by {mechanism}: a step cannot write to its own folder");
        return Ok(Finding::warning(TOPIC, detail, "set sandbox.mechanism to another"));
    }
    let mut places = vec![
        ("your checkout", users),
        ("the git folder", repo.common_dir()),
        ("px's folder", home),
    ];
    places.extend(env.get("HOME").map(|home| ("the start-up files' folder", Path::new(home))));
    let mut tries = Vec::new();
    for (name, place) in places {
        tries.push((format!("write to {name}"), can_write(place).await?));
    }
    if level == Level::Strict {
        if let Some(home) = env.get("HOME") {
            let file = tempfile::NamedTempFile::new_in(home).ok();
            if let Some(file) = &file {
                tries.push(("read your home folder".into(), succeeds(READ, file.path()).await?));
            }
        }
        tries.push(("see a token".into(), succeeds(SEE_SECRET, users).await?));
        let server = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).map_err(FileError::io(home))?;
        let address = server.local_addr().map_err(FileError::io(home))?.to_string();
        succeeds(CONNECT, address.as_ref()).await?;
        let is_reached = server.set_nonblocking(true).and_then(|()| server.accept()).is_ok();
        tries.push(("reach a server that is not listed".into(), is_reached));
    }
    let those_that = |worked: bool| {
        let names = tries.iter().filter(|(_, has)| *has == worked).map(|(name, _)| name.as_str());
        names.collect::<Vec<_>>().join(", ")
    };
    Ok(match those_that(true) {
        open if open.is_empty() => Finding::ok(
            TOPIC,
            format!("{level}, by {mechanism}. A step could not {}", those_that(false)),
        ),
        open => {
            let detail = format!("{level}, by {mechanism}, but a step could {open}");
            Finding::warning(TOPIC, detail, "look at `px allow`, and at sandbox in agents.json")
        }
    })
}
