//! Finding a mechanism by trying it. An installed bubblewrap is often not allowed to work.

use std::io;
use std::path::Path;
use std::process::Stdio;

use px_os::sandbox::{Access, Confined, PathRules, Rules};

use crate::sandbox::{Level, Mechanism, MechanismChoice, Settings};
use crate::{Environment, Host, text};

/// The mechanism for `settings`, or why there is none. The level `off` needs none.
pub(super) fn find(host: &Host, settings: &Settings) -> Result<Option<Mechanism>, String> {
    if settings.level == Level::Off {
        return Ok(None);
    }
    let question = format!("{} {:?}", settings.level, settings.mechanism);
    host.mechanism(question, || first_that_works(&host.env, settings)).map(Some)
}

fn first_that_works(env: &Environment, settings: &Settings) -> Result<Mechanism, String> {
    let bubblewrap = || env.find_program("bwrap", "/".as_ref()).map(Mechanism::Bubblewrap);
    let candidates = match settings.mechanism {
        MechanismChoice::None => return Err("sandbox.mechanism is `none`".into()),
        MechanismChoice::Auto if cfg!(target_os = "macos") => vec![Some(Mechanism::Seatbelt)],
        MechanismChoice::Auto => vec![bubblewrap(), Some(Mechanism::Landlock)],
        MechanismChoice::Bubblewrap => vec![bubblewrap()],
        MechanismChoice::Landlock => vec![Some(Mechanism::Landlock)],
    };
    let mut reasons = Vec::new();
    for candidate in candidates {
        let Some(mechanism) = candidate else {
            reasons.push("bubblewrap is not installed".to_owned());
            continue;
        };
        match attempt(&mechanism, settings.level, env) {
            Ok(()) => return Ok(mechanism),
            Err(error) => {
                tracing::debug!(%mechanism, %error, "a mechanism does not work");
                reasons.push(format!("{mechanism} does not work here ({error})"));
            }
        }
    }
    Err(reasons.join(", and "))
}

/// Has a confined shell make two files, of which it is allowed one.
fn attempt(mechanism: &Mechanism, level: Level, env: &Environment) -> io::Result<()> {
    let folder = tempfile::tempdir_in(env.temp_dir())?;
    let allowed = folder.path().join("allowed");
    std::fs::create_dir(&allowed)?;
    let mut rules = Rules::new(PathRules::system(&[]));
    rules.paths.allow(folder.path(), Access::Read);
    rules.paths.allow(&allowed, Access::Write);
    rules.ports = (level == Level::Strict).then(Vec::new);

    let confined = Confined::new(mechanism, &rules, folder.path(), folder.path())?;
    let shell = [px_os::SHELL, "-c", "true > forbidden; true > allowed/file"];
    let line: Vec<_> = confined.prefix().iter().cloned().chain(shell.map(Into::into)).collect();
    let mut command = px_os::command(&line[0], folder.path(), env.vars());
    command.args(&line[1..]).stdin(Stdio::null());
    let output = confined.spawn(command, |mut command| command.output())?;
    let exists = |name: &str| Path::exists(&folder.path().join(name));
    match (exists("allowed/file"), exists("forbidden")) {
        (true, false) => Ok(()),
        (_, true) if folder.path().starts_with("/dev/shm") => Err(io::Error::other(
            "TMPDIR is in /dev/shm, where every step may write; set it elsewhere",
        )),
        (_, true) => Err(io::Error::other("it let a write through")),
        _ => Err(io::Error::other(text::headline(&String::from_utf8_lossy(&output.stderr), 200))),
    }
}
