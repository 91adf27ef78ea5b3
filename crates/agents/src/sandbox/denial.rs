//! Telling from a failed step's output what the sandbox refused it.
//!
//! The system reports no denials to px. So a path counts only if an error names it and the rules do
//! forbid it, and a host only if the proxy refused it and the output shows that this mattered.

use std::fmt;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use px_os::sandbox::{Access, PathRules, real_path};
use regex::Regex;

use super::HostPattern;

/// How far above a line such as Cargo's "Permission denied (os error 13)" its path may stand.
const LINES_OF_CAUSES: usize = 4;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

const REFUSALS: &str = "permission denied|read-only file system|operation not permitted\
                        |(device or )?resource busy|EACCES|EROFS";
static REFUSAL: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("(?i){REFUSALS}")));
static BARE_REFUSAL: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"(?i)^\s*({REFUSALS})")));
/// What a shell or a script puts before its message: its own path, and a line's number.
static SPEAKER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\S+: ((line )?\d+: )?([^:]+:)"));
static PATH: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"['"`‘]((?:\.\.)?/[^'"`’]*)['"`’]|(?:^|\s)((?:\.\.)?/[^:]*):\s|(?:^|\s)((?:\.\.)?/\S+)"#,
    )
});
static PROXY_REFUSAL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\b(E?403|proxy|tunnel)\b"));
static LOOPBACK: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:127\.0\.0\.1|localhost)(?::|'?,? port[ =])(\d{2,5})\b"));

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
}

impl Denial {
    /// The key of `agents.json` that would allow it.
    pub fn key(&self) -> &'static str {
        match self {
            Self::Write(_) => "sandbox.writable",
            Self::Read(_) => "sandbox.readable",
            Self::Host(_) => "sandbox.hosts",
        }
    }
}

impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Write(path) => write!(f, "write to {}", path.display()),
            Self::Read(path) => write!(f, "read {}", path.display()),
            Self::Host(host) => write!(f, "reach {host}"),
        }
    }
}

/// The last path that `output` shows a step in `dir` to have been refused.
pub(super) fn of_path(output: &str, rules: &PathRules, dir: &Path) -> Option<Denial> {
    let lines: Vec<_> = output.lines().collect();
    lines.iter().enumerate().rev().find_map(|(number, line)| {
        let is_refusal = REFUSAL.is_match(line);
        // A hidden folder may look empty.
        if !is_refusal && !line.contains("No such file") {
            return None;
        }
        let above = if BARE_REFUSAL.is_match(line) { LINES_OF_CAUSES } else { 0 };
        let mut lines = lines[number.saturating_sub(above)..=number].iter().rev();
        let path = real_path(&dir.join(lines.find_map(|line| last_path(line))?));
        match rules.access(&path) {
            Access::Hidden => path.exists().then_some(Denial::Read(path)),
            _ => (is_refusal && is_unwritable(&path, rules)).then_some(Denial::Write(path)),
        }
    })
}

fn last_path(line: &str) -> Option<&str> {
    let start = SPEAKER.captures(line).and_then(|found| found.get(3)).map_or(0, |it| it.start());
    let found = PATH.captures_iter(&line[start..]).last()?;
    found.iter().skip(1).flatten().next().map(|path| path.as_str())
}

fn is_unwritable(path: &Path, rules: &PathRules) -> bool {
    // Nothing new can be made beside what is protected.
    let folder = path.ancestors().skip(1).find(|above| above.exists());
    let is_closed =
        !path.exists() && folder.is_some_and(|it| rules.restricts_below(it, Access::Write));
    (rules.access(path) != Access::Write || is_closed) && px_os::may_change(path)
}

/// The host that made a strict step fail. `ports` are those that it could reach on loopback.
pub(super) fn of_host(output: &str, refused: &[HostPattern], ports: &[u16]) -> Option<Denial> {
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
        let mut rules = PathRules::read_only();
        rules.set(&root.join("own"), Access::Write);
        std::fs::create_dir(root.join("own")).unwrap();
        let found = |text: &str| {
            of_path(&text.replace('@', &root.to_string_lossy()), &rules, &root.join("own"))
        };
        for text in [
            "/bin/sh: 1: cannot create @/a b: Permission denied",
            "/bin/bash: line 2: @/a b: Read-only file system",
            "touch: cannot touch '../a b': Permission denied",
            "PermissionError: [Errno 13] Permission denied: '@/a b'",
            "Error: EROFS: read-only file system, mkdir '@/a b'",
            "open @/a b: permission denied",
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
