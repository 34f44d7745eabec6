//! What must hold for any file and any edit.

use conformance::testing::fuzz::{Grammar, fuzz, fuzz_text, ink};
use conformance::testing::seeded;
use proptest::collection::vec;
use proptest::prelude::*;

use super::matching::replace;
use crate::workspace::files::Text;

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn changing_one_line_keeps_every_line_ending(crlf in vec(any::<bool>(), 1..30), at: prop::sample::Index) {
        let line = |(number, crlf)| format!("<{number}>{}", if crlf { "\r\n" } else { "\n" });
        let old = format!("<{}>", at.index(crlf.len()));
        let raw: String = crlf.into_iter().enumerate().map(line).collect();
        let text = Text::decode(raw.as_bytes()).unwrap();
        let changed = replace(text.as_str(), &old, "語", false).unwrap();
        prop_assert_eq!(text.encode(&changed).unwrap(), raw.replace(&old, "語").into_bytes());
    }

    #[test]
    fn an_edit_replaces_old_text_and_at_most_adjusts_whitespace(
        text in "[ab語 \t\r\n\u{a0}]{0,24}",
        old in "[ab語 \t\n]{0,5}",
        indent in "[ \t]{0,3}",
    ) {
        if let Ok(changed) = replace(&text, &old, &format!("{indent}X"), false) {
            prop_assert_eq!(ink(&changed.replace('X', &old)), ink(&text));
        }
    }

    #[test]
    fn spaces_given_for_tabs_leave_tabs(depths in vec(1..4usize, 1..8), width in prop::sample::select(vec![2, 4, 8])) {
        let block = |unit: &str, word: &str| -> String {
            let line = |(number, depth): (usize, &usize)| format!("{}{word}{number}\n", unit.repeat(*depth));
            depths.iter().enumerate().map(line).collect()
        };
        let spaces = " ".repeat(width);
        let changed = replace(block("\t", "old"), &block(&spaces, "old"), &block(&spaces, "new"), false);
        prop_assert_eq!(changed.unwrap(), block("\t", "new"));
    }
}

#[test]
fn fuzz_changing_one_letter_in_any_encoding_changes_one_byte() {
    let utf16 = "\u{feff}k=1\r\nseñal 👩\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let samples: [Vec<u8>; 4] = [
        "\u{feff}k=1\r\ntwo\r\nthree\nfour".into(),
        b"k=1\n# se\xf1al, d\xe9j\xe0 vu\n".into(),
        b"k=1\r\n# \x93\xfa\x96\x7b\x8c\xea\x82\xcc\x83\x65\x83\x4c\x83\x58\x83\x67\r\n".into(),
        utf16,
    ];
    fuzz("encodings", Grammar::new(samples, "a·\\·~·a\r\nb\n·\r\r\n"), 10_000, |file| {
        let Some(text) = Text::decode(file) else { return };
        let Ok(edited) = replace(text.as_str(), "k=1", "k=2", false) else { return };
        let bytes = text.encode(&edited).unwrap();
        assert_eq!(bytes.len(), file.len());
        assert_eq!(bytes.iter().zip(file).filter(|(new, old)| new != old).count(), 1);
    });
}

#[test]
fn fuzz_a_loose_match_changes_nothing_but_the_match_and_whitespace() {
    // The file, and the model's old text.
    let samples = [
        "all:\n\tcc a.c\n\t\tstrip a\n\nclean:\n\trm a\n=    cc a.c\n        strip a\n",
        "fn a() {  \n    one();\n\n    two();\n}\n=one();\n\ntwo();",
        "if a:\n  b\nif a:\n  c\n=if a:\n  d\n",
    ];
    fuzz_text(
        "edit matching",
        Grammar::new(samples, "a·a\n·\ta\n·  ·}\n·\n\n"),
        10_000,
        |input| {
            let (file, old) = input.split_once('=').unwrap_or((input, ""));
            if let Ok(edited) = replace(file, old, "\t§", false) {
                assert_eq!(ink(&edited.replace('§', old)), ink(file));
            }
        },
    );
}
