//! Where an installation's files go: into one repository, or among the user's own settings.

use std::path::{Path, PathBuf};

use px_core::agents::Environment;
use px_core::agents::store::FileError;
use px_core::{Context, Error, Result};

/// For each start of a path in a repository: the variable that moves the user's own, the folder in
/// the home that it stands for, and the start of the path in there.
const USER_PLACES: [(&str, &str, &str, &str); 9] = [
    (".mcp.json", "CLAUDE_CONFIG_DIR", "", ".claude.json"),
    (".claude/", "CLAUDE_CONFIG_DIR", ".claude", ""),
    (".agents/", "HOME", "", ".agents/"),
    (".codex/", "CODEX_HOME", ".codex", ""),
    (".opencode/", "XDG_CONFIG_HOME", ".config", "opencode/"),
    ("opencode.json", "XDG_CONFIG_HOME", ".config", "opencode/opencode.json"),
    (".gemini/", "GEMINI_CLI_HOME", "", ".gemini/"),
    (".vibe/", "VIBE_HOME", ".vibe", ""),
    (".pi/", "PI_CODING_AGENT_DIR", ".pi/agent", ""),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    Repository,
    User,
}

/// One file of an installation.
pub(super) struct Place {
    /// As the user and the receipt know it.
    pub(super) name: String,
    pub(super) file: PathBuf,
    /// The folder that stays when those inside it are left empty.
    pub(super) root: PathBuf,
}

impl Scope {
    pub(super) fn receipt(self, context: &Context) -> Result<PathBuf> {
        Ok(match self {
            Self::Repository => context.repo()?.common_dir().join("px/installed.json"),
            Self::User => context.host.home.join("installed.json"),
        })
    }

    /// `path` is that of the file in a repository.
    pub(super) fn place(self, context: &Context, path: String) -> Result<Place> {
        if self == Self::User {
            return of_user(&context.host.env, &path);
        }
        let checkout = context.repo()?.opened_checkout();
        let checkout = checkout.ok_or_else(|| Error::NoCheckout(context.cwd.clone()))?;
        checkout.ensure_no_links(&path.as_str().into())?;
        let root = checkout.path().to_owned();
        Ok(Place { file: root.join(&path), name: path, root })
    }
}

fn of_user(env: &Environment, path: &str) -> Result<Place> {
    let folder = |variable| env.get(variable).map(PathBuf::from).filter(|it| it.is_absolute());
    let found = USER_PLACES.iter().find_map(|(start, variable, usual, inside)| {
        let rest = path.strip_prefix(start)?;
        let root = folder(*variable).or_else(|| Some(folder("HOME")?.join(usual)))?;
        Some((root.join(format!("{inside}{rest}")), root))
    });
    let (file, root) =
        found.ok_or_else(|| FileError::invalid(Path::new("~"), "HOME is not an absolute path"))?;
    let name = file.display().to_string();
    // People link these files to a repository of their own, and the link must stay.
    Ok(Place { name, file: if file.is_symlink() { linked(&file)? } else { file }, root })
}

fn linked(link: &Path) -> Result<PathBuf> {
    Ok(link.canonicalize().map_err(FileError::io(link))?)
}
