//! The environment of a confined step.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::{Confinement, Mechanism, places};
use crate::Environment;

/// Holds the level, and tells a px inside the step that it is confined already.
pub(crate) const CONFINED: &str = "PX_SANDBOX";

/// Where each tool keeps its cache under `strict`.
const CACHES: [(&str, &str); 8] = [
    ("CARGO_HOME", "cargo"),
    ("GOCACHE", "go-build"),
    ("GOMODCACHE", "go-mod"),
    ("GRADLE_USER_HOME", "gradle"),
    ("XDG_CACHE_HOME", "xdg"),
    ("YARN_GLOBAL_FOLDER", "yarn"),
    ("npm_config_cache", "npm"),
    ("pnpm_config_store_dir", "pnpm"),
];
/// Without these, a tool builds in the checkout or uses a cache above.
const OTHER_CACHES: &[&str] =
    &["CARGO_TARGET_DIR", "NPM_CONFIG_CACHE", "PIP_CACHE_DIR", "UV_CACHE_DIR", "YARN_CACHE_FOLDER"];
const PROXIES: [&str; 3] = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"];

static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = "(?i)token|secret|passw|passphrase|credential|apikey|cookie|webhook\
                   |(^|_)(key|keys|pass|pat|auth|dsn|jwt|session)($|_)|_pwd$";
    Regex::new(pattern).expect("the pattern is valid")
});
static SECRET_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i)://[^/@\s]*:[^/@\s]+@|https?://[^/@\s]+@|PRIVATE KEY-----|authorization:";
    Regex::new(pattern).expect("the pattern is valid")
});

/// `env` for a step under any level but `off`, with `temp` as its own temporary folder.
pub(super) fn for_step(step: &Confinement, env: &Environment, temp: &Path) -> Environment {
    let mut env = env.clone().with("TMPDIR", temp).with("CLAUDE_CODE_TMPDIR", temp);
    if step.mechanism.is_some() {
        env = env.with(CONFINED, step.settings.level.to_string());
    }
    step.vars.iter().fold(env, |env, (name, value)| env.with(name, value))
}

/// Takes the secrets out, and points the caches and proxies at the step's own.
pub(super) fn make_strict(step: &Confinement, env: &Environment, proxy_port: u16) -> Environment {
    let is_passed = |name: &str| {
        step.settings.env.iter().any(|passed| passed == name)
            || step.program.is_some_and(|program| program.reads_variable(name))
            // These name a setting. Git fails where one of them or its value is missing.
            || name.starts_with("GIT_CONFIG_KEY_")
    };
    let kept = env.vars().filter_map(|(name, value)| {
        let text = name.to_string_lossy();
        let is_secret =
            SECRET_NAME.is_match(&text) || SECRET_VALUE.is_match(&value.to_string_lossy());
        match is_secret && !is_passed(&text) {
            true => text.starts_with("GIT_CONFIG_VALUE_").then(|| (name.clone(), "".into())),
            false => Some((name, value)),
        }
    });
    let mut strict = kept.collect::<Environment>().without(OTHER_CACHES);
    for (name, folder) in CACHES {
        let _ = std::fs::create_dir(step.caches.join(folder));
        strict = strict.with(name, step.caches.join(folder));
    }
    share_cargo_settings(env, &step.caches.join("cargo"));

    // Only under bubblewrap does a step have a loopback of its own, with servers of its own on it.
    let lists_every_port = step.hosts(env).iter().any(|it| it.is_loopback() && it.port().is_none());
    let has_own_loopback = matches!(step.mechanism, Some(Mechanism::Bubblewrap(_)));
    let direct = if has_own_loopback && !lists_every_port { "localhost,127.0.0.1,::1" } else { "" };
    let proxy = format!("http://127.0.0.1:{proxy_port}");
    for (name, value) in
        PROXIES.map(|name| (name, &*proxy)).into_iter().chain([("NO_PROXY", direct)])
    {
        strict = strict.with(name, value).with(name.to_lowercase(), value);
    }
    // The key is out of reach. px signs the commit that lands.
    let inherited = strict.text("GIT_CONFIG_PARAMETERS").unwrap_or_default();
    let settings = format!("{inherited} 'commit.gpgSign=false' 'tag.gpgSign=false'");
    strict.with("GIT_CONFIG_PARAMETERS", settings.trim_start()).with("NODE_USE_ENV_PROXY", "1")
}

/// Cargo keeps its settings, such as a mirror or a linker, in the same folder as its cache.
fn share_cargo_settings(env: &Environment, own: &Path) {
    let settings =
        places::find(&["CARGO_HOME/config.toml"], env).pop().filter(|file| file.exists());
    // An earlier step may have put a link in the folder's place.
    if let Some(settings) = settings.filter(|_| !own.is_symlink()) {
        let _ = px_os::symlink(&settings, &own.join("config.toml"));
    }
}
