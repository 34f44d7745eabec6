//! The daemon's roster and pairings.

use super::*;

/// A running daemon, which ends with the test.
struct Daemon<'a> {
    rig: &'a Rig,
    client: Client,
}

impl<'a> Daemon<'a> {
    fn start(rig: &'a Rig) -> Self {
        Self { rig, client: rig.client(&["--daemon"]) }
    }
}

impl Drop for Daemon<'_> {
    fn drop(&mut self) {
        self.rig.run(&["daemon", "stop"]);
    }
}

#[test]
fn the_roster_keeps_its_sessions_and_their_numbers() {
    isolated(|| {
        let rig = restore();
        let id = id_of("branches");
        let listed = rig.run(&["ls"]).stdout;
        assert_has(&listed, &format!("1  {id}  idle"));
        assert_has(&listed, "Pick a colour");
        let found = Daemon::start(&rig).client.request("_kit/find_session", json!({"name": "1"}));
        assert_eq!(found.unwrap()["sessionId"], id);
    });
}

#[test]
#[cfg(feature = "remote")]
fn a_paired_client_still_connects() {
    isolated(|| {
        let (host, laptop) = (restore(), rig_at("laptop", "project"));
        let _daemon = Daemon::start(&host);
        let mut session = laptop.load(&id_of("branches"), &["--host", "desk"]);
        assert_has(session.everything().text(), "Pink.");
        host.model.say([Reply::text("Rose.")]);
        assert_eq!(session.prompt("Lighter still").text(), "Rose.");
    });
}
