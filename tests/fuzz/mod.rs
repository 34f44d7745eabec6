//! The parsers that only the binary can reach, fed mutations of valid input. The others are fuzzed
//! beside their code.

mod journal;
mod live;
mod traffic;

use conformance::testing::fuzz::{Grammar, JOURNAL_WORDS, TIME_BOUND, fuzz, fuzz_text, ink};
