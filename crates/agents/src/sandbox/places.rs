//! Well-known files of a user's account.
//!
//! Each is written as a variable and a path inside what that names. A folder ends with a slash.

use std::path::{Path, PathBuf};

use crate::Environment;

/// Where in the home folder each variable leads when it is not set.
const DEFAULTS: [(&str, &str); 13] = [
    ("CARGO_HOME", ".cargo"),
    ("CLAUDE_CONFIG_DIR", ".claude"),
    ("CODEX_HOME", ".codex"),
    ("GEMINI_CLI_HOME", ""),
    ("GNUPGHOME", ".gnupg"),
    ("GOPATH", "go"),
    ("GRADLE_USER_HOME", ".gradle"),
    ("VIBE_HOME", ".vibe"),
    ("XDG_CACHE_HOME", ".cache"),
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_DATA_HOME", ".local/share"),
    ("XDG_STATE_HOME", ".local/state"),
    ("ZDOTDIR", ""),
];

/// What a login or a shell runs. These may not be made either.
pub(super) const START_UP: &[&str] = &[
    "BASH_ENV",
    "HOME/.bash_aliases",
    "HOME/.bash_login",
    "HOME/.bash_logout",
    "HOME/.bash_profile",
    "HOME/.bashrc",
    "HOME/.cshrc",
    "HOME/.kshrc",
    "HOME/.login",
    "HOME/.pam_environment",
    "HOME/.profile",
    "HOME/.ssh/",
    "HOME/.tcshrc",
    "HOME/.xinitrc",
    "HOME/.xprofile",
    "HOME/.zshenv",
    "ZDOTDIR/.zlogin",
    "ZDOTDIR/.zlogout",
    "ZDOTDIR/.zprofile",
    "ZDOTDIR/.zshenv",
    "ZDOTDIR/.zshrc",
];

/// More of that kind, which matter where they exist.
pub(super) const START_UP_IF_PRESENT: &[&str] = &[
    "CARGO_HOME/config.toml",
    "CARGO_HOME/env",
    "HOME/.bashrc.d/",
    "HOME/.nvm/nvm.sh",
    "HOME/.oh-my-zsh/",
    "HOME/Library/LaunchAgents/",
    "XDG_CONFIG_HOME/autostart/",
    "XDG_CONFIG_HOME/environment.d/",
    "XDG_CONFIG_HOME/fish/",
    "XDG_CONFIG_HOME/nushell/",
    "XDG_CONFIG_HOME/systemd/",
];

pub(super) const CREDENTIALS: &[&str] = &[
    "AWS_SHARED_CREDENTIALS_FILE",
    "CARGO_HOME/credentials",
    "CARGO_HOME/credentials.toml",
    "FORGEJO_TOKEN_FILE",
    "GH_CONFIG_DIR/",
    "GNUPGHOME/",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "GRADLE_USER_HOME/gradle.properties",
    "HOME/.aws/",
    "HOME/.azure/",
    "HOME/.bash_history",
    "HOME/.docker/config.json",
    "HOME/.gem/credentials",
    "HOME/.git-credentials",
    "HOME/.kube/",
    "HOME/.m2/settings.xml",
    "HOME/.mozilla/",
    "HOME/.netrc",
    "HOME/.npmrc",
    "HOME/.oci/",
    "HOME/.password-store/",
    "HOME/.pgpass",
    "HOME/.pypirc",
    "HOME/.ssh/",
    "HOME/.terraform.d/credentials.tfrc.json",
    "HOME/.vault-token",
    "HOME/.yarnrc.yml",
    "HOME/.zsh_history",
    "KUBECONFIG",
    "XDG_CACHE_HOME/huggingface/token",
    "XDG_CONFIG_HOME/chromium/",
    "XDG_CONFIG_HOME/containers/auth.json",
    "XDG_CONFIG_HOME/doctl/",
    "XDG_CONFIG_HOME/gcloud/",
    "XDG_CONFIG_HOME/gh/",
    "XDG_CONFIG_HOME/git/credentials",
    "XDG_CONFIG_HOME/github-copilot/",
    "XDG_CONFIG_HOME/glab-cli/",
    "XDG_CONFIG_HOME/google-chrome/",
    "XDG_CONFIG_HOME/hub",
    "XDG_CONFIG_HOME/pypoetry/auth.toml",
    "XDG_CONFIG_HOME/rclone/",
    "XDG_CONFIG_HOME/tea/",
    "XDG_DATA_HOME/keyrings/",
    "XDG_DATA_HOME/uv/credentials/",
];

/// What each program makes on its first run. A guarded step can make nothing beside the start-up
/// files, so px makes these for it. With git's folder there, the one above it stays open.
pub(super) const CACHES: [(&str, &[&str]); 8] = [
    ("git", &["XDG_CACHE_HOME/", "XDG_CONFIG_HOME/git/", "XDG_DATA_HOME/"]),
    ("cargo", &["CARGO_HOME/git/", "CARGO_HOME/registry/"]),
    ("go", &["GOPATH/pkg/", "XDG_CONFIG_HOME/go/"]),
    ("gradle", &["GRADLE_USER_HOME/"]),
    ("mvn", &["HOME/.m2/"]),
    ("npm", &["HOME/.npm/"]),
    ("pnpm", &["XDG_DATA_HOME/pnpm/store/", "XDG_STATE_HOME/pnpm/"]),
    ("yarn", &["HOME/.yarn/"]),
];

pub(super) fn find(places: &[&str], env: &Environment) -> Vec<PathBuf> {
    places.iter().filter_map(|place| path_of(place, env)).collect()
}

/// Makes the folders among `places`. What cannot be made shows as a denial if it is needed.
pub(super) fn create(places: &[&str], env: &Environment) {
    let folders = places.iter().filter(|place| place.ends_with('/'));
    for folder in folders.filter_map(|place| path_of(place, env)) {
        let _ = std::fs::create_dir_all(folder);
    }
}

fn path_of(place: &str, env: &Environment) -> Option<PathBuf> {
    let (variable, inside) = place.split_once('/').unwrap_or((place, ""));
    let usual = || {
        let (_, folder) = DEFAULTS.iter().find(|(name, _)| *name == variable)?;
        Some(Path::new(env.get("HOME")?).join(folder))
    };
    let base = env.get(variable).map(PathBuf::from).or_else(usual)?;
    Some(base.join(inside).components().collect::<PathBuf>()).filter(|path| path.is_absolute())
}
