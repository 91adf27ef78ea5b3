//! Starting a confined process on macOS. This has not been run there.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::ExitCode;

use super::{Access, Mechanism, Rules};

/// Only Linux needs a relay.
pub fn serve_as_relay() -> Option<ExitCode> {
    None
}

/// One confined run. Keep it until the process has ended.
#[derive(Debug)]
pub struct Confined {
    prefix: Vec<OsString>,
}

impl Confined {
    /// Prepares a run.
    pub fn new(
        mechanism: &Mechanism,
        rules: &Rules,
        _dir: &Path,
        _temp: &Path,
    ) -> io::Result<Self> {
        if *mechanism != Mechanism::Seatbelt {
            return Err(io::ErrorKind::Unsupported.into());
        }
        let mut prefix = vec![OsString::from("/usr/bin/sandbox-exec")];
        // Paths are parameters, so that none can be read as a rule. The last rule that fits counts.
        let mut parameter = |path: &Path| {
            let name = format!("P{}", prefix.len());
            let mut definition = OsString::from(format!("-D{name}="));
            definition.push(path);
            prefix.push(definition);
            format!("(param \"{name}\")")
        };
        let mut profile = String::from("(version 1)(allow default)");
        for (path, access) in rules.paths.iter() {
            let verb = |needed| if access >= needed { "allow" } else { "deny" };
            let place = parameter(path);
            profile += &format!("({} file-read-data (subpath {place}))", verb(Access::Read));
            profile += &format!("({} file-write* (subpath {place}))", verb(Access::Write));
            for above in path.ancestors().skip(1).filter(|_| access < Access::Write) {
                profile += &format!("(deny file-write-unlink (literal {}))", parameter(above));
            }
        }
        profile += r#"(allow file-write-data (subpath "/dev/fd"))"#;
        if let Some(ports) = &rules.ports {
            profile += "(deny network-outbound)";
            for port in ports {
                profile += &format!(r#"(allow network-outbound (remote tcp "localhost:{port}"))"#);
            }
        }
        prefix.extend(["-p".into(), profile.into(), "--".into()]);
        Ok(Self { prefix })
    }

    /// What goes before the program in its command line.
    pub fn prefix(&self) -> &[OsString] {
        &self.prefix
    }

    /// Where to start that command line for a run in `dir`.
    pub fn start_in<'a>(&self, dir: &'a Path) -> &'a Path {
        dir
    }

    /// Calls `spawn`, which starts that command line.
    pub fn spawn<T: Send>(&self, spawn: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
        spawn()
    }
}
