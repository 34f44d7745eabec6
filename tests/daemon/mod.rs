mod clients;
mod lifecycle;
mod relay;
#[cfg(feature = "remote")]
mod remote;
mod sessions;
mod tui;

use conformance::model::Gate;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::*;

const DAEMON: &[&str] = &["--daemon"];

/// A rig whose daemon, however it was started, ends with the test.
struct Machine(Rig);

impl Machine {
    fn new() -> Self {
        Self(Rig::new())
    }

    fn status(&self, field: &str) -> String {
        let report = self.run(&["daemon", "status"]).stdout;
        report.lines().find_map(|line| line.strip_prefix(field)).unwrap_or_default().trim().into()
    }

    fn ls(&self) -> String {
        self.run(&["ls"]).stdout
    }

    #[track_caller]
    fn wait_until_listed(&self, text: &str) {
        eventually(&format!("`kit ls` says {text}"), || self.ls().contains(text));
    }

    fn crash(&self) {
        let pid = self.status("process");
        kill(Pid::from_raw(pid.parse().unwrap()), Signal::SIGKILL).unwrap();
        eventually("the daemon is dead", || self.status("process") != pid);
    }

    /// A session whose reply has got as far as `text`, and ends when the gate opens.
    fn mid_reply(&self, mut session: Session, text: &str) -> (Session, Gate) {
        let gate = Gate::default();
        self.model.say([Reply::text(text).held_by(&gate)]);
        session.begin("take your time");
        session.wait_for_update(|update| update["content"]["text"] == text);
        (session, gate)
    }
}

impl std::ops::Deref for Machine {
    type Target = Rig;

    fn deref(&self) -> &Rig {
        &self.0
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        self.run(&["daemon", "stop"]);
    }
}

/// Has a client say that it is kit's own, to which the daemon gives positions.
fn as_kit(rig: Rig) -> Rig {
    rig.offering(json!({"_meta": {"kit": {}}}))
}

/// Loads a session from just after the last update that `earlier` got.
fn rejoin(rig: &Rig, earlier: &Session, flags: &[&str]) -> Session {
    let seen = earlier.everything();
    let meta = &seen.sent("session/update").pop().unwrap()["_meta"];
    let params = json!({"sessionId": earlier.id, "_meta": meta});
    Session::open(rig, rig.client(flags), "session/load", params).unwrap()
}

fn question(session: &mut Session) -> Value {
    session.client.editor.ignores.push("session/request_permission");
    session.client.wait_for(|frame| frame["method"] == "session/request_permission")
}
