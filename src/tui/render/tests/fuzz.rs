//! Text on its way to a terminal.

use conformance::testing::fuzz::{Grammar, fuzz_text, markdown_grammar};

use crate::base::text;
use crate::tui::render::diff::Diff;
use crate::tui::render::highlight::Highlighter;
use crate::tui::render::highlight::tests::renew_budget;
use crate::tui::render::{Look, Row, layout, markdown};
use crate::tui::theme::Palette;

const LANGUAGES: [&str; 10] = ["rs", "py", "js", "sh", "c", "json", "yaml", "html", "css", "diff"];

fn code() -> Grammar {
    let samples = [
        "fn a<'b>(c: &str) -> u8 { /* d\n e */ f!(\"g\\\"\", 'h', 0x1f) } // i\n",
        "key: \"\"\"a\nb\"\"\" # c\n<!-- d -->\n+`e${f}`\n",
    ];
    Grammar::new(samples, r#""·'·\·/*·*/·"""·`·#·(·a-·<!--"#)
}

/// The width follows from the input, so that a failing input is all that is needed to repeat it.
fn look_for(input: &str) -> Look {
    Look { theme: Palette::default().theme(None, true), width: 20 + input.len() % 80 }
}

#[track_caller]
fn assert_fits_and_is_inert(rows: impl IntoIterator<Item = Row>, look: &Look) {
    for row in rows.into_iter().map(|row| row.to_string()) {
        assert!(layout::width(&row) <= look.width && !row.contains(char::is_control), "{row:?}");
    }
}

#[test]
fn markdown_fits_the_window() {
    fuzz_text("Markdown", markdown_grammar(), 5000, |input| {
        let look = look_for(input);
        assert_fits_and_is_inert(markdown::render(input, &look), &look);
    });
}

#[test]
fn highlighting_keeps_every_character() {
    fuzz_text("the highlighter", code(), 1000, |input| {
        renew_budget();
        let mut highlighter = Highlighter::new(LANGUAGES[input.len() % LANGUAGES.len()]);
        let theme = look_for(input).theme;
        for line in input.lines() {
            assert_eq!(Row::from(highlighter.line(line, &theme)).to_string(), line);
        }
    });
}

#[test]
fn a_diff_fits_the_window() {
    fuzz_text("diffs", code(), 3000, |input| {
        let (look, old) = (look_for(input), text::head(input, input.len() / 2));
        assert_fits_and_is_inert(Diff::new("a.rs".into(), old, input).rows(&look).flatten(), &look);
    });
}

#[test]
fn no_escape_sequence_survives_cleaning() {
    let samples =
        ["\x1b[1;31mred\x1b[0m\t\x1b]8;;http://a.test\x07link\x1b]8;;\x1b\\ \u{9b}2J 50%\r100%\n"];
    let grammar = Grammar::new(samples, "\x1b·\x1b[·\x1b]·\x1bP·;·\x07·\u{9b}·\u{202e}·9");
    fuzz_text("escape sequences", grammar, 10_000, |input| {
        assert!(!layout::without_escapes(input).contains('\x1b'));
        let is_obeyed = |c: char| c.is_control() && !"\n\t".contains(c) || c == '\u{202e}';
        assert!(!text::printable(input).contains(is_obeyed));
    });
}
