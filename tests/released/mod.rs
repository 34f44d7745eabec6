//! All that release 0.1.0 stored must keep opening. `0.1.0/README.md` describes the files.

mod accounts;
mod daemon;
mod mcp;
mod projects;
mod sessions;

use std::fs::{self, Permissions};
use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::thread;

use nix::mount::{MsFlags, mount};
use url::Url;

use crate::support::*;

/// The stored files name this folder and these ports.
const ROOT: &str = "/var/tmp/kit-0.1.0";
const MODEL_PORT: u16 = 4010;
const MCP_PORT: u16 = 4011;

/// Puts the stored files back where they were written. Call it only within `isolated`.
fn restore() -> Rig {
    fs::create_dir_all(ROOT).unwrap();
    mount(Some("tmpfs"), ROOT, Some("tmpfs"), MsFlags::empty(), None::<&str>).unwrap();
    copy_folder(&fixture("disk"), Path::new(ROOT));
    let rig = rig_at("home", "project");
    forward(MODEL_PORT, &rig.model.url());
    rig
}

fn rig_at(home: &str, cwd: &str) -> Rig {
    let mut rig = Rig::without_model();
    move_to(&mut rig, home, cwd);
    rig
}

/// Gives a rig another of the restored homes and projects.
fn move_to(rig: &mut Rig, home: &str, cwd: &str) {
    rig.home = Path::new(ROOT).join(home);
    rig.cwd = Path::new(ROOT).join(cwd);
    rig.env.retain(|(name, _)| name != "HOME");
    rig.env.push(("HOME".into(), rig.home.display().to_string()));
}

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released/0.1.0").join(name)
}

/// What 0.1.0 itself made of a stored session.
fn observed(name: &str) -> Value {
    let text = fs::read_to_string(fixture(&format!("observed/{name}.json"))).unwrap();
    serde_json::from_str(&text).unwrap()
}

fn id_of(name: &str) -> String {
    observed(name)["id"].as_str().unwrap().into()
}

fn load(rig: &Rig, name: &str) -> Session {
    rig.load(&id_of(name), &[])
}

fn copy_folder(from: &Path, to: &Path) {
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let copy = to.join(entry.file_name().to_str().unwrap().replace("dot-", "."));
        let mode = if entry.path().is_dir() {
            fs::create_dir(&copy).unwrap();
            copy_folder(&entry.path(), &copy);
            0o700
        } else {
            fs::write(&copy, fs::read(entry.path()).unwrap()).unwrap();
            0o600
        };
        fs::set_permissions(copy, Permissions::from_mode(mode)).unwrap();
    }
}

/// Makes the mock at `url`, whose port is random, answer on `port` too.
fn forward(port: u16, url: &str) {
    let target = Url::parse(url).unwrap().port().unwrap();
    let listener = TcpListener::bind(("127.0.0.1", port)).unwrap();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let server = TcpStream::connect(("127.0.0.1", target)).unwrap();
            pipe(client.try_clone().unwrap(), server.try_clone().unwrap());
            pipe(server, client);
        }
    });
}

fn pipe(mut from: TcpStream, mut to: TcpStream) {
    thread::spawn(move || {
        let _ = io::copy(&mut from, &mut to);
        let _ = to.shutdown(Shutdown::Write);
    });
}
