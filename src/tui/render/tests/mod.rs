//! What holds for any text at any width.

mod fuzz;

use conformance::testing::seeded;
use proptest::prelude::*;

use super::layout::{self, Wrap};
use super::markdown::{self, Markdown};
use super::{Look, Row};
use crate::tui::theme::Palette;

fn text_of(pieces: &'static [&'static str]) -> impl Strategy<Value = Vec<&'static str>> {
    prop::collection::vec(prop::sample::select(pieces), 0..80)
}

fn look(width: usize) -> Look {
    Look { theme: Palette::default().theme(None, false), width }
}

fn ink(rows: &[Row]) -> String {
    rows.iter().map(ToString::to_string).collect::<String>().replace(char::is_whitespace, "")
}

#[rustfmt::skip]
const MARKUP: &[&str] = &[
    "word", "語", "👩‍🔬", " ", "\t", "\n", "\r\n", "\r", "*", "**", "`", "```", "```rs\n", "\"", "\\", "/*",
    "|", "|-|-|\n", "\n|a|b|\n", "- ", "1. ", "> ", "# ", "[", "](", ")", "[x] ", "<b>", "&#27;", "\x1b[2J", "\u{9b}",
];

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn wrapping_fits_and_loses_nothing(
        pieces in text_of(&["word", "a", "語", "👩‍🔬", "e\u{301}", " ", "\t", "\n"]),
        width in 2..30_usize,
        how in prop::sample::select(&[Wrap::Words, Wrap::Anywhere][..]),
    ) {
        let rows = layout::wrap(pieces.iter().map(|piece| (*piece).into()).collect(), width, how);
        prop_assert!(rows.iter().all(|row| row.width() <= width));
        prop_assert_eq!(ink(&rows), pieces.concat().replace(char::is_whitespace, ""));
    }

    #[test]
    fn markdown_is_harmless_and_the_same_in_any_deltas(pieces in text_of(MARKUP), width in 1..60_usize) {
        let mut streamed = Markdown::default();
        pieces.iter().for_each(|piece| streamed.push(piece, &look(width)));
        let rows = streamed.finish(&look(width));
        prop_assert_eq!(&rows, &markdown::render(&pieces.concat(), &look(width)));
        prop_assert!(!rows.iter().any(|row| row.to_string().contains(char::is_control)));
    }

    #[test]
    fn finishing_rows_early_loses_and_repeats_nothing(
        pieces in text_of(&["word ", "語", "**bold** ", "`some code` ", "x"]),
        width in 8..30_usize,
    ) {
        let (mut streamed, mut rows) = (Markdown::default(), Vec::new());
        let text = pieces.join(" ");
        for character in text.chars() {
            streamed.push(&character.to_string(), &look(width));
            rows.extend(streamed.take_finished(&look(width)));
        }
        rows.extend(streamed.finish(&look(width)));
        prop_assert_eq!(ink(&rows), ink(&markdown::render(&text, &look(width))));
    }
}
