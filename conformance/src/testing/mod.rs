//! What kit's unit tests and its tests of the real binary both use.

pub mod fuzz;
pub mod manual;
mod mutation;
pub mod scale;

use std::fs;
use std::path::Path;

use proptest::test_runner::{Config, RngSeed};

pub const WIRES: [&str; 5] = ["chat", "responses", "anthropic", "gemini", "ollama"];

/// Runs each `fn(wire: &str)` as one test for each wire.
#[macro_export]
macro_rules! on_every_wire {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            $crate::on_every_wire!(@ $test: chat responses anthropic gemini ollama);
        }
    )*};
    (@ $test:ident: $($wire:ident)*) => {$(
        #[test]
        fn $wire() {
            super::$test(stringify!($wire));
        }
    )*};
}

/// The root of kit's repository.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("this crate is inside the repository")
}

/// Fails unless `text` holds `part`, and shows both.
#[track_caller]
pub fn assert_has(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "{part:?} is not in:\n{}", text.as_ref());
}

/// Fails if a generated file is stale. With `UPDATE=1`, writes it instead.
#[track_caller]
pub fn assert_generated(path: &str, content: &str) {
    let path = repository().join(path);
    if std::env::var_os("UPDATE").is_some() {
        fs::write(&path, content).unwrap();
    }
    assert!(
        fs::read_to_string(&path).is_ok_and(|stored| stored == content),
        "{} is stale: run UPDATE=1 cargo test",
        path.display()
    );
}

/// Property tests try the same cases on every run, and write no files.
pub fn seeded() -> Config {
    let rng_seed = RngSeed::Fixed(1);
    Config { rng_seed, failure_persistence: None, ..Default::default() }
}

/// For a property whose cases are slow, such as one that makes a request.
pub fn seeded_cases(cases: u32) -> Config {
    Config { cases, ..seeded() }
}
