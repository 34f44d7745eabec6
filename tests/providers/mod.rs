//! Choosing a model, reaching it, and keeping its key.

mod catalogue;
mod editor;
mod keys;
mod local;
mod network;
mod servers;
mod settings;
mod sign_in;
mod web;

use std::os::fd::AsRawFd;
use std::process::Command;

use web::{Visit, Web};

use crate::support::{Rig, Run, Value, assert_has};

const STORE: &str = "~/.config/.kit/credentials.json";

/// Runs a test again in a network of its own, which has loopback alone. There, kit's default
/// addresses can reach nothing but the test's own servers.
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
        .args(["--map-root-user", "--net"])
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", path.split_once("::").unwrap().1])
        .env(MARK, "1")
        .output()
        .unwrap();
    assert_has(String::from_utf8_lossy(&[run.stdout, run.stderr].concat()), "ok. 1 passed");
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

/// A user with no model set, for whom `web` is the whole internet. There is no browser to open.
fn online(web: &Web) -> Rig {
    let rig = Rig::without_model();
    let authority = rig.write("~/authority.pem", web::authority_pem());
    rig.with_env("HTTPS_PROXY", &web.url())
        .with_env("SSL_CERT_FILE", authority.to_str().unwrap())
        .with_env("PATH", "/nonexistent")
}

/// A one-shot run that must get its answer. Returns the request that the model was sent.
#[track_caller]
fn ask(rig: &Rig, web: &Web, flags: &[&str]) -> Visit {
    succeed(rig, &[flags, &["-p", "hi"]].concat());
    web.asked()
}

#[track_caller]
fn succeed(rig: &Rig, arguments: &[&str]) -> Run {
    let run = rig.run(arguments);
    assert_eq!(run.code, Some(0), "{run:?}");
    run
}

/// Returns what kit said.
#[track_caller]
fn fail(rig: &Rig, arguments: &[&str]) -> String {
    let run = rig.run(arguments);
    assert_eq!(run.code, Some(1), "{run:?}");
    run.stderr
}

fn stored(rig: &Rig) -> Value {
    serde_json::from_str(&rig.read(STORE)).unwrap()
}
