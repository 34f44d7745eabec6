use std::path::Path;

use conformance::testing::fuzz::{Grammar, fuzz_text};
use conformance::testing::seeded;
use proptest::prelude::*;
use serde_json::json;

use super::{Event, HeldText, mentions};
use crate::base::{Environment, Mask, text};

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn streamed_text_is_masked_as_the_whole_would_be(pieces in prop::collection::vec("sk-|abcdef|ghijkl|s|語", 0..24)) {
        let mask = Mask::new(&["sk-abcdefghijkl".into()]);
        let mut held = HeldText::default();
        let pieces = [&pieces[..], &["sk-".into(), "abcdef".into(), "ghijkl".into()], &pieces[..]].concat();
        let mut events: Vec<_> = pieces.iter().flat_map(|text| held.push(&Event::Text { text: text.clone() }, &mask)).collect();
        events.extend(held.take());
        let shown: String = events.iter().map(|event| json!(event)["text"].as_str().unwrap().to_owned()).collect();
        prop_assert_eq!(shown, mask.apply(pieces.concat()));
    }
}

#[test]
fn fuzz_a_mention_is_a_part_of_the_text_that_follows_a_sign() {
    let env = Environment::from_iter([("HOME", "/home/ada")]);
    let samples = [r#"See @src/a.rs, @"two words" and @~/b#L1-2 (@mcp:s:u) or me@home."#];
    fuzz_text(
        "mentions",
        Grammar::new(samples, r#"@· @· @"·"·.·/·../·%·#"#),
        10_000,
        |typed| {
            let mentions: Vec<_> = text::mentions(typed).collect();
            assert!(mentions.iter().take(10).all(|it| !it.is_empty() && typed.contains(it)));
            let blocks = mentions::prompt(typed, Path::new("/project"), &env);
            assert_eq!(blocks.len(), 1 + mentions.len());
        },
    );
}
