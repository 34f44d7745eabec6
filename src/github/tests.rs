use conformance::testing::fuzz::{fuzz_text, ink, markdown_grammar};
use conformance::testing::seeded;
use proptest::prelude::*;
use pulldown_cmark::{Event, Options, Parser, Tag};

use super::reply::defuse;
use crate::base::text;

fn is_live(event: Event) -> bool {
    matches!(event, Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. }))
}

#[test]
fn code_in_a_reply_stays_as_it_is() {
    let code = "Use `Vec<u8>`:\n\n```rust\nlet a = vec![b](c);\n```";
    assert_eq!(defuse(code), code);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_reply_holds_no_image_and_no_html(pieces in prop::collection::vec(
        prop::sample::select(vec!["![a](b)", "!", "[", "](c)", "<div>", "<img src=x>", "\n", "\n\n", "`", "```", "é", "\\", "    "]),
        0..16,
    )) {
        let defused = defuse(&pieces.concat());
        prop_assert!(!Parser::new(&defused).any(is_live));
    }
}

#[test]
fn fuzz_quoted_text_stays_text() {
    fuzz_text("quoting for Markdown", markdown_grammar(), 5000, |input| {
        let quoted = [
            text::escape_markdown(input),
            text::code_span(input),
            text::code_block("", input),
            defuse(input),
        ];
        for quoted in &quoted {
            assert!(!Parser::new_ext(quoted, Options::ENABLE_TABLES).any(is_live), "{quoted:?}");
        }
        let shown = Parser::new(&quoted[2]).filter_map(|event| match event {
            Event::Text(text) => Some(ink(&text)),
            _ => None,
        });
        assert_eq!(shown.collect::<String>(), ink(input));
    });
}
