//! Landlock. It grants by inode, so a file that is replaced during a run is hidden from then on.

use std::io;
use std::path::Path;

use landlock::{
    ABI, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreatedAttr, RulesetError, Scope, make_bitflags,
};
use rustix::fd::OwnedFd;
use rustix::fs::{FileType, Mode, OFlags};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};

use super::paths::around;
use super::{Access, Rules};

/// The first version that covers truncation: Linux 6.2.
const OLDEST: ABI = ABI::V3;
const READ: BitFlags<AccessFs> = make_bitflags!(AccessFs::{ReadFile | ReadDir});

/// Holds this thread, and all that it starts, to `rules`.
pub(super) fn restrict_thread(rules: &Rules) -> io::Result<()> {
    enforce(rules).map_err(io::Error::other)?;
    // The superuser keeps what it needs to work on other users' files.
    let kept = CapabilitySet::CHOWN | CapabilitySet::DAC_OVERRIDE | CapabilitySet::FOWNER;
    let mut sets = capabilities(None)?;
    for set in [&mut sets.effective, &mut sets.permitted, &mut sets.inheritable] {
        *set &= kept;
    }
    Ok(set_capabilities(None, sets)?)
}

fn enforce(rules: &Rules) -> Result<(), RulesetError> {
    let all = READ | AccessFs::from_write(OLDEST);
    let mut ruleset = Ruleset::default();
    if rules.ports.is_some() {
        // No port is granted: px makes each connection, and none is made once px is gone.
        ruleset = ruleset.handle_access(AccessNet::ConnectTcp)?.scope(Scope::Signal)?;
    }
    let ruleset = ruleset.set_compatibility(CompatLevel::HardRequirement).handle_access(all)?;
    let mut ruleset = ruleset.create()?;
    let hidden: Vec<_> = rules.stand_ins.keys().cloned().collect();
    for (path, access) in rules.paths.grants() {
        let rights = if access == Access::Write { all } else { READ };
        for rule in around(path.to_owned(), &hidden).iter().filter_map(|it| rule(it, rights)) {
            ruleset = ruleset.add_rule(rule)?;
        }
    }
    // Where only single files are kept from it, it can still list the folders above them.
    if rules.paths.access("/".as_ref()) == Access::Read
        && let Some(rule) = rule("/".as_ref(), AccessFs::ReadDir.into())
    {
        ruleset = ruleset.add_rule(rule)?;
    }
    ruleset.restrict_self().map(drop)
}

fn rule(path: &Path, rights: BitFlags<AccessFs>) -> Option<PathBeneath<OwnedFd>> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let file = rustix::fs::open(path, flags, Mode::empty()).ok()?;
    let rights = match FileType::from_raw_mode(rustix::fs::fstat(&file).ok()?.st_mode) {
        FileType::Directory => rights,
        FileType::Symlink => return None,
        _ => rights & AccessFs::from_file(OLDEST),
    };
    Some(PathBeneath::new(file, rights))
}
