//! How a tool call looks: as it runs, as it ended, and whole, for approval.

use ratatui::style::Style;

use super::Card;
use crate::base::diff::ChangeTag;
use crate::base::text;
use crate::protocol::acp::{ToolCallStatus as Status, ToolKind};
use crate::tui::render::diff::Diff;
use crate::tui::render::highlight::Highlighter;
use crate::tui::render::layout::{self, Wrap};
use crate::tui::render::{self, Look, Row, Span, markdown};
use crate::tui::transcript::output::Output;

const BRIEF_TITLE_ROWS: usize = 3;
const BRIEF_CAUSE_ROWS: usize = 2;
const BRIEF_OUTPUT_LINES: usize = 6;
const BRIEF_DIFF_LINES: usize = 40;

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Brief,
    Whole,
}

impl Card {
    pub fn live(&self, spinner: &Span, look: &Look) -> Vec<Row> {
        let marker =
            if self.status == Status::Pending { look.muted("○ ") } else { spinner.clone() };
        let mut rows = self.heading(marker, 1, look);
        rows.extend(self.printed(Detail::Brief, look));
        rows
    }

    /// Everything that the user is asked to allow, with nothing cut.
    pub fn preview(&mut self, look: &Look) -> Vec<Row> {
        self.previewed = Some(self.content.clone());
        let mut rows =
            self.heading(Span::styled("? ", look.theme.warning.bold()), usize::MAX, look);
        let plain = |text: &str| {
            layout::hang("  ".into(), vec![look.muted(text)], look.width, Wrap::Anywhere)
        };
        let (command, content) = (self.command(), markdown::unfenced(&self.content));
        match &command {
            Some(command) if command.trim() == content.trim() => {}
            // The command may be in here, and Markdown would take some of it for emphasis.
            None if self.kind == ToolKind::Execute && !content.is_empty() => {
                rows.extend(plain(content))
            }
            _ => {
                let is_aside = command.is_some() || !self.diffs.is_empty();
                let style = if is_aside { look.theme.muted } else { Style::new() };
                rows.extend(
                    markdown::render(&self.content, look).into_iter().map(|row| row.style(style)),
                );
            }
        }
        if command.is_none() && content.is_empty() && self.diffs.is_empty() {
            rows.extend(self.input.iter().flat_map(|input| plain(&format!("{input:#}"))));
        }
        rows.extend(self.changes(usize::MAX, look));
        rows
    }

    /// What follows directly on the preview.
    pub fn outcome(&self, look: &Look) -> Vec<Row> {
        let mut rows = self.result(Detail::Brief, look);
        let word = self.status_text().unwrap_or_else(|| "done".into());
        rows.push(vec!["  ".into(), self.marker(look), look.muted(word)].into());
        rows.extend(self.note(look));
        rows
    }

    pub fn rows(&self, detail: Detail, look: &Look) -> Vec<Row> {
        let (title_rows, diff_lines) = match detail {
            Detail::Whole => (usize::MAX, usize::MAX),
            Detail::Brief => (BRIEF_TITLE_ROWS, BRIEF_DIFF_LINES),
        };
        let mut rows = self.heading(self.marker(look), title_rows, look);
        if detail == Detail::Whole || self.previewed.is_none() {
            rows.extend(self.changes(diff_lines, look));
        }
        rows.extend(self.result(detail, look));
        let status_text = self.status_text().filter(|_| {
            self.exit_code.is_some() || self.stop_reason.is_some() || !self.has_ended()
        });
        rows.extend(status_text.map(|word| look.muted(format!("  └ {word}")).into()));
        rows.extend(self.note(look));
        rows
    }

    fn marker(&self, look: &Look) -> Span {
        match self.status_text() {
            None => Span::styled("✓ ", look.theme.success),
            Some(_) if self.has_ended() && self.stop_reason.is_none() => {
                Span::styled("✗ ", look.theme.error)
            }
            Some(_) => look.muted("○ "),
        }
    }

    fn heading(&self, marker: Span, max_rows: usize, look: &Look) -> Vec<Row> {
        let theme = &look.theme;
        let (command, title) = (self.command(), self.title.trim());
        let mut spans = match &command {
            Some(command) if command.contains(title.trim_matches('`')) => Vec::new(),
            _ if title.contains('`') && self.kind != ToolKind::Execute => {
                render::inline(&title.replace('\n', " "), theme)
            }
            _ => vec![title.to_owned().into()],
        };
        if let Some(command) = &command {
            let mut shell = Highlighter::new("sh");
            // A running call is drawn on every frame, so lines that cannot show are not coloured.
            let lines = command.trim().split('\n').take(max_rows.saturating_add(1));
            let lines: Vec<_> = lines.map(|line| shell.line(line, theme)).collect();
            spans.push(look.muted(if spans.is_empty() { "$ " } else { "\n$ " }));
            spans.extend(lines.join(&Span::raw("\n")));
        }
        let wrap = if self.kind == ToolKind::Execute { Wrap::Anywhere } else { Wrap::Words };
        spans.extend(line_counts(&self.diffs, look));
        first(layout::hang(marker, spans, look.width, wrap), max_rows, look)
    }

    fn note(&self, look: &Look) -> Vec<Row> {
        let marker = Span::styled("  ❯ ", look.theme.primary);
        let rows = |note: String| layout::hang(marker, vec![note.into()], look.width, Wrap::Words);
        self.note.clone().map(rows).unwrap_or_default()
    }

    fn changes(&self, max_lines: usize, look: &Look) -> Vec<Row> {
        let mut rows = Vec::new();
        for diff in &self.diffs {
            if self.diffs.len() > 1 || !self.title.contains(&diff.path) {
                let path = Span::styled(diff.path.clone(), Style::new().bold());
                rows.extend(layout::hang("  ".into(), vec![path], look.width, Wrap::Anywhere));
            }
            rows.extend(diff.rows(look).take(max_lines).flatten());
            if let Some(hidden @ 1..) = diff.line_count().checked_sub(max_lines) {
                rows.push(look.muted(format!("  ┆ {}", text::count(hidden, "more line"))).into());
            }
        }
        rows
    }

    /// What was read or found is for the model; the user can unfold it.
    fn result(&self, detail: Detail, look: &Look) -> Vec<Row> {
        if self.stop_reason.is_some() && self.status == Status::Failed && self.terminal.is_empty() {
            return Vec::new();
        }
        let is_for_model = !matches!(self.kind, ToolKind::Execute | ToolKind::Other);
        if detail == Detail::Brief
            && self.status == Status::Failed
            && self.kind != ToolKind::Execute
        {
            let cause = text::head(markdown::unfenced(&self.content), 8 * look.width).trim();
            let rows = layout::hang("  ".into(), vec![look.muted(cause)], look.width, Wrap::Words);
            let rows = first(rows, BRIEF_CAUSE_ROWS, look);
            return rows.into_iter().filter(|_| !self.content.is_empty()).collect();
        }
        if detail == Detail::Brief && is_for_model {
            Vec::new()
        } else {
            self.printed(detail, look)
        }
    }

    fn prose(&self, detail: Detail, look: &Look) -> Vec<Row> {
        if detail == Detail::Whole {
            return markdown::render(&self.content, look);
        }
        let rows =
            markdown::render(text::tail(&self.content, BRIEF_OUTPUT_LINES * 4 * look.width), look);
        layout::last(rows, BRIEF_OUTPUT_LINES)
            .into_iter()
            .map(|row| row.style(look.theme.muted))
            .collect()
    }

    pub fn printed(&self, detail: Detail, look: &Look) -> Vec<Row> {
        let mut content = Output::default();
        let inside = markdown::unfenced(&self.content);
        let is_prose = matches!(self.kind, ToolKind::Think | ToolKind::Other)
            && inside == self.content.trim_end();
        match self.previewed.as_ref() == Some(&self.content) {
            true => {}
            false if is_prose => return self.prose(detail, look),
            false => content.push(inside),
        }
        match ([&self.terminal, &content].into_iter().find(|output| !output.is_empty()), detail) {
            (Some(output), Detail::Brief) => output.tail(BRIEF_OUTPUT_LINES, look),
            (Some(output), Detail::Whole) => output.whole(look),
            (None, _) => Vec::new(),
        }
    }
}

/// At most `count` rows, the last with a mark if there were more.
fn first(mut rows: Vec<Row>, count: usize, look: &Look) -> Vec<Row> {
    if rows.len() > count {
        rows.truncate(count);
        if let Some(mut last) = rows.pop() {
            last.push_span(look.muted(" …"));
            rows.push(layout::clip(last, look.width));
        }
    }
    rows
}

/// The lines added and removed, as in "+3 -1".
fn line_counts(diffs: &[Diff], look: &Look) -> Vec<Span> {
    let sides =
        [(ChangeTag::Insert, '+', look.theme.success), (ChangeTag::Delete, '-', look.theme.error)];
    let side = |(tag, sign, style)| {
        let count: usize = diffs.iter().map(|diff| diff.count(tag)).sum();
        (count > 0).then(|| Span::styled(format!(" {sign}{count}"), style))
    };
    sides.into_iter().filter_map(side).collect()
}
