//! Making a private repository that behaves like the real one.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use gix::bstr::ByteSlice;
use gix::refs::TargetRef;

use super::record::Record;
use crate::{Checkout, Error, Repo, Result, layout};

/// Git takes a repository's format only from `config` itself, and not from what that includes.
const SETTINGS: &str = "px-settings";
/// Files of the repository, and of the one checkout, that the private one gets copies of.
const SHARED_FILES: [&str; 3] = ["shallow", "info/exclude", "info/attributes"];
const OWN_FILES: [&str; 2] = ["index", "info/sparse-checkout"];

/// `settings` is the text of the real repository's.
pub(super) fn create(
    checkout: &Checkout,
    record: &Record,
    settings: &str,
    dir: &Path,
) -> Result<()> {
    let mut files = refs(checkout.repo())?;
    let head = match &record.branch {
        Some(branch) => format!("ref: {}\n", branch.full()),
        None => format!("{}\n", record.head),
    };
    let objects = checkout.repo().common_dir().join("objects");
    files.extend([
        ("HEAD".into(), head.into()),
        ("config".into(), config(record).into()),
        (SETTINGS.into(), settings.into()),
        ("objects/info/alternates".into(), objects.into_os_string().into_encoded_bytes()),
    ]);
    fill(checkout, dir, files).map_err(Error::io(dir))
}

/// Whatever is left of it is in no one's way but the next one's, which then says so.
pub(super) fn remove(dir: &Path) {
    let _ = px_os::remove_all(dir);
}

fn fill(checkout: &Checkout, dir: &Path, files: Vec<(String, Vec<u8>)>) -> io::Result<()> {
    std::fs::create_dir(dir)?;
    for folder in ["refs", "info", "hooks"] {
        std::fs::create_dir(dir.join(folder))?;
    }
    for (name, content) in files {
        let file = dir.join(name);
        std::fs::create_dir_all(file.parent().unwrap_or(dir))?;
        std::fs::write(file, content)?;
    }
    let common = checkout.repo().common_dir();
    let own = checkout.git_dir();
    layout::share_keys(common, dir)?;
    SHARED_FILES.iter().try_for_each(|name| copy(&common.join(name), &dir.join(name)))?;
    OWN_FILES.iter().try_for_each(|name| copy(&own.join(name), &dir.join(name)))?;
    for entry in own.read_dir()?.flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(b"sharedindex.") {
            copy(&entry.path(), &dir.join(entry.file_name()))?;
        }
    }
    // A hook may look for files beside itself, and a tool may install its own over these.
    for hook in common.join("hooks").read_dir().into_iter().flatten().flatten() {
        let path = hook.path();
        let is_runnable = |file: std::fs::Metadata| px_os::is_executable_by_anyone(&file);
        if path.extension().is_none() && path.metadata().is_ok_and(is_runnable) {
            let word = px_os::shell_word(path.as_os_str());
            let mut script = File::create(dir.join("hooks").join(hook.file_name()))?;
            script.write_all(
                &[b"#!/bin/sh\nexec ", word.as_encoded_bytes(), b" \"$@\"\n"].concat(),
            )?;
            script.set_permissions(px_os::script_permissions())?;
        }
    }
    Ok(())
}

/// Keeps the file's time, by which git tells which entries of an index to read again.
fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let Ok(mut original) = File::open(from) else { return Ok(()) };
    let mut copy = File::create(to)?;
    io::copy(&mut original, &mut copy)?;
    copy.set_modified(original.metadata()?.modified()?)
}

/// The files that hold a copy of every ref, apart from the user's stash and px's own.
fn refs(repo: &Repo) -> Result<Vec<(String, Vec<u8>)>> {
    let mut files = Vec::new();
    let mut packed = Vec::new();
    for found in repo.all_refs()? {
        let name = found.name.as_bstr();
        match found.target.to_ref() {
            _ if name == "refs/stash" || name.starts_with(b"refs/px/") => {}
            TargetRef::Object(id) => {
                packed.extend([format!("{id} ").as_bytes(), name, b"\n"].concat())
            }
            TargetRef::Symbolic(to) => {
                files.push((name.to_string(), [b"ref: ", to.as_bstr().as_bytes(), b"\n"].concat()));
            }
        }
    }
    files.push(("packed-refs".into(), packed));
    Ok(files)
}

fn config(record: &Record) -> String {
    let hash = record.head.0.kind();
    format!(
        "[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = {hash}\n\
         [include]\npath = {SETTINGS}\n[core]\nbare = false\nfsmonitor = false\n[gc]\nauto = 0\n"
    )
}
