//! The environment of a confined step.

use std::ffi::OsString;
use std::path::Path;

use super::{Confinement, caches, places, secrets, tool_settings};
use crate::Environment;

/// Holds the level, and tells a px inside the step that it is confined already.
pub(crate) const CONFINED: &str = "PX_SANDBOX";

/// The user's variables that a strict step gets, unless the name is a secret's. `*` ends a prefix.
const HARMLESS: &str = "\
    CI CLICOLOR* COLORTERM COLUMNS DISABLE_* DO_NOT_TRACK EDITOR FORCE_COLOR LANG LANGUAGE LC_* LINES \
    LOCALE_ARCHIVE LOGNAME NO_COLOR PAGER PATH PWD PX_* SHELL SOURCE_DATE_EPOCH TERM TERMINFO* TZ \
    TZDIR USER VISUAL \
    GIT_AUTHOR_* GIT_CEILING_DIRECTORIES GIT_COMMITTER_* GIT_CONFIG_COUNT GIT_CONFIG_NOSYSTEM \
    GIT_DEFAULT_* GIT_EXEC_PATH GIT_LFS_SKIP_SMUDGE \
    AR CC CFLAGS CMAKE_* CPATH CPPFLAGS CXX CXXFLAGS DEVELOPER_DIR LD LDFLAGS LD_LIBRARY_PATH \
    LIBCLANG_PATH LIBRARY_PATH MACOSX_DEPLOYMENT_TARGET MAKEFLAGS NIX_* OPENSSL_* PKG_CONFIG* PROTOC \
    SDKROOT \
    CARGO* RUST* \
    CGO_* GO111MODULE GOARCH GOFLAGS GOINSECURE GOMAXPROCS GONOPROXY GONOSUMDB GOOS GOPRIVATE \
    GOPROXY GOROOT GOSUMDB GOTOOLCHAIN GOWORK \
    BUN_INSTALL COREPACK_* NODE_ENV NODE_OPTIONS NODE_PATH NPM_CONFIG_* NVM_* PLAYWRIGHT_BROWSERS_PATH \
    PNPM_* VOLTA_HOME YARN_* npm_config_* \
    CONDA_* MAMBA_* PIP_* POETRY_* PYENV_* PYTEST_* PYTHON* UV_* VIRTUAL_ENV \
    ANDROID_HOME CLASSPATH GRADLE_OPTS JAVA_HOME JAVA_OPTS JAVA_TOOL_OPTIONS M2_HOME MAVEN_ARGS \
    MAVEN_HOME MAVEN_OPTS SDKMAN_* \
    ASDF_* DOTNET_* GEM_HOME GEM_PATH MISE_* PERL5LIB RBENV_* RUBYLIB RUBYOPT";

const PROXIES: [&str; 3] = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"];
const LOOPBACK: &str = "localhost,127.0.0.1,::1";

fn is_harmless(name: &str) -> bool {
    let fits =
        |entry: &str| entry.strip_suffix('*').map_or(name == entry, |it| name.starts_with(it));
    let is_listed =
        HARMLESS.split_whitespace().any(fits) || tool_settings::AUTHORITIES.contains(&name);
    is_listed && !secrets::is_secret_name(name)
}

/// Takes out those of the user's variables that a strict step does not get, and gives their names.
/// Its program reads those that start like one of `own`.
pub(super) fn withhold(step: &Confinement, env: &mut Environment, own: &[String]) -> Vec<String> {
    let mut withheld = Vec::new();
    let keep = |(name, value): (OsString, OsString)| {
        let text = name.to_string_lossy().into_owned();
        let is_passed = step.users.get(&text).is_none_or(|users| users != value)
            || step.settings.allowed.env.contains(&text)
            || own.iter().any(|start| text.starts_with(start))
            || places::MOVED.iter().any(|(moved, _)| text == *moved)
            || text.starts_with("GIT_CONFIG_KEY_");
        // Git fails where a setting's name or value is missing.
        let setting = text.strip_prefix("GIT_CONFIG_VALUE_");
        let setting = setting.and_then(|it| step.users.text(&format!("GIT_CONFIG_KEY_{it}")));
        match setting {
            _ if is_passed => Some((name, value)),
            Some(setting) if secrets::is_secret_name(setting) => Some((name, "".into())),
            None if !is_harmless(&text) => {
                withheld.push(text);
                None
            }
            _ => {
                let harmless = value.to_str().map(|it| secrets::without_logins(it).into_owned());
                Some((name, harmless.map_or(value, Into::into)))
            }
        }
    };
    *env = env.vars().filter_map(keep).collect();
    withheld.retain(|name| !is_replaced(name));
    withheld
}

/// Whether a step has its own value for this one.
fn is_replaced(name: &str) -> bool {
    name == "TMPDIR" || name.to_uppercase().ends_with("_PROXY")
}

/// Leads a step to its own `home` and `temp`. Under `strict` it has a `proxy`, on that port.
pub(super) fn redirect(
    step: &Confinement,
    mut env: Environment,
    home: &Path,
    temp: &Path,
    proxy: Option<u16>,
) -> Environment {
    for (name, place) in places::MOVED {
        if name == "HOME" || env.get(name).is_some() {
            env = env.with(name, home.join(place).components().as_path());
        }
    }
    for name in caches::VARIABLES {
        let is_users =
            |path: &&_| step.users.get(name) == Some(*path) && Path::new(path).is_absolute();
        if env.get(name).filter(is_users).is_some()
            && !step.settings.allowed.env.iter().any(|it| it == name)
        {
            env = env.without(&[name]);
        }
    }
    // Java asks neither `HOME` nor `TMPDIR`, nor any variable for a proxy.
    let mut java =
        format!("-Duser.home=\"{}\" -Djava.io.tmpdir=\"{}\"", home.display(), temp.display());
    if let Some(port) = proxy {
        // A server of the user's can be on any port, so only the proxy can decide on each.
        let opens_loopback =
            step.settings.allowed.hosts.iter().any(|it| it.is_loopback() && it.port().is_none());
        let url = format!("http://127.0.0.1:{port}");
        let direct = ("NO_PROXY", if opens_loopback { "" } else { LOOPBACK });
        for (name, value) in PROXIES.map(|name| (name, &*url)).into_iter().chain([direct]) {
            env = env.with(name, value).with(name.to_lowercase(), value);
        }
        for scheme in ["http", "https"] {
            java += &format!(" -D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={port}");
        }
        java += " -Daether.connector.http.useSystemProperties=true";
        // With it, Node 22 prints a warning at each start, which fails tests that read its output.
        if !step.is_gate || !step.settings.allowed.hosts.is_empty() {
            env = env.with("NODE_USE_ENV_PROXY", "1");
        }
        env = env
            .with("YARN_HTTP_PROXY", &url)
            .with("YARN_HTTPS_PROXY", &url)
            // The key is out of reach. px signs the commit that lands.
            .with(
                "GIT_CONFIG_PARAMETERS",
                "'maintenance.auto=false' 'commit.gpgSign=false' 'tag.gpgSign=false'",
            );
    }
    let java = format!("{} {java}", env.text("JAVA_TOOL_OPTIONS").unwrap_or_default());
    let env = env
        .with("JAVA_TOOL_OPTIONS", java.trim_start())
        // pnpm keeps its store in this folder.
        .without(&["PNPM_HOME"])
        .with("TMPDIR", temp)
        .with("CLAUDE_CODE_TMPDIR", temp)
        .with(CONFINED, step.settings.level.to_string());
    step.vars.iter().fold(env, |env, (name, value)| env.with(name, value))
}
