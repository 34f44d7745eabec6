//! The current branch as a document for people to read.

use std::collections::HashMap;

use html_escape::encode_text as escape;
use pulldown_cmark::{Options, Parser, Tag, TagEnd};

use super::{Card, Content, Entries, Event, Kind, Step};
use crate::base::diff::LineDiff;
use crate::base::text;
use crate::model::{BlockContent, text_of};

enum Item {
    User(String),
    /// Markdown.
    Agent(String),
    /// Shown folded; both are Markdown.
    Folded {
        summary: String,
        body: String,
        failed: bool,
    },
    Notice(String),
}

pub fn markdown(entries: &Entries) -> String {
    let items = items(entries).into_iter().map(|item| match item {
        Item::User(text) => format!("## You\n\n{text}\n\n## kit\n\n"),
        Item::Agent(text) => format!("{}\n\n", text.trim_end()),
        Item::Folded { summary, body, failed } => {
            format!("**{}** {summary}\n\n{body}\n\n", if failed { "✗" } else { "▸" })
        }
        Item::Notice(text) => {
            format!("> {}\n\n", text::escape_markdown(&text::one_line(&text, usize::MAX)))
        }
    });
    format!("# {}\n\n{}", text::escape_markdown(&title(entries)), items.collect::<String>())
}

/// One page that needs nothing else, runs nothing and loads nothing.
pub fn html(entries: &Entries) -> String {
    let items = items(entries).into_iter().map(|item| match item {
        Item::User(text) => format!("<div class=\"user\">{}</div>\n", escape(&text)),
        Item::Agent(text) => format!("<div class=\"agent\">{}</div>\n", to_html(&text)),
        Item::Folded { summary, body, failed } => {
            let class = if failed { " class=\"failed\"" } else { "" };
            format!(
                "<details{class}><summary>{}</summary>{}</details>\n",
                to_html(&summary),
                to_html(&body)
            )
        }
        Item::Notice(text) => format!("<p class=\"notice\">{}</p>\n", escape(&text)),
    });
    let (title, items) = (title(entries), items.collect::<String>());
    format!(
        include_str!("export.html"),
        title = escape(&title),
        style = include_str!("export.css"),
        items = items
    )
}

fn title(entries: &Entries) -> String {
    entries.title().unwrap_or("A kit session").into()
}

fn items(entries: &Entries) -> Vec<Item> {
    let (mut items, mut cards) = (Vec::new(), HashMap::<&str, &Card>::new());
    for entry in entries.branch() {
        match &entry.event {
            Event::Prompt(prompt) => items.push(Item::User(prompt.as_typed())),
            Event::Command { typed, answer } => {
                items.extend([Item::User(typed.clone()), Item::Agent(answer.clone())])
            }
            Event::Reply { message, void: false, .. } => {
                items.extend(message.blocks.iter().filter_map(|block| match &block.content {
                    BlockContent::Text(text) => Some(Item::Agent(text.clone())),
                    BlockContent::Thought(text) if !text.is_empty() => Some(Item::Folded {
                        summary: "Thinking".into(),
                        body: text.clone(),
                        failed: false,
                    }),
                    _ => None,
                }))
            }
            Event::Call { id, card } => _ = cards.insert(id, card),
            Event::Result { result, shown } => {
                items.extend(cards.remove(result.call_id.as_str()).map(|card| {
                    let output = [Content::Plain(text_of(&result.parts))];
                    let content = [shown.as_deref().unwrap_or(&output), &card.content, &output]
                        .into_iter()
                        .find(|content| !content.is_empty());
                    let body = content
                        .unwrap_or_default()
                        .iter()
                        .map(content_markdown)
                        .collect::<Vec<_>>()
                        .join("\n\n");
                    let summary = if card.kind == Kind::Execute {
                        text::code_span(&format!("$ {}", card.title))
                    } else {
                        card.title.clone()
                    };
                    Item::Folded { summary, body, failed: result.failed }
                }))
            }
            Event::Plan(steps) => items.push(Item::Agent(Step::checklist(steps))),
            Event::Notice { text, .. } => items.push(Item::Notice(text.clone())),
            _ => {}
        }
    }
    items
}

fn content_markdown(content: &Content) -> String {
    match content {
        Content::Markdown(text) => text.clone(),
        Content::Plain(text) => text::code_block("", text),
        Content::Diff { old, new, .. } => text::code_block(
            "diff",
            &LineDiff::new(old.as_deref().unwrap_or_default(), new).unified(),
        ),
    }
}

/// Tags stay text, images become their captions, and only web addresses become links.
fn to_html(markdown: &str) -> String {
    use pulldown_cmark::CodeBlockKind::Fenced;
    use pulldown_cmark::Event::{End, Html, InlineHtml, Start, Text};
    let (mut in_diff, mut in_link) = (false, false);
    let events = Parser::new_ext(
        markdown,
        Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS | Options::ENABLE_STRIKETHROUGH,
    );
    let events = events.filter_map(|event| {
        match &event {
            Start(Tag::CodeBlock(kind)) => {
                in_diff = matches!(kind, Fenced(language) if &**language == "diff")
            }
            End(TagEnd::CodeBlock) => in_diff = false,
            Start(Tag::Link { dest_url, .. }) => {
                in_link = dest_url.starts_with("https://") || dest_url.starts_with("http://")
            }
            _ => {}
        }
        match event {
            Html(tag) | InlineHtml(tag) => Some(Text(tag)),
            Text(lines) if in_diff => {
                Some(Html(lines.split_inclusive('\n').map(diff_line).collect::<String>().into()))
            }
            Start(Tag::Image { .. }) | End(TagEnd::Image) => None,
            Start(Tag::Link { .. }) | End(TagEnd::Link) if !in_link => None,
            event => Some(event),
        }
    });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    html
}

fn diff_line(line: &str) -> String {
    match line.chars().next() {
        Some('+') => format!("<ins>{}</ins>", escape(line)),
        Some('-') => format!("<del>{}</del>", escape(line)),
        _ => escape(line).into(),
    }
}
