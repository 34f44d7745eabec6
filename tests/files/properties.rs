//! What must hold for any file and any edit.

use crate::support::seeded;
use kit::base::diff::{ChangeTag, LineDiff};
use kit::tools::files::matching::replace;
use kit::workspace::files::Text;
use proptest::collection::vec;
use proptest::prelude::*;

fn any_file() -> impl Strategy<Value = Vec<u8>> {
    let mark = prop::sample::select(vec![&b""[..], b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"]);
    let byte = prop_oneof![1..=255u8, Just(b'\r'), Just(b'\n'), Just(b'a')];
    (mark, vec(byte, 0..60)).prop_map(|(mark, rest)| [mark, &rest].concat())
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn decoding_loses_no_byte(bytes in any_file()) {
        if let Some(text) = Text::decode(&bytes) {
            prop_assert_eq!(text.encode(text.as_str()).unwrap(), bytes);
        }
    }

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
    fn a_diff_holds_every_line_of_both_texts_in_order(old in "[ab\r\n]{0,40}", new in "[ab\r\n]{0,40}") {
        let diff = LineDiff::new(&old, &new);
        let without = |tag| diff.changes().filter(|it| it.tag() != tag).map(|it| it.value()).collect::<String>();
        prop_assert_eq!(&without(ChangeTag::Insert), &old);
        prop_assert_eq!(&without(ChangeTag::Delete), &new);
    }

    #[test]
    fn an_edit_replaces_old_text_and_at_most_adjusts_whitespace(
        text in "[ab語 \t\r\n\u{a0}]{0,24}",
        old in "[ab語 \t\n]{0,5}",
        indent in "[ \t]{0,3}",
    ) {
        let ink = |text: &str| text.replace(char::is_whitespace, "");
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
