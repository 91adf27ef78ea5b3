//! All that is set up around one confined process.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use px_os::sandbox::{Confined, Rules, real_path};
use tempfile::TempDir;

use super::denial::{self, Surroundings};
use super::login::Login;
use super::provisions::Provisions;
use super::proxy::Proxy;
use super::tool_settings::ToolSettings;
use super::{Confinement, Denial, Home, Mechanism, caches, variables};
use crate::Environment;

/// The superuser's secrets among the system's files.
const ROOTS_OWN: [&str; 6] = [
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/ssh",
    "/etc/ssl/private",
];
const SSH_SETTINGS: &str = "/etc/ssh/ssh_config.d";

/// It lasts as long as the process.
pub(crate) struct Enclosure {
    pub(crate) confined: Confined,
    proxy: Option<Proxy>,
    logins: Vec<Login>,
    surroundings: Surroundings,
    _home: Home,
    _temp: TempDir,
}

impl Enclosure {
    /// Prepares for the command `line` to start in `dir`, and changes its `env` to suit. The level
    /// `off` has none.
    pub(crate) async fn new(
        step: &Confinement,
        line: &[OsString],
        dir: &Path,
        env: &mut Environment,
    ) -> io::Result<Option<Self>> {
        let Some(mechanism) = &step.mechanism else { return Ok(None) };
        let users = &step.users;
        let temp =
            tempfile::Builder::new().prefix("px-").tempdir_in(real_path(users.temp_dir()))?;
        let (home, is_new) = Home::of(&step.work_folder, dir).take(dir, temp.path())?;
        if is_new {
            caches::fill(&home.path(), dir, step.users_checkout.as_deref(), users);
        }

        let settings = ToolSettings::read(users);
        let mut provisions = Provisions::new(step, &home, dir, temp.path());
        if !step.is_strict() {
            provisions.add_everything();
        }
        provisions.add_toolchains(line.first().map_or(Path::new(""), Path::new));
        provisions.add_settings(&settings, dir);
        provisions.add_listed(dir);
        let of_caches = provisions.add_java_caches(dir);
        let logins = step.program.map(|it| provisions.add_program(it)).transpose()?;
        let mut rules = Rules::new(provisions.finish()?);
        rules.stand_ins.clone_from(&step.stand_ins);
        rules.stand_ins.extend(system_stand_ins(step, temp.path()));

        let mut proxy = None;
        let mut withheld = Vec::new();
        if step.is_strict() {
            let provider = step.program.map(|it| it.provider(users, line)).unwrap_or_default();
            withheld = variables::withhold(step, env, &provider.variables);
            let hosts =
                [&step.settings.allowed.hosts[..], &provider.hosts, &settings.hosts].concat();
            let direct = hosts.iter().filter(|host| host.is_loopback()).filter_map(|it| it.port());
            let mut ports: Vec<_> = direct.collect();
            ports.push(proxy.insert(Proxy::start(hosts, users, settings.proxy).await?).port);
            ports.sort_unstable();
            ports.dedup();
            rules.ports = Some(ports);
        }
        let port = proxy.as_ref().map(|proxy| proxy.port);
        *env = variables::redirect(step, env.clone(), &home.path(), temp.path(), port);
        *env = of_caches.into_iter().fold(env.clone(), |env, (name, value)| env.with(name, value));

        let confined = Confined::new(mechanism, &rules, dir, users.temp_dir())?;
        let surroundings = Surroundings {
            rules,
            dir: dir.to_owned(),
            homes: users.get("HOME").map(|users| (home.path(), users.into())),
            withheld,
            command: line.join(" ".as_ref()).to_string_lossy().into_owned(),
        };
        let logins = logins.unwrap_or_default();
        Ok(Some(Self { confined, proxy, logins, surroundings, _home: home, _temp: temp }))
    }

    /// Passes on renewed logins for as long as it is awaited.
    pub(crate) async fn follow_logins(this: &mut Option<Self>) -> ! {
        match this.as_mut().filter(|it| !it.logins.is_empty()) {
            Some(enclosure) => Login::follow(&mut enclosure.logins).await,
            None => loop {
                std::future::pending::<()>().await;
            },
        }
    }

    /// What the process failed on, to judge by its `output`, if that was the sandbox.
    pub(crate) fn denial(&self, output: &str) -> Option<Denial> {
        let refused = self.proxy.as_ref().map(Proxy::refused).unwrap_or_default();
        denial::find(&crate::text::printable(output), &self.surroundings, &refused)
    }
}

fn system_stand_ins(step: &Confinement, temp: &Path) -> Vec<(PathBuf, PathBuf)> {
    if px_os::is_root() {
        let own = ROOTS_OWN.iter().filter(|path| step.is_strict() && Path::new(path).exists());
        return own.map(|path| (real_path(path.as_ref()), PathBuf::new())).collect();
    }
    // In a user namespace the superuser's files have no owner, and ssh refuses such settings.
    let files = Path::new(SSH_SETTINGS).read_dir().into_iter().flatten().flatten();
    let is_needed = matches!(step.mechanism, Some(Mechanism::Bubblewrap(_)));
    let copies = temp.join("ssh");
    for file in files.filter(|_| is_needed) {
        let _ = std::fs::create_dir(&copies);
        let _ = std::fs::copy(file.path(), copies.join(file.file_name()));
    }
    Vec::from_iter(copies.exists().then(|| (SSH_SETTINGS.into(), copies)))
}
