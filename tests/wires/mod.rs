//! The five provider protocols, each against a server that rejects what the real one rejects.

mod conversation;
mod failures;
mod media;
mod switching;
mod thinking;

use conformance::testing::WIRES;

use crate::support::{Reply, Rig, json};

fn rig(wire: &str) -> Rig {
    let rig = Rig::new().with_env("KIT_WIRE_API", wire);
    rig.write("a.txt", "apple\n");
    rig.write("b.txt", "banana\n");
    rig
}

fn read(path: &str) -> Reply {
    Reply::call("read", json!({"path": path}))
}
