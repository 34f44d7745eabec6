//! The five provider protocols, each against a server that rejects what the real one rejects.

/// Runs each `fn(wire: &str)` as one test for each wire.
macro_rules! on_every_wire {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            on_every_wire!(@ $test: chat responses anthropic gemini ollama);
        }
    )*};
    (@ $test:ident: $($wire:ident)*) => {$(
        #[test]
        fn $wire() {
            super::$test(stringify!($wire));
        }
    )*};
}

mod conversation;
mod dialects;
mod direct;
mod failures;
mod histories;
mod media;
mod switching;
mod thinking;

use crate::support::{Reply, Rig, json};

const WIRES: [&str; 5] = ["chat", "responses", "anthropic", "gemini", "ollama"];

fn rig(wire: &str) -> Rig {
    let rig = Rig::new().with_env("KIT_WIRE_API", wire);
    rig.write("a.txt", "apple\n");
    rig.write("b.txt", "banana\n");
    rig
}

fn read(path: &str) -> Reply {
    Reply::call("read", json!({"path": path}))
}
