//! The Linux sandboxes: namespaces, or Landlock where a system denies those.

mod landlock;
mod mounts;
mod namespaces;
mod privileges;

use std::fs;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Setup;
use crate::workspace::process::launcher::KitChannel;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Backend {
    Namespaces,
    Landlock,
}

impl Backend {
    pub const BEST_FIRST: [Self; 2] = [Self::Namespaces, Self::Landlock];

    /// Landlock allows no new files directly in a folder that holds a protected one, as /tmp may.
    pub fn needs_temp_dir(self) -> bool {
        self == Self::Landlock
    }

    /// A mount can protect only what exists.
    pub fn needs_placeholders(self) -> bool {
        self == Self::Namespaces
    }

    /// Runs in kit, not in the launcher. Landlock keeps commands from kit's environment and memory,
    /// but not from its arguments, which may hold a key.
    pub fn hide_key_argument(self) {
        if self == Self::Landlock {
            blank_key_argument();
        }
    }
}

/// Confines this process, a launcher, and returns the sandbox's gaps.
pub fn enter(setup: &Setup, kit: &KitChannel, socket: &UnixStream) -> Result<Vec<&'static str>> {
    let gaps = match setup.backend {
        Backend::Namespaces => namespaces::enter(setup, kit, socket)?,
        Backend::Landlock => landlock::enter(setup)?,
    };
    privileges::drop_capabilities()?;
    Ok(gaps)
}

/// Overwrites the value of `--provider-api-key` where /proc shows it.
fn blank_key_argument() -> Option<()> {
    const FLAG: &[u8] = b"\0--provider-api-key";
    // `arg_start` in `stat`, counted from the field after the program's name.
    const ARGUMENTS_FIELD: usize = 45;
    let arguments = fs::read("/proc/self/cmdline").ok()?;
    let stat = fs::read_to_string("/proc/self/stat").ok()?;
    let address: u64 = stat.rsplit_once(") ")?.1.split(' ').nth(ARGUMENTS_FIELD)?.parse().ok()?;
    for start in memchr::memmem::find_iter(&arguments, FLAG).map(|at| at + FLAG.len() + 1) {
        let length = memchr::memchr(0, arguments.get(start..)?)?;
        let memory = fs::OpenOptions::new().write(true).open("/proc/self/mem").ok()?;
        memory.write_all_at(&vec![b'x'; length], address + start as u64).ok()?;
    }
    Some(())
}
