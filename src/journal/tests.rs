use conformance::testing::fuzz::{Grammar, JOURNAL_WORDS, fuzz};
use conformance::testing::seeded;
use proptest::prelude::*;
use serde_json::Value;

use super::export;
use super::format::{Stored, render};

const SAMPLE: &str = include_str!("../../tests/server/format-1.jsonl");

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_journal_cut_anywhere_keeps_its_whole_lines(cut in 120..SAMPLE.len()) {
        let bytes = &SAMPLE.as_bytes()[..cut];
        let stored = Stored::read(bytes).unwrap();
        let whole = bytes.split_inclusive(|byte| *byte == b'\n').filter(|line| line.starts_with(b"{\"id\"") && serde_json::from_slice::<Value>(line).is_ok());
        prop_assert_eq!((stored.entries.all().len(), stored.damaged.len()), (whole.count(), 0));
    }
}

#[test]
fn fuzz_what_is_read_can_be_written_read_again_and_exported() {
    fuzz("the journal", Grammar::new([SAMPLE], JOURNAL_WORDS), 3000, |input| {
        let Ok(stored) = Stored::read(input) else { return };
        assert!(stored.whole_bytes <= input.len() as u64);
        assert!(stored.entries.branch().is_sorted_by(|earlier, later| earlier.id < later.id));
        let written = render(&stored.header, &stored.entries).unwrap();
        let again = Stored::read(written.as_bytes()).unwrap();
        assert_eq!(again.damage_notice(), None);
        assert_eq!(render(&again.header, &again.entries).unwrap(), written);
        assert!(!export::html(&stored.entries).contains("<script"));
        export::markdown(&stored.entries);
    });
}
