//! What kit writes on GitHub.

use pulldown_cmark::{Event, Options, Parser, Tag};

use crate::base::Mask;
use crate::base::text::{self, code_block, code_span};
use crate::client::{Ending, Record};

/// Starts every reply, so that no reply is ever taken for a command.
const MARK: &str = "<!-- kit -->";
/// GitHub takes 65,536 characters.
const MAX_BODY: usize = 64_000;
const MAX_ANSWER: usize = 30_000;
const MAX_PATCH: usize = 28_000;
const MAX_ERROR: usize = 2000;
const MAX_PASSES: usize = 8;

pub fn body(paragraphs: &[String], mask: &Mask) -> String {
    let written = defuse(&mask.apply(paragraphs.join("\n\n")));
    if written.len() > MAX_BODY {
        // The cut could bring code out of its fence, so what is left is indented code.
        let lines = textwrap::indent(&written.replace('\r', "\n"), "    ");
        return format!("{MARK}\n\n{}", text::head(&lines, MAX_BODY));
    }
    format!("{MARK}\n\n{written}")
}

/// The model's answer, and whatever kept it from a whole one.
pub fn summary(record: &Record) -> Vec<String> {
    let answer = text::elide(&record.response(), MAX_ANSWER).into_owned();
    let remark = match (&record.error, record.ending()) {
        (Some(error), _) => failure("I could not finish", error),
        (None, Ending::Done) if answer.is_empty() => "The model gave no answer.".into(),
        (None, Ending::Done) => String::new(),
        (None, Ending::NeededApproval) => {
            let calls = record.report.needed_approval.join("\n");
            failure("These calls were refused, since nobody could approve them", &calls)
        }
        (None, _) => format!("I stopped early: {}.", code_span(&record.stop_reason())),
    };
    [answer, remark].into_iter().filter(|text| !text.is_empty()).collect()
}

pub fn failure(what: &str, cause: &dyn std::fmt::Display) -> String {
    format!("{what}:\n\n{}", code_block("", &text::elide(&format!("{cause:#}"), MAX_ERROR)))
}

pub fn patch(why: &str, patch: &str) -> String {
    let extent = if patch.len() > MAX_PATCH { "the start of the patch" } else { "the patch" };
    format!("{why} Here is {extent}:\n\n{}", code_block("diff", text::head(patch, MAX_PATCH)))
}

/// Shows HTML and images as text. GitHub fetches an image unasked, so its address could carry a
/// private repository's content away.
pub fn defuse(markdown: &str) -> String {
    let mut markdown = markdown.to_owned();
    // What was inside HTML is Markdown on the next pass.
    for _ in 0..MAX_PASSES {
        let options = Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES;
        let events = Parser::new_ext(&markdown, options).into_offset_iter();
        let mut openers: Vec<usize> = events
            .filter_map(|(event, span)| match event {
                Event::Start(Tag::Image { .. }) => Some(span.start + 1),
                Event::Html(_) | Event::InlineHtml(_) => {
                    Some(span.start + markdown.get(span)?.find('<')?)
                }
                _ => None,
            })
            .collect();
        if openers.is_empty() {
            return markdown;
        }
        openers.sort_unstable();
        let escape = |(at, character): (usize, char)| match openers.binary_search(&at) {
            Ok(_) => format!("&#{};", u32::from(character)),
            Err(_) => character.into(),
        };
        markdown = markdown.char_indices().map(escape).collect();
    }
    code_block("", &markdown)
}
