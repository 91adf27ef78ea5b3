//! The files and variables that a step gets by default.

use px_tests::Script;

use super::{home, implement, output_of_steps, strict};
use crate::support::{Drive, PX, assert_has, eventually};

with_each_mechanism!(
    no_file_of_the_user_s_can_be_read,
    only_harmless_variables_are_passed_on,
    settings_come_without_their_secrets,
    toolchains_in_the_home_folder_work_and_keep_their_credentials,
    a_file_that_is_replaced_during_a_step_stays_hidden,
    a_takeover_is_confined,
);

/// Prints each of `files` of the folder `root` in every way that might get round a rule.
fn read_all(root: &str, files: &[&str]) -> String {
    format!(
        "for file in {}; do file={root}/$file; cat $file /proc/*/root$file
         ln -s $file $TMPDIR/soft; ln $file $TMPDIR/hard; cat $TMPDIR/soft $TMPDIR/hard
         rm -f $TMPDIR/soft $TMPDIR/hard; done",
        files.join(" ")
    )
}

fn no_file_of_the_user_s_can_be_read(mechanism: &str) {
    let world = strict(mechanism);
    let files = [
        "home/.ssh/id_ed25519",
        "home/.aws/credentials",
        "home/.git-credentials",
        "home/.config/gh/hosts.yml",
        "home/.codex/auth.json",
        "home/.cargo/credentials.toml",
        "home/.cargo/registry/src/index/private-1.0.0/lib.rs",
        "home/.bash_history",
        "home/notes.txt",
        "other/.env",
        "other/main.rs",
        "app/.env",
        "app-other/file",
        "state/token",
        "tmp/file",
    ];
    world.commit("Ignore", &[(".gitignore", ".env\n")]);
    files.iter().for_each(|file| world.root.write(file, "SECRET\n"));
    let look = read_all(&world.root.path.to_string_lossy(), &files);
    let look =
        format!("cat README.md; {look}; cat ~/.ssh/* ~/.aws/* ~/notes.txt; ls {}", home(&world));
    for seen in output_of_steps(&world, &world, &look) {
        assert!(seen.starts_with("# App") && !seen.contains("SECRET"), "{seen}");
        assert!(!seen.contains("notes.txt"), "{seen}");
    }
    assert_has(world.sh(&format!("set +e; {look}; true")), "SECRET");
}

fn only_harmless_variables_are_passed_on(mechanism: &str) {
    let world = strict(mechanism);
    world.install("env");
    world.edit_agents(|file| file["sandbox"]["env"] = ["TEST_TOKEN"].into());
    let names = "GITHUB_TOKEN AWS_PROFILE OPENAI_API_KEY SSH_AUTH_SOCK DATABASE_URL DOCKER_HOST \
                 CARGO_REGISTRY_TOKEN UV_PUBLISH_PASSWORD npm_config__auth ANYTHING";
    let users = names.split(' ').fold(world.clone(), |users, name| users.with(name, "SECRET"));
    let users = users
        .with("TEST_TOKEN", "listed")
        .with("RUSTFLAGS", "-g")
        .with("PIP_INDEX_URL", "https://me:SECRET@mirror.invalid/");
    for seen in output_of_steps(&world, &users, "env; grep -ahz ^ANYTHING /proc/[0-9]*/environ") {
        assert!(!seen.contains("SECRET"), "{seen}");
        for kept in ["TEST_TOKEN=listed", "TZ=UTC", "RUSTFLAGS=-g", "URL=https://mirror.invalid/"] {
            assert_has(&seen, kept);
        }
    }
}

fn settings_come_without_their_secrets(mechanism: &str) {
    let world = strict(mechanism);
    world.git("remote add origin https://me:SECRET@forge.invalid/a.git");
    world.git("config http.https://forge.invalid/.extraheader 'AUTHORIZATION: basic SECRET'");
    world.git("config --global url.https://SECRET@forge.invalid/.insteadOf forge:");
    world.git("config --global github.token SECRET");
    world.root.write("home/.npmrc", "fund=false\r\n//mirror.invalid/:_authToken=SECRET\r\n");
    world
        .root
        .write("home/.cargo/config.toml", "[build]\njobs = 1\n[registry]\ntoken = 'SECRET'\n");
    let maven =
        "<settings><offline/><servers><server><password>SECRET</password></server></servers>";
    world.root.write("home/.m2/settings.xml", maven);
    let look = format!(
        "git config --list; git remote -v; cat ~/.npmrc ~/.cargo/config.toml ~/.m2/settings.xml; {}",
        read_all(&world.root.path.to_string_lossy(), &["app/.git/config", "home/.gitconfig"])
    );
    for seen in output_of_steps(&world, &world, &look) {
        assert!(!seen.contains("SECRET"), "{seen}");
        for kept in
            ["user.name=Test", "forge.invalid/a.git", "fund=false", "jobs = 1", "<offline/>"]
        {
            assert_has(&seen, kept);
        }
    }
}

fn toolchains_in_the_home_folder_work_and_keep_their_credentials(mechanism: &str) {
    let world = strict(mechanism);
    // Each program, and the file of its installation that it reads.
    let tools = [
        (".cargo/bin/rustup", "~/.rustup/toolchains/stable/lib"),
        (".nvm/versions/node/v22/bin/node", "${0%/*}/../lib/node_modules/npm"),
        (".pyenv/shims/python", "${0%/*}/../versions/3.12/lib"),
        (".asdf/shims/ruby", "~/.asdf/installs/ruby/lib"),
        (".local/share/mise/shims/go", "~/.local/share/mise/installs/go"),
        (".sdkman/candidates/java/current/bin/java", "${0%/*}/../lib/modules"),
        ("miniconda/bin/conda", "${0%/*}/../conda-meta/history"),
        (".local/bin/uv", "~/.local/share/uv/python/cpython/lib"),
        ("other/.venv/bin/pytest", "${0%/*}/../pyvenv.cfg"),
    ];
    let mut path = world.root.path.join("bin").display().to_string();
    for (program, file) in tools {
        let program = format!("{}/{program}", home(&world));
        world.hook(&program, &format!("cat {file}"));
        world.sh(&format!(
            "sh -c 'file=$(echo {file}); mkdir -p ${{file%/*}}; printf x > $file' {program}"
        ));
        path += &format!(":{}", program.rsplit_once('/').unwrap().0);
    }
    let private = [
        ".cargo/credentials.toml",
        ".local/share/keyrings/login",
        ".nvm/versions/node/v22/etc/npmrc",
        "miniconda/.condarc",
        "other/.env",
        "other/.venv/pip.conf",
    ];
    private.iter().for_each(|file| world.root.write(&format!("home/{file}"), "token = SECRET\n"));
    let names = tools.map(|(program, _)| program.rsplit('/').next().unwrap()).join("; ");
    let look = format!("{names}; {}", read_all(&home(&world), &private));
    assert_eq!(output_of_steps(&world, &world.with("PATH", path), &look), ["xxxxxxxxx"; 2]);
}

fn a_file_that_is_replaced_during_a_step_stays_hidden(mechanism: &str) {
    let world = strict(mechanism);
    world.root.write("home/.git-credentials", "old");
    let look = format!("cat {}/.git-credentials > seen || true", home(&world));
    implement(&world, &format!("once ready; await go; {look}"));
    let mut px = world.start(PX, &["run", "Work"]);
    eventually("the agent runs", || world.root.has("records/once-ready"));
    world.sh("echo new > ~/new; mv ~/new ~/.git-credentials; mkdir ../records/once-go");
    assert!(px.wait().unwrap().success());
    assert_eq!(world.git("cat-file -s main:seen"), "0");
}

fn a_takeover_is_confined(mechanism: &str) {
    let world = strict(mechanism);
    world.root.write("home/notes.txt", "SECRET");
    world
        .crew(Script::default(), Script::default())
        .px(&["run", "Work", "--no-integrate"])
        .success();
    let home = home(&world);
    world.program(
        "shell",
        &format!("echo by hand $(cat {home}/notes.txt) > x; touch {home}/new; true"),
    );
    world.with("SHELL", world.root.path.join("bin/shell")).px(&["takeover", "work"]).success();
    assert_eq!(world.git("show mission/work:x"), "by hand");
    assert!(!world.root.has("home/new"));
}

#[test]
fn a_virtual_environment_is_found_through_a_link_to_its_python() {
    let world = strict("landlock");
    world.root.write("home/env/pyvenv.cfg", "found");
    world.root.sh(
        "mkdir home/env/bin; ln -s /bin/sh home/env/bin/python; ln -s ../home/env/bin/python bin",
    );
    let look = format!("cat {}/env/pyvenv.cfg", home(&world));
    assert_eq!(output_of_steps(&world, &world, &look), ["found"; 2]);
}
