//! One line of Markdown: its list or quote marker, and its styled text.

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use ratatui::style::Style;

use super::{Look, Span};
use crate::tui::theme::Theme;

#[derive(Default)]
pub struct Parsed {
    /// Stands before the first row.
    pub marker: String,
    /// Stands before the other rows.
    pub hanging: String,
    pub spans: Vec<Span>,
}

/// Markdown, except that a name such as `__init__` keeps its underscores.
pub fn parse(source: &str, options: Options) -> impl Iterator<Item = Event<'_>> {
    let is_name = |text: &str| text.chars().all(|c| c == '_' || c.is_ascii_alphanumeric());
    let events = Parser::new_ext(source, options | Options::ENABLE_STRIKETHROUGH);
    events.into_offset_iter().map(move |(event, range)| match event {
        Event::Start(Tag::Strong) | Event::End(TagEnd::Strong)
            if source.get(range.clone()).is_some_and(is_name) =>
        {
            Event::Text("__".into())
        }
        event => event,
    })
}

pub fn line(source: &str, look: &Look) -> Parsed {
    let text = source.trim_start();
    let indent = source.strip_suffix(text).map_or(0, super::layout::width).min(look.width / 3);
    let margin = " ".repeat(2 + indent);
    let mut parsed = Parsed { marker: margin.clone(), hanging: margin.clone(), spans: Vec::new() };
    let mut styler = Styler::new(&look.theme);
    for event in parse(text, Options::ENABLE_TASKLISTS) {
        let marker = match event {
            Event::Start(Tag::List(Some(number))) => format!("{number}. "),
            Event::Start(Tag::List(None)) => if indent == 0 { "• " } else { "◦ " }.into(),
            Event::TaskListMarker(done) => {
                let tick = if done { "☑" } else { "☐" };
                if !parsed.marker.contains(['•', '◦']) {
                    styler.spans.push(look.muted(format!("{tick} ")));
                }
                parsed.marker = parsed.marker.replace(['•', '◦'], tick);
                continue;
            }
            Event::Start(Tag::BlockQuote(_)) => "│ ".into(),
            Event::Rule => {
                styler.spans.push(look.muted("─".repeat(look.width.saturating_sub(2).min(40))));
                continue;
            }
            other => {
                styler.take(other);
                continue;
            }
        };
        parsed.hanging.extend(marker.chars().map(|c| if c == '│' { c } else { ' ' }));
        parsed.marker.push_str(&marker);
    }
    // Markdown would hide a link's definition, and markers alone could fill the row.
    if styler.spans.is_empty() || parsed.hanging.len() > look.width / 2 + margin.len() {
        return Parsed {
            marker: margin.clone(),
            hanging: margin,
            spans: vec![text.to_owned().into()],
        };
    }
    Parsed { spans: styler.spans, ..parsed }
}

/// Emphasis, code and links; nothing in `text` starts a block.
pub fn inline(text: &str, theme: &Theme) -> Vec<Span> {
    const GUARD: &str = ". ";
    let mut styler = Styler::new(theme);
    let guarded = format!("{GUARD}{text}");
    parse(&guarded, Options::empty()).for_each(|event| styler.take(event));
    if let Some(first) = styler.spans.first_mut() {
        first.content = first.content.get(GUARD.len()..).unwrap_or_default().to_owned().into();
    }
    styler.spans
}

/// Gathers styled text from the parser's events.
pub struct Styler<'a> {
    theme: &'a Theme,
    styles: Vec<Style>,
    link: String,
    pub spans: Vec<Span>,
}

impl<'a> Styler<'a> {
    pub fn new(theme: &'a Theme) -> Self {
        Self { theme, styles: Vec::new(), link: String::new(), spans: Vec::new() }
    }

    pub fn take(&mut self, event: Event) {
        let style = self.styles.last().copied().unwrap_or_default();
        match event {
            Event::Start(tag) => self.styles.push(match tag {
                Tag::Heading { level: HeadingLevel::H1 | HeadingLevel::H2, .. } => {
                    self.theme.primary.bold()
                }
                Tag::Heading { .. } | Tag::Strong | Tag::TableHead => style.bold(),
                Tag::Emphasis => style.italic(),
                Tag::Strikethrough => style.crossed_out(),
                Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                    self.link = dest_url.into_string();
                    style.patch(self.theme.secondary).underlined()
                }
                _ => style,
            }),
            Event::End(TagEnd::Link | TagEnd::Image) => {
                self.styles.pop();
                if self.spans.last().is_none_or(|label| label.content != self.link) {
                    self.spans.push(Span::styled(format!(" ({})", self.link), self.theme.muted));
                }
            }
            Event::End(_) => _ = self.styles.pop(),
            Event::Code(code) => {
                self.spans.push(Span::styled(code.into_string(), style.patch(self.theme.secondary)))
            }
            Event::InlineHtml(tag) if matches!(&*tag, "<br>" | "<br/>" | "<br />") => {
                self.spans.push("\n".into())
            }
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                self.spans.push(Span::styled(text.into_string(), style))
            }
            Event::SoftBreak | Event::HardBreak => self.spans.push("\n".into()),
            _ => {}
        }
    }
}
