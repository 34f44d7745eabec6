use conformance::testing::seeded;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::diff::{ChangeTag, LineDiff};
use super::{Mask, text};

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_utf16_text_parses_as_its_lossy_decoding(units in prop::collection::vec(prop_oneof![0xd7fe..0xe002u16, Just(0x5c), Just(0x75)], 0..8)) {
        let escaped: String = units.iter().map(|unit| if *unit == 0x5c { "\\\\".into() } else { format!("\\u{unit:04x}") }).collect();
        let parsed: String = serde_json::from_str(&text::mend_surrogates(&format!("\"{escaped}\""))).unwrap();
        prop_assert_eq!(parsed, String::from_utf16_lossy(&units));
    }

    #[test]
    fn json_is_too_deep_exactly_when_the_parser_says_so(depth in 120..135usize, text in r#"[\[\]{}"\\a]{0,200}"#) {
        let json = format!("{}{}{}", "[".repeat(depth), json!(text), "]".repeat(depth));
        prop_assert_eq!(super::json::is_too_deep(&json), serde_json::from_str::<Value>(&json).is_err());
    }

    #[test]
    fn cuts_keep_within_their_limit(text in "[a語👩\\n ]{0,40}", limit in 1..30usize) {
        prop_assert!(text.starts_with(text::head(&text, limit)) && text::head(&text, limit).len() <= limit);
        prop_assert!(text.ends_with(text::tail(&text, limit)) && text::tail(&text, limit).len() <= limit);
        prop_assert!(text::one_line(&text, limit).chars().count() <= limit);
    }

    #[test]
    fn chunks_that_cannot_wait_reveal_at_most_half_of_a_key(lengths in prop::collection::vec(1..20usize, 30)) {
        let key = "sk-ABCDEFGHIJKLM";
        let (mask, text) = (Mask::new(&[key.into()]), format!("it is {key}, yes"));
        let (mut rest, mut recent, mut written) = (text.as_str(), String::new(), String::new());
        for length in lengths {
            let (chunk, after) = rest.split_at(length.min(rest.len()));
            written += &mask.apply(mask.truncate_chunk(chunk, &mut recent).unwrap_or(chunk.into()));
            rest = after;
        }
        let revealed = key.chars().filter(|c| c.is_uppercase() && written.contains(*c)).count();
        prop_assert!("sk-".len() + revealed <= key.len() / 2, "{written}");
    }

    #[test]
    fn a_diff_holds_every_line_of_both_texts_in_order(old in "[ab\r\n]{0,40}", new in "[ab\r\n]{0,40}") {
        let diff = LineDiff::new(&old, &new);
        let without = |tag| diff.changes().filter(|it| it.tag() != tag).map(|it| it.value()).collect::<String>();
        prop_assert_eq!(&without(ChangeTag::Insert), &old);
        prop_assert_eq!(&without(ChangeTag::Delete), &new);
    }
}

#[test]
fn a_key_that_starts_with_another_is_masked_whole() {
    let mut mask = Mask::new(&["sk-0123456789".into()]);
    mask.add(&["sk-0123456789-longer".into()]);
    assert_eq!(mask.apply("sk-0123456789-longer"), "[redacted]");
}
