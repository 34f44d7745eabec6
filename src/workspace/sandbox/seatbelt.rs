//! The macOS sandbox. Its rules go by name, so they hold for files that do not exist yet; where
//! two rules match, the later one wins.

use std::ffi::{CStr, CString, c_char, c_int};
use std::os::unix::net::UnixStream;
use std::path::Path;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::Setup;
use crate::workspace::process::launcher::KitChannel;

const BASE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork file-read* sysctl-read pseudo-tty ipc-posix-sem ipc-posix-shm)
(allow user-preference-read system-socket)
(allow signal process-info* (target same-sandbox))
(allow file-write-data file-ioctl (regex #"^/dev/(null|zero|tty|ptmx|dtracehelper|fd/[0-9]+)$"))
(allow file-write-data file-ioctl
  (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.logger"
    "com.apple.system.opendirectoryd.membership" "com.apple.system.notification_center"
    "com.apple.bsd.dirhelper" "com.apple.logd" "com.apple.FSEvents"))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
"#;

const ONLINE: &str = r#"(allow network-bind network-inbound (local ip))
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup
  (global-name "com.apple.SystemConfiguration.configd" "com.apple.trustd.agent"
    "com.apple.SystemConfiguration.DNSConfiguration" "com.apple.networkd" "com.apple.ocspd"))
"#;

unsafe extern "C" {
    fn sandbox_init(profile: *const c_char, flags: u64, error: *mut *mut c_char) -> c_int;
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Backend {
    Seatbelt,
}

impl Backend {
    pub const BEST_FIRST: [Self; 1] = [Self::Seatbelt];

    /// Commands get a folder of their own for sockets, as the usual one holds other programs'.
    pub fn needs_temp_dir(self) -> bool {
        true
    }

    pub fn needs_placeholders(self) -> bool {
        false
    }

    /// The profile already keeps commands from other programs' arguments.
    pub fn hide_key_argument(self) {}
}

/// Confines this process, a launcher, and returns the sandbox's gaps.
pub fn enter(setup: &Setup, _: &KitChannel, _: &UnixStream) -> Result<Vec<&'static str>> {
    let (profile, mut error) = (CString::new(profile(setup))?, std::ptr::null_mut());
    // SAFETY: the profile is a C string, and on failure `error` is set to another.
    unsafe {
        if sandbox_init(profile.as_ptr(), 0, &mut error) != 0 {
            bail!("{}", CStr::from_ptr(error).to_string_lossy());
        }
    }
    if setup.layout.online {
        return Ok(Vec::new());
    }
    Ok(vec!["commands can reach every server on this machine's loopback address"])
}

fn profile(Setup { layout, protected, .. }: &Setup) -> String {
    let mut profile = [BASE, if layout.online { ONLINE } else { "" }].concat();
    let mut add = |rule: &str, filter: &str, path: &Path| {
        let quoted = path.to_string_lossy().replace('\\', r"\\").replace('"', "\\\"");
        profile.push_str(&format!("({rule} ({filter} \"{quoted}\"))\n"));
    };
    let mut layers: Vec<&Path> = layout.writable.iter().map(|it| it.path.as_path()).collect();
    layers.push(&layout.home);
    layers.sort();
    for path in layers {
        let rule = if layout.is_writable(path) { "allow file-write*" } else { "deny file-write*" };
        add(rule, "subpath", path);
    }
    for path in layout.granted.iter().chain(&layout.temp_dir) {
        add("allow network-bind network-inbound network-outbound", "subpath", path);
    }
    for protected in protected {
        let path = protected.real_path();
        if layout.is_writable(&path) {
            add("deny file-write*", "subpath", &path);
        }
        if protected.is_hidden() {
            add("deny file-read* network-outbound", "subpath", &path);
        }
        for parent in path.ancestors().skip(1).filter(|parent| layout.is_writable(parent)) {
            add("deny file-write-unlink", "literal", parent);
        }
    }
    profile
}
