//! Every parser of kit's own, fed mutations of valid input. The mutations are seeded and know each
//! format's words, but no coverage guides them.

mod commands;
mod documents;
mod journal;
mod live;
mod mutation;
mod screen;
mod settings;
mod traffic;

use std::time::Duration;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::endurance::scale::{seed, size};
use crate::support::seeded;
use mutation::Grammar;

/// Processor time for one input, which holds in a debug build too.
const TIME_BOUND: Duration = Duration::from_secs(2);

/// `check` must not panic, nor be slow, on any mutation. The full run tries `cases` of them, and
/// then long runs of each word, on which work that grows with the square of the input shows.
#[track_caller]
fn fuzz(name: &str, grammar: Grammar, cases: u32, check: impl Fn(&[u8])) {
    let cases = size(cases.div_ceil(400).max(8), cases);
    let timed = |input: &[u8]| {
        let before = thread_time();
        check(input);
        let took = thread_time() - before;
        assert!(took < TIME_BOUND, "{took:?} for {} bytes", input.len());
    };
    let config =
        Config { cases, rng_seed: RngSeed::Fixed(seed()), max_shrink_time: 5_000, ..seeded() };
    let outcome = TestRunner::new(config).run(&grammar.mutants(), |input| {
        timed(&input.0);
        Ok(())
    });
    if let Err(failure) = outcome {
        panic!("{name}: {failure}");
    }
    for input in size(Vec::new(), grammar.long_runs()) {
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| timed(&input.0)));
        assert!(outcome.is_ok(), "{name}: failed on {input:?}");
    }
    println!("fuzzed {name}: {cases} cases");
}

/// For parsers that are given text.
#[track_caller]
fn fuzz_text(name: &str, grammar: Grammar, cases: u32, check: impl Fn(&str)) {
    fuzz(name, grammar, cases, |input| check(&String::from_utf8_lossy(input)));
}

fn thread_time() -> Duration {
    let usage = getrusage(UsageWho::RUSAGE_THREAD).unwrap();
    Duration::from_micros((usage.user_time() + usage.system_time()).num_microseconds() as u64)
}

/// What a text says, however it is spaced.
fn ink(text: &str) -> String {
    text.replace(char::is_whitespace, "")
}
