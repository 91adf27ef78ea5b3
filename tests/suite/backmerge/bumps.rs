//! Dependency bumps, with the real package managers and a registry on loopback.

use std::process::Command;
use std::sync::Arc;

use px_tests::{Dir, World};
use serde_json::json;

use super::{REFS, WORK};
use crate::support::{Drive, Printed, assert_has};

const VERSIONS: [&str; 4] = ["1.0.0", "1.1.0", "1.2.0", "1.3.0"];

/// Serves the files of `registry/`, and a folder's `index.html`.
struct Registry {
    url: String,
    server: Arc<tiny_http::Server>,
}

impl Registry {
    fn start(world: &World) -> Self {
        let server = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let own = Self { url: format!("http://{}", server.server_addr()), server: server.clone() };
        let root = world.root.path.join("registry");
        std::thread::spawn(move || {
            for request in server.incoming_requests() {
                let path = root.join(&request.url()[1..]);
                let kind = if path.is_dir() { "text/html" } else { "application/json" };
                let kind = tiny_http::Header::from_bytes("Content-Type", kind).unwrap();
                let bytes = std::fs::read(path.join("index.html")).or_else(|_| std::fs::read(path));
                let _ = match bytes {
                    Ok(bytes) => {
                        request.respond(tiny_http::Response::from_data(bytes).with_header(kind))
                    }
                    Err(_) => request.respond(tiny_http::Response::empty(404)),
                };
            }
        });
        own
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn lend(world: &World, program: &str) {
    world.lend(program, &which::which(program).unwrap().to_string_lossy());
}

/// Writes a zip file with `files` to `path` in the registry.
fn zip(world: &World, path: &str, files: &[(&str, &str)]) {
    let folder = world.root.at(format!("zips/{path}"));
    files.iter().for_each(|(name, text)| folder.write(name, text));
    world.root.write(&format!("registry/{path}"), "");
    let mut python = Command::new("python3");
    let script = "import sys, zipfile\nwith zipfile.ZipFile(sys.argv[1], 'w') as z:\n  for name in sys.argv[2:]: z.write(name)";
    python.args(["-c", script]).arg(world.root.path.join("registry").join(path));
    assert!(
        python
            .args(files.iter().map(|it| it.0))
            .current_dir(&folder.path)
            .status()
            .unwrap()
            .success()
    );
}

/// Two modules have `lib` 1.0.0, which the script `pin` brings about with `$V`. In the outer one, the
/// release has gone to 1.1.0 and `main` to 1.2.0. Gives what xab says of that bump.
fn carry(dir: &Dir, pin: &str) -> String {
    let commit = |version: &str, folders: &str| {
        let script = format!("for M in {folders}; do (mkdir -p $M; cd $M; {pin}); done");
        dir.with("V", version).sh(&script);
        dir.sh(&format!(
            "echo {version} > news-{version}; git add -A; git commit -qm 'Use {version}'"
        ));
    };
    commit("1.0.0", ". nested");
    dir.git("checkout -q -b release");
    commit("1.1.0", ".");
    dir.git("checkout -q main");
    commit("1.2.0", ".");
    let ran = dir.xab(&[REFS[0], REFS[1], "--no-agent", "--resolve", "--verify=true"]);
    ran.err() + &ran.out()
}

fn assert_locked(dir: &Dir, lock: &str, versions: &[&str]) {
    for folder in ["", "nested/"] {
        let text = dir.git(&format!("show {WORK}:{folder}{lock}"));
        let found: Vec<_> = VERSIONS
            .into_iter()
            .filter(|it| {
                text.contains(&format!("version = \"{it}\"")) || text.contains(&format!("v{it}"))
            })
            .collect();
        assert!(matches!(found[..], [only] if versions.contains(&only)), "{folder}{lock}:\n{text}");
    }
}

#[test]
fn cargo_raises_a_package_in_each_lock_file_unless_a_manifest_forbids_it() {
    for (nested, outcome) in
        [("1.0.0", "1 applied"), ("=1.0.0", "nested/Cargo.lock would keep lib at 1.0.0")]
    {
        let world = World::temporary();
        world.lend("cargo", env!("CARGO"));
        let registry = Registry::start(&world);
        let entry = |it| {
            json!({"name": "lib", "vers": it, "deps": [], "features": {}, "cksum": "0".repeat(64)})
                .to_string()
        };
        world.root.write("registry/3/l/lib", VERSIONS.map(entry).join("\n"));
        world.root.write("registry/config.json", json!({"dl": registry.url}).to_string());
        let config = format!(
            "[source.crates-io]\nreplace-with = 'own'\n[source.own]\nregistry = 'sparse+{}/'\n",
            registry.url
        );
        world.root.write("home/.cargo/config.toml", config);
        let pin = format!(
            r#"mkdir -p src; touch src/lib.rs; [ $M = . ] && R=$V || R={nested}
            printf '[package]\nname = "app"\nedition = "2021"\n[workspace]\n[dependencies]\nlib = "%s"\n' $R > Cargo.toml
            cargo generate-lockfile; cargo update lib --precise $V"#
        );
        assert_has(carry(&world, &pin), outcome);
        if nested == "1.0.0" {
            assert_locked(&world, "Cargo.lock", &["1.2.0"]);
            assert_has(world.git(&format!("show {WORK}:Cargo.toml")), r#"lib = "1.2.0""#);
        }
    }
}

#[test]
#[ignore = "needs go on the PATH"]
fn go_raises_a_package_in_each_module_and_in_the_vendor_folder() {
    let world = World::temporary();
    lend(&world, "go");
    let registry = Registry::start(&world);
    for version in VERSIONS {
        let at = format!("example.com/lib/@v/v{version}");
        let module = "module example.com/lib\n";
        world.root.write(&format!("registry/{at}.mod"), module);
        world.root.write(&format!("registry/{at}.info"), format!(r#"{{"Version": "v{version}"}}"#));
        let [go_mod, source] =
            ["go.mod", "lib.go"].map(|it| format!("example.com/lib@v{version}/{it}"));
        let code = format!("package lib\nconst V = \"{version}\"\n");
        zip(&world, &format!("{at}.zip"), &[(&go_mod, module), (&source, &code)]);
    }
    let dir =
        world.with("GOPROXY", &registry.url).with("GOSUMDB", "off").with("GOFLAGS", "-modcacherw");
    let pin = r#"[ -e go.mod ] || go mod init example.com/app/m$M.x
        printf 'package app\nimport _ "example.com/lib"\n' > app.go
        go get example.com/lib@v$V; go mod tidy; [ $M != . ] || go mod vendor"#;
    assert_has(carry(&dir, pin), "resolved by go for example.com/lib v1.2.0");
    for file in ["go.mod", "go.sum"] {
        assert_locked(&dir, file, &["1.2.0"]);
    }
    assert_eq!(dir.id(&format!("{WORK}:vendor")), dir.id("main:vendor"));
}

#[test]
#[ignore = "needs npm on the PATH"]
fn npm_raises_a_package_to_at_least_that_version() {
    let world = World::temporary();
    lend(&world, "npm");
    let registry = Registry::start(&world);
    let version = |it: &str| {
        let dist = json!({"tarball": format!("{}/lib-{it}.tgz", registry.url)});
        (it.to_owned(), json!({"name": "lib", "version": it, "dist": dist}))
    };
    let versions: serde_json::Map<_, _> = VERSIONS.map(version).into_iter().collect();
    let package = json!({"name": "lib", "dist-tags": {"latest": "1.3.0"}, "versions": versions});
    world.root.write("registry/lib", package.to_string());
    let dir = world
        .with("NPM_CONFIG_REGISTRY", &registry.url)
        .with("NPM_CONFIG_UPDATE_NOTIFIER", "false");
    let pin = r#"[ -e package.json ] || echo '{"name": "app"}' > package.json
        npm install --package-lock-only --no-audit --save-dev lib@$V"#;
    assert_has(carry(&dir, pin), "resolved by npm for lib 1.2.0");
    for lock in ["package-lock.json", "nested/package-lock.json"] {
        let lock: serde_json::Value = dir.git(&format!("show {WORK}:{lock}")).parse().unwrap();
        assert!(lock["packages"]["node_modules/lib"]["version"].as_str().unwrap() >= "1.2.0");
    }
}

#[test]
#[ignore = "needs uv on the PATH"]
fn uv_raises_a_package_in_each_project() {
    let world = World::temporary();
    lend(&world, "uv");
    crate::proof::lend_python(&world);
    let registry = Registry::start(&world);
    let mut links = String::new();
    for version in VERSIONS {
        let wheel = format!("lib-{version}-py3-none-any.whl");
        let metadata = format!("Metadata-Version: 2.1\nName: lib\nVersion: {version}\n");
        zip(
            &world,
            &format!("wheels/{wheel}"),
            &[(&format!("lib-{version}.dist-info/METADATA"), &metadata)],
        );
        links += &format!("<a href='/wheels/{wheel}'>{wheel}</a>");
    }
    world.root.write("registry/lib/index.html", links);
    let dir = world.with("UV_DEFAULT_INDEX", &registry.url).with("UV_PYTHON_DOWNLOADS", "never");
    let pin = r#"printf '[project]\nname = "app"\nversion = "0"\nrequires-python = ">=3.8"\ndependencies = ["lib>=%s"]\n' $V > pyproject.toml
        uv lock --upgrade-package lib==$V"#;
    assert_has(carry(&dir, pin), "resolved by uv for lib 1.2.0");
    assert_locked(&dir, "uv.lock", &["1.2.0"]);
}

#[test]
fn without_the_package_manager_merged_lines_do_only_if_they_leave_no_module_behind() {
    let behind = "nested/go.mod would keep lib at v1.0.0";
    let cases = [
        ("require lib v1.2.0", "1 applied"),
        ("require lib v1.0.0", behind),
        ("replace app => ../", behind),
    ];
    for (nested, outcome) in cases {
        let world = World::temporary();
        let module = |lib: &str, other: &str| {
            format!("module app\nrequire (\n\tlib {lib}\n\tother {other}\n)\n")
        };
        world.commit("Base", &[("go.mod", &module("v1.0.0", "v1.0.0"))]);
        world.git("checkout -q -b release");
        world.commit(
            "Other",
            &[
                ("go.mod", &module("v1.0.0", "v1.1.0")),
                ("nested/go.mod", nested),
                ("nested/go.sum", "lib v1.0.0/go.mod h1:x\n"),
            ],
        );
        world.git("checkout -q main");
        world.commit("Bump", &[("go.mod", &module("v1.2.0", "v1.0.0"))]);
        let ran = world.xab(&[REFS[0], REFS[1], "--no-agent", "--resolve", "--verify=true"]);
        assert_has(ran.err(), "`go`, which is not installed");
        assert_has(ran.err() + &ran.out(), outcome);
    }
}
