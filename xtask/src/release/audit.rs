//! What must never be in a package.

use anyhow::{Result, ensure};
use regex::Regex;

use super::{Release, packages};

const PRIVATE_PATH: &str = r"(?ix)
    \.local\.json$
    | \.(pem|key|p12|pfx|token|snap|log)$
    | /(\.env(\.[^/]*)?|\.npmrc|\.netrc|id_(rsa|ecdsa|ed25519)|credentials(\.json|\.toml)?|token)$
    | /(\.backmerge|\.momentum|\.forge|\.forgejo-local|\.tmp|tokens|transcripts|fixtures?|snapshots)/";

const SECRET: &str = r"(?x)
    -----BEGIN\ [A-Z\ ]*PRIVATE\ KEY
    | \b( gh[pousr]_\w{36} | github_pat_\w{40} | glpat-[\w-]{20} | npm_\w{36} | cio[[:alnum:]]{32}\b
        | sk-[\w-]{32} | AKIA[A-Z0-9]{16} | AIza[\w-]{35} | xox[abpr]-[\w-]{10} )";

pub(super) fn ensure_nothing_private(release: &Release) -> Result<()> {
    let private_path = Regex::new(PRIVATE_PATH)?;
    let secret = Regex::new(SECRET)?;
    let unpacked = packages::unpack(release)?;
    let mut pending = vec![unpacked.path().to_owned()];
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            for entry in path.read_dir()? {
                pending.push(entry?.path());
            }
            continue;
        }
        let name = path.strip_prefix(unpacked.path())?.to_string_lossy();
        ensure!(!private_path.is_match(&name), "{name} does not belong in a package");
        let text = std::fs::read(&path)?;
        ensure!(!secret.is_match(&String::from_utf8_lossy(&text)), "{name} holds a key or a token");
    }
    Ok(())
}
