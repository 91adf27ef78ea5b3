//! All that is set up around one confined process.

use std::io;
use std::path::{Path, PathBuf};

use px_os::sandbox::{Confined, Rules};
use tempfile::TempDir;

use super::proxy::Proxy;
use super::{Confinement, Denial, Level, denial, rules, variables};
use crate::Environment;

/// It lasts as long as the process. The default confines nothing.
#[derive(Default)]
pub(crate) struct Enclosure {
    confined: Option<(Confined, Rules)>,
    proxy: Option<Proxy>,
    dir: PathBuf,
    _temp: Option<TempDir>,
}

impl Enclosure {
    /// Prepares for a process that starts in `dir`, and changes its `env` to suit.
    pub(crate) async fn new(
        step: &Confinement,
        dir: &Path,
        env: &mut Environment,
    ) -> io::Result<Self> {
        if step.settings.level == Level::Off {
            return Ok(Self::default());
        }
        let users = env.clone();
        let temp = tempfile::Builder::new().prefix("px-").tempdir_in(users.temp_dir())?;
        *env = variables::for_step(step, &users, temp.path());
        let Some(mechanism) = &step.mechanism else {
            return Ok(Self { _temp: Some(temp), ..Self::default() });
        };
        let mut proxy = None;
        let mut ports = None;
        if step.is_strict() {
            std::fs::create_dir_all(&step.caches)?;
            let hosts = step.hosts(&users);
            let direct = hosts.iter().filter(|host| host.is_loopback()).filter_map(|it| it.port());
            let mut open: Vec<_> = direct.collect();
            let started = proxy.insert(Proxy::start(hosts, &users).await?);
            *env = variables::make_strict(step, env, started.port);
            open.push(started.port);
            open.sort_unstable();
            open.dedup();
            ports = Some(open);
        }
        let mut rules = Rules::new(rules::for_step(step, &users, dir));
        rules.paths.set(temp.path(), px_os::sandbox::Access::Write);
        rules.ports = ports;
        rules.stand_ins.clone_from(&step.stand_ins);
        let confined = Confined::new(mechanism, &rules, dir, users.temp_dir())?;
        Ok(Self {
            confined: Some((confined, rules)),
            proxy,
            dir: dir.to_owned(),
            _temp: Some(temp),
        })
    }

    pub(crate) fn confined(&self) -> Option<&Confined> {
        self.confined.as_ref().map(|(confined, _)| confined)
    }

    /// What the process failed on, to judge by its `output`, if that was the sandbox.
    pub(crate) fn denial(&self, output: &str) -> Option<Denial> {
        let (_, rules) = self.confined.as_ref()?;
        let output = crate::text::printable(output);
        let of_host =
            |(proxy, ports): (&Proxy, &Vec<u16>)| denial::of_host(&output, &proxy.refused(), ports);
        let host = self.proxy.as_ref().zip(rules.ports.as_ref()).and_then(of_host);
        host.or_else(|| denial::of_path(&output, &rules.paths, &self.dir))
    }
}
