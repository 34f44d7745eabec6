//! The sandbox for systems that deny namespaces. Landlock can only grant, a whole folder at a
//! time, so a folder that holds something protected is granted entry by entry.

use std::fs;
use std::path::{Path, PathBuf};

use ::landlock::{
    ABI, Access, AccessFs, BitFlags, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope,
    path_beneath_rules,
};
use anyhow::{Result, ensure};

use super::privileges::{self, HARMLESS_DEVICES, Sockets};
use crate::workspace::sandbox::Setup;
use crate::workspace::sandbox::layout::Layout;
use crate::workspace::sandbox::protected_paths::{ProtectedPath, Reason};

/// The versions of Landlock that first stop each of these.
const TRUNCATION: i64 = 3;
const SIGNALS_AND_ABSTRACT_SOCKETS: i64 = 6;
const NAMED_SOCKETS: i64 = 9;

pub fn enter(Setup { layout, protected, .. }: &Setup) -> Result<Vec<&'static str>> {
    ensure!(version() > 0, "the kernel lacks it");
    let paths = |reason: Reason| -> Vec<PathBuf> {
        let paths = protected.iter().filter(|it| it.reason == reason).map(ProtectedPath::real_path);
        // Nothing can be created in a folder that is granted entry by entry. That is too high a
        // price, in ~/.cache for example, for a file that may never exist.
        paths.filter(|path| path.exists() || !layout.is_writable(path)).collect()
    };
    let (secrets, mut settings) = (paths(Reason::Secret), paths(Reason::Settings));
    settings.retain(|path| !layout.roots.iter().any(|root| path.starts_with(root)));
    settings.extend(secrets.iter().cloned());

    let mut writable = Vec::new();
    for folder in &layout.writable {
        let mut except = settings.clone();
        if layout.home != folder.path && layout.home.starts_with(&folder.path) {
            except.push(layout.home.clone());
        }
        grant(&folder.path, &except, &mut writable);
    }
    let mut readable = Vec::new();
    // Through /dev, root could read any file from the disk, and any user their own terminals.
    grant("/".as_ref(), &[secrets, vec!["/dev".into()]].concat(), &mut readable);
    let devices = HARMLESS_DEVICES.into_iter().chain(["/dev/ptmx", "/dev/pts"]);

    let (all, read) = (AccessFs::from_all(ABI::V9), AccessFs::from_read(ABI::V9));
    let write = all & !(AccessFs::ResolveUnix | AccessFs::MakeBlock | AccessFs::MakeChar);
    Ruleset::default()
        .handle_access(all)?
        .scope(Scope::from_all(ABI::V9))?
        .create()?
        .add_rules(path_beneath_rules(["/"], AccessFs::ReadDir))?
        .add_rules(path_beneath_rules(readable, read))?
        .add_rules(path_beneath_rules(devices, write))?
        .add_rules(path_beneath_rules(writable, write))?
        .add_rules(path_beneath_rules(&layout.granted, AccessFs::ResolveUnix))?
        .restrict_self()?;
    privileges::filter_calls(Sockets::Only {
        internet: layout.online,
        unix: can_restrict_sockets(),
    })?;
    Ok(gaps(layout))
}

fn gaps(layout: &Layout) -> Vec<&'static str> {
    let gaps = [
        (true, "only Landlock confines commands, as this system denies namespaces"),
        (
            !layout.roots.is_empty(),
            "they can change git's hooks and config and kit's project files",
        ),
        (true, "they can change any of your files' permissions and times"),
        (true, "they can list secret folders, use your terminals and see programs' arguments"),
        (version() < TRUNCATION, "they can empty any file of yours"),
        (version() < SIGNALS_AND_ABSTRACT_SOCKETS, "they can signal your other programs"),
        (!layout.online, "they cannot use even loopback servers, unless `sandbox` is `online`"),
        (!can_restrict_sockets(), "they cannot use Unix sockets"),
    ];
    gaps.into_iter().filter_map(|(applies, gap)| applies.then_some(gap)).collect()
}

/// Adds the fewest paths that cover all of `path` but `except`.
fn grant(path: &Path, except: &[PathBuf], granted: &mut Vec<PathBuf>) {
    if except.iter().any(|excepted| path.starts_with(excepted)) {
        return;
    }
    if !except.iter().any(|excepted| excepted.starts_with(path)) {
        return granted.push(path.into());
    }
    for entry in fs::read_dir(path).into_iter().flatten().flatten() {
        // A rule for a link would hold for what it leads to.
        if entry.file_type().is_ok_and(|kind| !kind.is_symlink()) {
            grant(&entry.path(), except, granted);
        }
    }
}

pub fn can_restrict_sockets() -> bool {
    version() >= NAMED_SOCKETS
}

/// For the namespace sandbox, since through a socket a command could have an outside program act
/// for it. Returns the gaps.
pub fn close_outside_sockets(layout: &Layout) -> Result<Vec<&'static str>> {
    let ruleset = || Ruleset::default().scope(Scope::AbstractUnixSocket);
    if can_restrict_sockets() {
        // Any rule about files forbids moves between folders, unless those are granted.
        let handled: BitFlags<AccessFs> = AccessFs::ResolveUnix | AccessFs::Refer;
        let ruleset = ruleset()?.handle_access(handled)?.create()?;
        let ruleset = ruleset.add_rules(path_beneath_rules(["/"], AccessFs::Refer))?;
        ruleset.add_rules(path_beneath_rules(&layout.granted, handled))?.restrict_self()?;
        return Ok(Vec::new());
    }
    let mut gaps = vec!["commands can reach Unix sockets that other programs open from now on"];
    if version() >= SIGNALS_AND_ABSTRACT_SOCKETS {
        ruleset()?.create()?.restrict_self()?;
    } else if layout.online {
        gaps.push("they can reach abstract Unix sockets, such as an X server's");
    }
    Ok(gaps)
}

/// Negative where there is no Landlock.
fn version() -> i64 {
    const ASK_VERSION: u32 = 1;
    // SAFETY: with this flag the kernel reads no memory.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, ASK_VERSION) }
}
