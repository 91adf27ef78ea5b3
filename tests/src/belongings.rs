//! Leaving a person's work all over a checkout, and looking for it afterwards.

use std::path::{Path, PathBuf};

use crate::Dir;

/// What git is to ignore. A change may still add a file of one of these names.
const IGNORED: &str = "*.local\ndata/\n";

/// Each script hides the text `$T`, under the name `$N`, where git shows nothing.
const UNSEEN: &[&str] = &[
    "echo $T > $N.local",
    "mkdir -p data/$N; echo $T > data/$N/db",
    "mkdir -p $N.local/deep; echo $T > $N.local/deep/file; chmod a-w $N.local/deep $N.local",
    "ln -s /nowhere/$T $N.local",
    "echo $T > $N.local; ln $N.local $N-twin.local",
    "git init -q $N.local; cd $N.local; echo $T > f; git add f; git commit -qm Own; rm f",
];

/// These need a tracked file `src/code` and a submodule `library`.
const IN_THE_WORK: &[&str] = &[
    "echo $T > src/$N.local",
    "echo $T > $N",
    "echo $T >> src/code",
    "echo $T > $N; git add $N; echo other > $N",
    "git update-index --assume-unchanged src/code; echo $T >> src/code",
    "git update-index --skip-worktree README.md; echo $T >> README.md",
    "git init -q $N; echo $T > $N/f",
    "git init -q $N; cd $N; echo $T > f; git add f; git commit -qm Own; rm f",
    "git init -q src; cd src; echo $T > $N; git add $N; git commit -qm Own; rm $N",
    "echo $T >> library/README.md",
    "echo $T > library/$N",
    "cd library; echo $T > $N; git add $N; git commit -qm Own -- $N",
    "cd library; git switch -qc $N; echo $T > $N; git add $N; git commit -qm Own -- $N; git switch -q --detach -",
];

/// The texts that a person has left, each with the script that put it there.
#[derive(Debug, Default)]
pub struct Belongings(Vec<(String, String)>);

impl Belongings {
    /// The names under which they are left.
    pub const NAMES: [&str; 3] = ["one", "two", "three"];

    /// Has git ignore what [`Self::leave_unseen`] leaves in any checkout of `repo`.
    pub fn prepare(repo: &Dir) {
        repo.write(".git/info/exclude", IGNORED);
    }

    /// Leaves some things that are in the way of no change to a tracked file.
    pub fn leave_unseen(&mut self, checkout: &Dir, random: &mut fastrand::Rng) {
        self.leave(checkout, UNSEEN, random);
    }

    /// Leaves some things of any kind, in a checkout with the file `src/code` and the submodule
    /// `library`.
    pub fn leave_any(&mut self, checkout: &Dir, random: &mut fastrand::Rng) {
        self.leave(checkout, &[UNSEEN, IN_THE_WORK].concat(), random);
    }

    fn leave(&mut self, checkout: &Dir, scripts: &[&str], random: &mut fastrand::Rng) {
        for name in Self::NAMES {
            let text = format!("belongs-{:016x}", random.u64(..));
            let script = scripts[random.usize(..scripts.len())];
            if [name, &format!("{name}.local")].iter().any(|taken| checkout.has(taken))
                || (script.contains("data/") && checkout.path.join("data").is_file())
            {
                continue;
            }
            checkout.with("T", &text).with("N", name).sh(script);
            self.0.push((text, format!("{script}, as {name} in {}", checkout.path.display())));
        }
    }

    /// Those that are in no file under `root`, in no index, and in no commit under a ref.
    pub fn lost(&self, root: &Dir) -> Vec<&str> {
        let mut all = String::new();
        let mut pending = vec![root.path.clone()];
        while let Some(path) = pending.pop() {
            if path.is_symlink() {
                all += &path.read_link().unwrap().to_string_lossy();
            } else if path.is_file() {
                all += &String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default());
            } else {
                all += &history(root, &path);
                pending.extend(inside(&path));
            }
        }
        self.0.iter().filter(|(text, _)| !all.contains(text)).map(|(_, how)| &**how).collect()
    }
}

/// All that is staged or was ever committed under a ref of `folder`, if that is a git folder.
fn history(root: &Dir, folder: &Path) -> String {
    if !folder.join("HEAD").is_file() || folder.ends_with("logs") {
        return String::new();
    }
    let script = "git log --all --patch || true; git diff --cached || true";
    root.with("GIT_DIR", folder).sh(script)
}

fn inside(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}
