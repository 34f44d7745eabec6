//! Feeds a parser mutations of valid input. The mutations are seeded and know each format's words,
//! but no coverage guides them. Every such test has `fuzz` in its path, so that one filter finds all.

use std::time::Duration;

use proptest::test_runner::{Config, RngSeed, TestRunner};

pub use super::mutation::Grammar;
use super::scale::{seed, size};
use super::seeded;

pub const YAML_WORDS: &str = r#": ·- ·  ·[·]·{·}·"·'·#·&a ·*a·? ·|·!!binary ·---·<<: ·${env://A:-·${·~·-1·1e999·99999999999999999999"#;
pub const JOURNAL_WORDS: &str = r#"{·}·"·\·{"text":"a"}·<script>·parent·void·native·a"#;

/// Processor time for one input, which holds in a debug build too.
pub const TIME_BOUND: Duration = Duration::from_secs(2);

/// `check` must not panic, nor be slow, on any mutation. The full run tries `cases` of them, and
/// then long runs of each word, on which work that grows with the square of the input shows.
#[track_caller]
pub fn fuzz(name: &str, grammar: Grammar, cases: u32, check: impl Fn(&[u8])) {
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
pub fn fuzz_text(name: &str, grammar: Grammar, cases: u32, check: impl Fn(&str)) {
    fuzz(name, grammar, cases, |input| check(&String::from_utf8_lossy(input)));
}

/// What a text says, however it is spaced.
pub fn ink(text: &str) -> String {
    text.replace(char::is_whitespace, "")
}

pub fn markdown_grammar() -> Grammar {
    let samples = [
        "# Title\n\nSome **bold**, _slanted_, ~~cut~~ and `code`, a [link](http://a.test) <b>too</b>.\n",
        "1. one\n   - [x] two\n     > three\n\n     ```rs\n     let a = \"b\";\n     ```\n---\n",
        "| a | 語 |\n|:--|--:|\n| `b|` | ![c](d) |\n\ntext\n===\n",
    ];
    Grammar::new(
        samples,
        "*·*a ·_·`·```\n·[·](·![·<·> ·- ·1. ·|·|-·\n|a|b|·#·\\·&#27;·e\u{301}·\u{301}·\u{202e}",
    )
}

#[cfg(target_os = "linux")]
fn thread_time() -> Duration {
    use nix::sys::resource::{UsageWho, getrusage};
    use nix::sys::time::TimeValLike;

    let usage = getrusage(UsageWho::RUSAGE_THREAD).unwrap();
    Duration::from_micros((usage.user_time() + usage.system_time()).num_microseconds() as u64)
}

/// Only Linux reports a thread's usage, so elsewhere no input counts as slow.
#[cfg(not(target_os = "linux"))]
fn thread_time() -> Duration {
    Duration::ZERO
}
