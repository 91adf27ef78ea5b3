//! The profile for macOS's `sandbox-exec`. Every system builds its text, and none has run it.

use std::ffi::OsString;
use std::path::Path;

use super::{Access, Rules};

/// What any program needs. Of the system's services it has users' names, logging, certificates and
/// temporary folders, and so neither the keychain nor a way to open an application.
const BASE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read-metadata pseudo-tty)
(allow signal process-info* (target same-sandbox))
(allow ipc-posix-sem ipc-posix-shm user-preference-read system-socket)
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.system.logger")
  (global-name "com.apple.system.notification_center")
  (global-name "com.apple.logd")
  (global-name "com.apple.trustd.agent")
  (global-name "com.apple.bsd.dirhelper"))
(allow file-read* (literal "/"))
(allow file-read* file-write* file-ioctl (subpath "/dev/fd") (regex #"^/dev/(tty|ptmx)"))
"#;

const OPEN_NETWORK: &str = r#"(allow network*)
(allow mach-lookup (global-name "com.apple.SystemConfiguration.configd") (global-name "com.apple.SystemConfiguration.DNSConfiguration"))
"#;

const LOOPBACK: &str = r#"(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote tcp "localhost:*"))
"#;

/// What goes before a program to hold it to `rules`. `sockets` is what `netstat -an -p tcp` prints:
/// Seatbelt cannot tell who listens on a port, so those that are served already are closed.
pub fn command_line(rules: &Rules, sockets: &str) -> Vec<OsString> {
    let mut line = vec![OsString::from("/usr/bin/sandbox-exec")];
    // Paths are parameters, so that none can be read as a rule. The last rule that fits counts.
    let mut place = |path: &Path| {
        let name = format!("P{}", line.len());
        let mut definition = OsString::from(format!("-D{name}="));
        definition.push(path);
        line.push(definition);
        format!("(subpath (param \"{name}\"))")
    };
    let mut profile = String::from(BASE);
    for (path, access) in rules.paths.grants() {
        let place = place(path);
        profile += &format!("(allow file-read* file-map-executable {place})\n");
        if access == Access::Write {
            profile += &format!("(allow file-write* {place})\n");
            profile += &format!("(allow network-bind network-inbound network-outbound {place})\n");
        }
    }
    for path in rules.stand_ins.keys() {
        profile += &format!("(deny file-read-data {})\n", place(path));
    }
    match &rules.ports {
        None => profile += OPEN_NETWORK,
        Some(listed) => {
            profile += LOOPBACK;
            for port in served_ports(sockets).filter(|port| !listed.contains(port)) {
                profile += &format!("(deny network-outbound (remote tcp \"localhost:{port}\"))\n");
            }
        }
    }
    line.extend(["-p".into(), profile.into(), "--".into()]);
    line
}

fn served_ports(sockets: &str) -> impl Iterator<Item = u16> {
    let listeners = sockets.lines().filter(|line| line.contains("LISTEN"));
    listeners.filter_map(|line| line.split_whitespace().nth(3)?.rsplit('.').next()?.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::super::PathRules;
    use super::*;

    #[test]
    fn the_profile_denies_what_is_not_listed_and_takes_paths_as_parameters() {
        let temp = tempfile::tempdir().unwrap();
        let own = temp.path().canonicalize().unwrap().join("\") (allow default");
        std::fs::create_dir(&own).unwrap();
        let mut rules = Rules::new(PathRules::default());
        rules.paths.allow(&own, Access::Write);
        rules.paths.allow("/usr".as_ref(), Access::Read);
        rules.ports = Some(vec![3128]);
        let sockets = "tcp4 0 0 127.0.0.1.5432 *.* LISTEN\ntcp4 0 0 127.0.0.1.3128 *.* LISTEN\n\
                       tcp4 0 0 127.0.0.1.50000 127.0.0.1.5432 ESTABLISHED\n";

        let line = command_line(&rules, sockets);
        let line: Vec<_> = line.iter().map(|word| word.to_str().unwrap()).collect();
        let [_, places @ .., "-p", profile, "--"] = &line[..] else { panic!("{line:?}") };
        let writes = |path: &str| {
            let name = places.iter().find_map(|it| it[2..].strip_suffix(&format!("={path}")));
            profile.contains(&format!("file-write* (subpath (param \"{}\"))", name.unwrap()))
        };
        assert!(writes(own.to_str().unwrap()) && !writes("/usr"));
        assert!(profile.starts_with("(version 1)\n(deny default)\n"));
        assert_eq!(profile.matches('(').count(), profile.matches(')').count());
        assert!(profile.ends_with("(deny network-outbound (remote tcp \"localhost:5432\"))\n"));
        for absent in ["allow default", "network*", "SecurityServer", "3128", "50000"] {
            assert!(!profile.contains(absent), "{absent}");
        }
    }
}
