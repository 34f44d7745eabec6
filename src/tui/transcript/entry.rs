//! The things that a transcript holds, and how each looks.

use ratatui::style::Style;

use super::card::{Card, Detail};
use crate::base::text;
use crate::protocol::acp::{self, PlanEntryStatus};
use crate::tui::render::layout::{self, Wrap};
use crate::tui::render::{Look, Row, Span, markdown};

const THOUGHT_MARK: &str = "∴ ";
const LIVE_THOUGHT_ROWS: usize = 3;
const LIVE_PLAN_STEPS: usize = 6;
/// Of a longer prompt, the start and the end are shown.
const PROMPT_ROWS: usize = 30;

#[derive(PartialEq)]
pub enum Entry {
    Prompt(String),
    Reply(String),
    Thought(String),
    Tool(Box<Card>),
    Plan(Vec<acp::PlanEntry>),
    Notice(Severity, String),
    /// Names what follows: kit itself, or another session.
    Heading {
        name: String,
        detail: String,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Severity {
    Info,
    Warning,
    Error,
}

impl From<acp::Notice> for Entry {
    fn from(notice: acp::Notice) -> Self {
        let severity = match notice.severity {
            acp::NoticeSeverity::Error => Severity::Error,
            acp::NoticeSeverity::Warning => Severity::Warning,
            _ => Severity::Info,
        };
        let lines: Vec<_> = [notice.title].into_iter().chain(notice.description).collect();
        Self::Notice(severity, lines.join("\n"))
    }
}

impl Entry {
    pub fn rows(&self, look: &Look) -> Vec<Row> {
        let theme = &look.theme;
        let beside = |marker: &'static str, colour: Style, text: &str, style: Style| {
            let spans = vec![Span::styled(text.trim().to_owned(), style)];
            layout::hang(Span::styled(marker, colour), spans, look.width, Wrap::Words)
        };
        match self {
            Self::Prompt(text) => {
                let mut rows = beside("❯ ", theme.primary.bold(), text, Style::new());
                if rows.len() > PROMPT_ROWS {
                    let hidden = PROMPT_ROWS / 2..rows.len() - PROMPT_ROWS / 3;
                    let note = look.muted(format!("  … {} more rows", hidden.len()));
                    rows.splice(hidden, [note.into()]);
                }
                rows.into_iter().map(|row| row.style(theme.panel)).collect()
            }
            Self::Reply(text) => markdown::render(text, look),
            Self::Thought(text) => beside(THOUGHT_MARK, theme.muted, text, theme.muted.italic()),
            Self::Tool(card) => card.rows(Detail::Whole, look),
            Self::Plan(steps) => plan(steps, 0..steps.len(), look),
            Self::Notice(Severity::Info, text) => beside("· ", theme.muted, text, theme.muted),
            Self::Notice(Severity::Warning, text) => {
                beside("! ", theme.warning.bold(), text, theme.warning)
            }
            Self::Notice(Severity::Error, text) => beside("✗ ", theme.error, text, theme.error),
            // The first is printed before the terminal has told its colours.
            Self::Heading { name, detail } => {
                let name = Span::styled(name.clone(), Style::new().bold());
                let detail = Span::styled(format!("  {detail}"), Style::new().dim());
                layout::hang("◆ ".into(), vec![name, detail], look.width, Wrap::Words)
            }
        }
    }

    /// What copying it gives.
    pub fn text(&self) -> String {
        match self {
            Self::Prompt(text)
            | Self::Reply(text)
            | Self::Thought(text)
            | Self::Notice(_, text) => text.trim().into(),
            Self::Tool(card) => card.text(),
            Self::Plan(steps) => steps.iter().map(|step| format!("- {}\n", step.content)).collect(),
            Self::Heading { name, detail } => format!("{name} {detail}"),
        }
    }
}

/// Text as it is, and a label for anything else.
pub fn text_of(block: acp::ContentBlock) -> String {
    use acp::{ContentBlock, EmbeddedResourceResource as Resource};
    let label = match block {
        ContentBlock::Text(block) => return block.text,
        ContentBlock::Image(_) => "image".into(),
        ContentBlock::ResourceLink(link) => link.name,
        ContentBlock::Resource(acp::EmbeddedResource {
            resource: Resource::TextResourceContents(file),
            ..
        }) => file.uri,
        _ => "attachment".into(),
    };
    format!(" [{label}]")
}

/// The last rows of a thought that is still arriving.
pub fn thinking(thought: &str, look: &Look) -> Vec<Row> {
    // Cutting at whole strides keeps the rows from rewrapping with every word.
    const STRIDE: usize = 2000;
    let recent = text::tail(thought, STRIDE + thought.len() % STRIDE);
    let words = Span::styled(text::one_line(recent, 2 * STRIDE), look.theme.muted.italic());
    let rows = layout::wrap(vec![words], look.width.saturating_sub(2), Wrap::Words);
    layout::prefix(&look.muted(THOUGHT_MARK), &"  ".into(), layout::last(rows, LIVE_THOUGHT_ROWS))
}

pub fn folded_thought(thought: &str, look: &Look) -> Row {
    let start = text::one_line(thought, look.width).replace("**", "");
    let spans = vec![look.muted(THOUGHT_MARK), Span::styled(start, look.theme.muted.italic())];
    layout::clip(spans.into(), look.width)
}

/// The steps around the current one.
pub fn plan_in_brief(steps: &[acp::PlanEntry], look: &Look) -> Vec<Row> {
    let current = steps.iter().position(|step| step.status != PlanEntryStatus::Completed);
    let first = current.unwrap_or_default().saturating_sub(1);
    let first = first.min(steps.len().saturating_sub(LIVE_PLAN_STEPS));
    plan(steps, first..first + LIVE_PLAN_STEPS, look)
}

fn plan(steps: &[acp::PlanEntry], shown: std::ops::Range<usize>, look: &Look) -> Vec<Row> {
    let theme = &look.theme;
    let done = steps.iter().filter(|step| step.status == PlanEntryStatus::Completed).count();
    let mut rows = vec![Row::from(vec![
        Span::styled("≡ ", theme.primary),
        Span::styled("Plan", Style::new().bold()),
        look.muted(format!("  {done} of {}", steps.len())),
    ])];
    for step in steps.iter().skip(shown.start).take(shown.len()) {
        let (marker, colour, style) = match step.status {
            PlanEntryStatus::Completed => ("  ✓ ", theme.success, theme.muted),
            PlanEntryStatus::InProgress => ("  ▸ ", theme.primary, Style::new().bold()),
            _ => ("  ○ ", theme.muted, Style::new()),
        };
        let spans = vec![Span::styled(step.content.clone(), style)];
        rows.extend(layout::hang(Span::styled(marker, colour), spans, look.width, Wrap::Words));
    }
    rows
}
