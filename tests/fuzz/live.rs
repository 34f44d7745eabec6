//! A running kit, for the parsers that only the binary can reach. Mutated input can name any
//! address, so its tests are `isolated`.

use std::cell::Cell;
use std::fs::File;

use super::TIME_BOUND;
use crate::endurance::process::{Footprint, renew, start};
use crate::support::*;

pub struct Live {
    pub rig: Rig,
    flags: Vec<String>,
    /// A case that fails takes its kit with it.
    session: Cell<Option<Session>>,
}

impl Live {
    pub fn new(rig: Rig, flags: &[&str]) -> Self {
        rig.model.otherwise(|_| Reply::text("Done."));
        Self {
            rig,
            flags: flags.iter().map(|&flag| flag.into()).collect(),
            session: Cell::new(None),
        }
    }

    /// Runs a case in a new session. kit must not panic or be slow. A request that a real server
    /// would refuse is refused here too, and kit must then find its way to a valid one.
    pub fn case(&self, run: impl FnOnce(&mut Session)) {
        let (rig, log) = (&self.rig, self.rig.root.join("stderr"));
        let mut session = self.session.take().unwrap_or_else(|| {
            rig.model.take_requests();
            start(rig, rig.command(&["acp"]).args(&self.flags).stderr(File::create(&log).unwrap()))
        });
        let before = Footprint::of(&session.client).cpu;
        run(&mut session);
        let took = Footprint::of(&session.client).cpu - before;
        assert!(took < TIME_BOUND, "kit took {took:?}");
        let stderr = rig.read(&log);
        assert!(!stderr.contains("panicked"), "{stderr}");
        assert_eq!(rig.model.take_requests().last().and_then(|request| request.fault()), None);
        renew(rig, &mut session, &json!([])).unwrap();
        self.session.set(Some(session));
    }
}
