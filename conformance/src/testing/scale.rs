//! Quick sizes by default. `KIT_TEST_FULL=SEED` asks for the full ones.

use std::time::Duration;

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

fn full_seed() -> Option<u64> {
    std::env::var("KIT_TEST_FULL").ok().map(|seed| seed.parse().expect("KIT_TEST_FULL is a number"))
}

pub fn size<T>(quick: T, full: T) -> T {
    if full_seed().is_some() { full } else { quick }
}

pub fn seed() -> u64 {
    full_seed().unwrap_or(1)
}

pub struct Dice(TestRng);

impl Dice {
    /// Each `stream` has throws of its own.
    pub fn new(stream: usize) -> Self {
        let bytes = [seed(), stream as u64, 0, 0].map(u64::to_le_bytes);
        Self(TestRng::from_seed(RngAlgorithm::ChaCha, bytes.as_flattened()))
    }

    pub fn below(&mut self, end: usize) -> usize {
        self.0.random_range(0..end)
    }

    pub fn one_in(&mut self, times: usize) -> bool {
        self.below(times) == 0
    }

    /// Below `2^bits`, with every order of magnitude as likely as the next.
    pub fn magnitude(&mut self, bits: usize) -> usize {
        let bits = 1 + self.below(bits);
        self.below(1 << bits)
    }

    /// From nothing to 65 ms.
    pub fn moment(&mut self) -> Duration {
        Duration::from_micros(16 * self.magnitude(12) as u64)
    }
}
