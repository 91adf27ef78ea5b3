//! Telling from a failed step's output what the sandbox refused it.
//!
//! The system reports no denials to px. So a path counts only if an error names it and the rules do
//! forbid it, and a host only if the proxy refused it and the output shows that this mattered.

use std::fmt;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use px_os::sandbox::{Access, Rules, real_path};
use regex::Regex;

use super::{Allowed, HostPattern};
use crate::text::pattern;

/// How far above a line such as Cargo's "Permission denied (os error 13)" its path may stand.
const LINES_OF_CAUSES: usize = 4;

const REFUSALS: &str = "permission denied|read-only file system|operation not permitted\
                        |(device or )?resource busy|EACCES|EROFS";
static REFUSAL: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("(?i){REFUSALS}")));
/// bubblewrap shows nothing where a path is hidden.
static ABSENCE: LazyLock<Regex> = LazyLock::new(|| {
    pattern("(?i)no such file|not found|does not exist|nonexistent|ENOENT|cannot find")
});
static CREATION: LazyLock<Regex> = LazyLock::new(|| pattern("(?i)creat|mkdir|touch|writ"));
static UNSET: LazyLock<Regex> = LazyLock::new(|| {
    pattern("(?i)(not|be|un) ?(set|defined)|unbound|KeyError|NotPresent|missing|required|not found")
});
static BARE_REFUSAL: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"(?i)^\s*({REFUSALS})")));
/// What a shell or a script puts before its message: its own path, and a line's number.
static SPEAKER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\S+: ((line )?\d+: )?([^:]+:)"));
static PATH: LazyLock<Regex> = LazyLock::new(|| {
    let quoted = r#""(@[^"]*)"|['`‘](@[^'`’]*)['`’]"#;
    pattern(&format!(r"{quoted}|(?:^|\s)(@[^:]*):\s|(?:^|\s)(@\S+)").replace('@', r"(?:\.\.)?/"))
});
static PROXY_REFUSAL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\b(E?403|proxy|tunnel)\b"));
static LOOPBACK: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:127\.0\.0\.1|localhost)(?::|'?,? port[ =])(\d{2,5})\b"));

/// What programs say that cannot run in any sandbox, each with a name for it.
const UNSUPPORTED: [(&str, &str); 11] = [
    ("snap-confine", "a snap"),
    ("cannot create transient scope", "a snap"),
    ("newuidmap", "rootless containers"),
    ("cannot re-exec process", "rootless containers"),
    ("\"no new privileges\" flag is set", "sudo"),
    ("No usable sandbox!", "a browser's own sandbox"),
    ("bootstrap_check_in", "a macOS service"),
    ("sandbox_apply: Operation not permitted", "a sandbox of its own"),
    ("/bin/ps: Operation not permitted", "ps"),
    ("couldn't create cache file", "xcrun"),
    ("openpty: Operation not permitted", "a terminal"),
];

/// What a step had around it.
pub(super) struct Surroundings {
    pub(super) rules: Rules,
    pub(super) dir: PathBuf,
    /// Its own home folder, and the user's.
    pub(super) homes: Option<(PathBuf, PathBuf)>,
    /// The user's variables that it did not get.
    pub(super) withheld: Vec<String>,
    pub(super) command: String,
}

/// Something that a step tried, and that its sandbox does not allow.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Denial {
    /// To write to this path.
    Write(PathBuf),
    /// To read this path.
    Read(PathBuf),
    /// To reach this host.
    Host(String),
    /// To read this variable.
    Variable(String),
    /// To use this, which no setting can allow.
    Unsupported(&'static str),
}

impl Denial {
    /// What would allow it, if anything does.
    pub fn remedy(&self) -> Option<Allowed> {
        let path = |path: &Path| path.to_str()?.to_owned().try_into().ok();
        let mut allowed = Allowed::default();
        match self {
            Self::Write(denied) => allowed.writable.push(path(denied)?),
            Self::Read(denied) => allowed.readable.push(path(denied)?),
            Self::Host(host) => allowed.hosts.push(host.clone().try_into().ok()?),
            Self::Variable(name) => allowed.env.push(name.clone()),
            Self::Unsupported(_) => return None,
        }
        Some(allowed)
    }
}

impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Write(path) => write!(f, "write to {}", path.display()),
            Self::Read(path) => write!(f, "read {}", path.display()),
            Self::Host(host) => write!(f, "reach {host}"),
            Self::Variable(name) => write!(f, "read the variable {name}"),
            Self::Unsupported(what) => write!(f, "use {what}"),
        }
    }
}

/// What `output` shows a step to have failed on. `refused` are the hosts that its proxy refused.
pub(super) fn find(output: &str, step: &Surroundings, refused: &[HostPattern]) -> Option<Denial> {
    let unsupported = UNSUPPORTED.iter().find(|(said, _)| output.contains(said));
    unsupported
        .map(|(_, what)| Denial::Unsupported(what))
        .or_else(|| of_host(output, refused, step.rules.ports.as_ref()?))
        .or_else(|| of_path(output, step))
        .or_else(|| of_variable(output, step))
}

/// The last path that was refused.
fn of_path(output: &str, step: &Surroundings) -> Option<Denial> {
    let lines: Vec<_> = output.lines().collect();
    lines.iter().enumerate().rev().find_map(|(number, line)| {
        let is_refusal = REFUSAL.is_match(line);
        if !is_refusal && !ABSENCE.is_match(line) {
            return None;
        }
        let above = if BARE_REFUSAL.is_match(line) { LINES_OF_CAUSES } else { 0 };
        let said = &lines[number.saturating_sub(above)..=number];
        let mut path = real_path(&step.dir.join(said.iter().rev().find_map(|it| last_path(it))?));
        if let Some((own, users)) = &step.homes
            && let Some(inside) = path.strip_prefix(own).ok().filter(|_| !path.exists())
        {
            path = Some(real_path(&users.join(inside))).filter(|path| path.exists())?;
        }
        let is_replaced = step.rules.stand_ins.keys().any(|hidden| path.starts_with(hidden));
        let writes = said.iter().any(|line| CREATION.is_match(line)) || line.contains("ead-only");
        match step.rules.paths.access(&path) {
            _ if is_replaced && !writes => path.exists().then_some(Denial::Read(path)),
            Access::Write => None,
            // A socket is used by writing to it.
            Access::Hidden if !writes && (path.is_file() || path.is_dir()) => {
                Some(Denial::Read(path))
            }
            Access::Hidden if path.exists() => Some(Denial::Write(path)),
            Access::Hidden if writes && path.parent()?.exists() => unwritable(path, step),
            _ => unwritable(path, step).filter(|_| is_refusal),
        }
    })
}

/// A new file needs its folder, unless that is one that holds everything.
fn unwritable(path: PathBuf, step: &Surroundings) -> Option<Denial> {
    let holds_everything = |folder: &Path| {
        folder == "/tmp"
            || step.dir.starts_with(folder)
            || step.homes.iter().any(|(_, users)| users.starts_with(folder))
    };
    let folder = path.parent().filter(|it| !path.exists() && it.exists() && !holds_everything(it));
    px_os::may_change(&path).then(|| Denial::Write(folder.unwrap_or(&path).to_owned()))
}

/// A variable that its command reads, or that an error calls missing.
fn of_variable(output: &str, step: &Surroundings) -> Option<Denial> {
    let is_part = |sign: char| sign.is_ascii_alphanumeric() || sign == '_';
    let errors = output.lines().filter(|line| UNSET.is_match(line));
    let in_errors = errors.flat_map(|line| line.split(|sign| !is_part(sign)));
    let after_dollars = step.command.split('$').skip(1).map(|rest| rest.trim_start_matches('{'));
    let in_command = after_dollars.filter_map(|rest| rest.split(|sign| !is_part(sign)).next());
    let mut names = in_errors.chain(in_command).filter(|name| name.len() > 2);
    names
        .find(|name| step.withheld.iter().any(|it| it == name))
        .map(|it| Denial::Variable(it.into()))
}

fn last_path(line: &str) -> Option<&str> {
    let start = SPEAKER.captures(line).and_then(|found| found.get(3)).map_or(0, |it| it.start());
    let found = PATH.captures_iter(&line[start..]).last()?;
    let path = found.iter().skip(1).flatten().next()?.as_str();
    // Cargo makes a folder under its name and six random letters, and then renames it.
    let is_draft = line.contains(") at path \"") && !path.rsplit('/').next()?.starts_with('.');
    path.get(..path.len().saturating_sub(if is_draft { 6 } else { 0 }))
}

/// The host that made a strict step fail. `ports` are those that it could reach on loopback.
fn of_host(output: &str, refused: &[HostPattern], ports: &[u16]) -> Option<Denial> {
    let has_mattered = output.trim().is_empty() || PROXY_REFUSAL.is_match(output);
    let named = refused.iter().find(|host| output.contains(host.name()));
    if let Some(host) = named.or(refused.last().filter(|_| has_mattered)) {
        let is_usual = !host.is_loopback() && matches!(host.port(), Some(80 | 443));
        return Some(Denial::Host(if is_usual { host.name().into() } else { host.clone().into() }));
    }
    // The client of a database, say, does not go through the proxy.
    let is_served = |port: &u16| {
        let taken = TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).err();
        !ports.contains(port) && taken.is_some_and(|it| it.kind() == std::io::ErrorKind::AddrInUse)
    };
    let mut mentioned = LOOPBACK.captures_iter(output).filter_map(|found| found[1].parse().ok());
    mentioned.find(is_served).map(|port| Denial::Host(format!("127.0.0.1:{port}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_path_is_found_as_each_tool_words_it_and_other_failures_are_no_denial() {
        let temp = tempfile::tempdir().unwrap();
        let root = temp.path().canonicalize().unwrap();
        std::fs::create_dir(root.join("own")).unwrap();
        let mut rules = Rules::new(px_os::sandbox::PathRules::default());
        rules.paths.allow("/".as_ref(), Access::Read);
        rules.paths.allow(&root.join("own"), Access::Write);
        let dir = root.join("own");
        let step =
            Surroundings { rules, dir, homes: None, withheld: Vec::new(), command: String::new() };
        let found = |text: &str| of_path(&text.replace('@', &root.to_string_lossy()), &step);
        for text in [
            "/bin/sh: 1: cannot create @/a b: Permission denied",
            "/bin/bash: line 2: @/a b: Read-only file system",
            "touch: cannot touch '../a b': Permission denied",
            "PermissionError: [Errno 13] Permission denied: '@/a b'",
            "Error: EROFS: read-only file system, mkdir '@/a b'",
            "open @/a b: permission denied",
            "error: Permission denied (os error 13) at path \"@/a bFkamJW\"",
            "error: failed to create `@/a b`\n\nCaused by:\n  Permission denied (os error 13)",
        ] {
            assert_eq!(found(text), Some(Denial::Write(root.join("a b"))), "{text}");
        }
        for text in [
            "/bin/sh: 1: ./test.sh: Permission denied",
            "/bin/sh: 1: @/own/test.sh: Permission denied",
            "  File \"@/lib.py\", line 1\nPermissionError: [Errno 13] Permission denied: 'x'",
            "cat: @/a: No such file or directory",
        ] {
            assert_eq!(found(text), None, "{text}");
        }
    }
}
