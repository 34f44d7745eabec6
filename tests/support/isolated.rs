//! Tests that need the machine to look different.

use std::os::fd::AsRawFd;
use std::process::Command;

/// Runs a test again in a process of its own, with its own mounts and a network that has loopback
/// alone. There, kit's default addresses can reach nothing but the test's own servers.
pub fn isolated<F: FnOnce()>(test: F) {
    const MARK: &str = "KIT_TEST_IS_ISOLATED";
    if std::env::var_os(MARK).is_some() {
        bring_loopback_up();
        return test();
    }
    if cfg!(not(target_os = "linux")) {
        return eprintln!("skipped: this test needs a Linux network namespace");
    }
    let path = std::any::type_name::<F>().trim_end_matches("::{{closure}}");
    let run = Command::new("unshare")
        .args(["--map-root-user", "--net", "--mount"])
        .arg(std::env::current_exe().unwrap())
        .args(["--nocapture", "--exact", path.split_once("::").unwrap().1])
        .env(MARK, "1")
        .output()
        .unwrap();
    let output = String::from_utf8_lossy(&[run.stderr, run.stdout].concat()).into_owned();
    print!("{output}");
    assert!(output.contains("ok. 1 passed"), "the isolated run failed");
}

fn bring_loopback_up() {
    let socket = std::os::unix::net::UnixDatagram::unbound().unwrap();
    // SAFETY: all zeroes is a valid `ifreq`, and it outlives the call.
    let status = unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        (request.ifr_name[0], request.ifr_name[1]) = (b'l' as _, b'o' as _);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request)
    };
    assert_eq!(status, 0);
}
