//! Landlock. It can only grant, and a grant covers all that is below. So a folder above something
//! restricted gets none: each of its other entries does, and nothing new can be made in it.

use std::io;
use std::path::Path;

use landlock::{
    ABI, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, NetPort, PathBeneath, Ruleset,
    RulesetAttr, RulesetCreated, RulesetCreatedAttr, RulesetError, Scope,
};
use rustix::fs::{FileType, Mode, OFlags};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};

use super::{Access, PathRules, Rules};

/// The first version that covers truncation: Linux 6.2. Ports need Linux 6.7.
const OLDEST: ABI = ABI::V3;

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
    let mut grants = vec![(Access::Write, AccessFs::from_write(OLDEST))];
    if rules.paths.restricts_below("/".as_ref(), Access::Read) {
        grants.push((Access::Read, AccessFs::ReadFile.into()));
    }
    let mut ruleset = Ruleset::default();
    if rules.ports.is_some() {
        ruleset = ruleset.scope(Scope::Signal)?;
    }
    ruleset = ruleset.set_compatibility(CompatLevel::HardRequirement);
    for (_, rights) in &grants {
        ruleset = ruleset.handle_access(*rights)?;
    }
    if rules.ports.is_some() {
        ruleset = ruleset.handle_access(AccessNet::ConnectTcp)?;
    }
    let mut ruleset = ruleset.create()?;
    for (needed, rights) in grants {
        for (path, _) in rules.paths.iter().filter(|(_, access)| *access >= needed) {
            grant(&mut ruleset, &rules.paths, path, needed, rights)?;
        }
    }
    for port in rules.ports.iter().flatten() {
        ruleset = ruleset.add_rule(NetPort::new(*port, AccessNet::ConnectTcp))?;
    }
    ruleset.restrict_self().map(drop)
}

fn grant(
    ruleset: &mut RulesetCreated,
    paths: &PathRules,
    path: &Path,
    needed: Access,
    rights: BitFlags<AccessFs>,
) -> Result<(), RulesetError> {
    if paths.restricts_below(path, needed) {
        let mut entries = paths.unnamed_in(path);
        return entries.try_for_each(|entry| grant(ruleset, paths, &entry, needed, rights));
    }
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let Ok(file) = rustix::fs::open(path, flags, Mode::empty()) else { return Ok(()) };
    let rights = match rustix::fs::fstat(&file).map(|file| FileType::from_raw_mode(file.st_mode)) {
        Ok(FileType::Directory) => rights,
        Ok(FileType::Symlink) | Err(_) => return Ok(()),
        Ok(_) => rights & AccessFs::from_file(OLDEST),
    };
    ruleset.add_rule(PathBeneath::new(file, rights)).map(drop)
}
