//! Streamed Markdown. Each line is rendered once, when it is complete, so the cost of a delta does
//! not grow with the message.

use super::highlight::Highlighter;
use super::inline::{self, Parsed};
use super::layout::{self, Wrap};
use super::{Look, Row, Span, table};
use crate::base::text;

/// A line without an end is broken here.
const LONGEST_LINE: usize = 16 << 10;
/// A longer table is printed in parts, each under its heading.
const LONGEST_TABLE: usize = 200;
/// A paragraph that is still growing keeps about this many rows live.
const LIVE_ROWS: usize = 3;

#[derive(Clone, Default)]
pub struct Markdown {
    /// The line that is still arriving.
    partial: String,
    /// Set once the first rows of `partial` are finished: what stands before its others.
    hanging: Option<String>,
    fence: Option<Fence>,
    table: Vec<String>,
    has_begun: bool,
    /// A blank row is owed, if anything follows.
    owes_gap: bool,
    finished: Vec<Row>,
}

#[derive(Clone)]
struct Fence {
    marks: String,
    highlighter: Highlighter,
}

pub fn render(text: &str, look: &Look) -> Vec<Row> {
    let mut markdown = Markdown::default();
    markdown.push(text, look);
    markdown.finish(look)
}

impl Markdown {
    pub fn push(&mut self, delta: &str, look: &Look) {
        for piece in delta.split_inclusive('\n') {
            self.partial.push_str(piece);
            if piece.ends_with('\n') {
                self.end_line(look);
            }
        }
        if self.partial.len() > LONGEST_LINE {
            self.finish_stable_rows(look);
        }
        if self.partial.len() > LONGEST_LINE {
            self.end_line(look);
        }
    }

    /// The rows that can no longer change.
    pub fn take_finished(&mut self, look: &Look) -> Vec<Row> {
        self.finish_stable_rows(look);
        std::mem::take(&mut self.finished)
    }

    /// All remaining rows, as if the text ended here.
    pub fn finish(mut self, look: &Look) -> Vec<Row> {
        if !self.partial.is_empty() {
            self.end_line(look);
        }
        self.end_table(look);
        self.finished
    }

    fn end_line(&mut self, look: &Look) {
        let source = std::mem::take(&mut self.partial);
        let line = source.trim_end_matches(['\n', '\r']);
        let text = line.trim();
        if let Some(fence) = &mut self.fence {
            if text.starts_with(&fence.marks) && fence_marks(text) == Some(text) {
                self.fence = None;
                self.owes_gap = true;
            } else {
                let spans = fence.highlighter.line(line, &look.theme);
                self.emit(layout::hang("    ".into(), spans, look.width, Wrap::Words));
            }
        } else if self.hanging.is_some() {
            self.prose(line, look);
        } else if text.starts_with('|') {
            self.table_line(text, look);
        } else {
            self.end_table(look);
            if let Some(marks) = fence_marks(text) {
                let language =
                    text.trim_start_matches(['`', '~', ' ']).split([' ', ',', ':']).next();
                let highlighter = Highlighter::new(language.unwrap_or_default());
                self.fence = Some(Fence { marks: marks.into(), highlighter });
                self.owes_gap = true;
            } else if text.is_empty() {
                self.owes_gap = true;
            } else {
                self.prose(line, look);
            }
        }
    }

    fn table_line(&mut self, text: &str, look: &Look) {
        if self.table.len() == LONGEST_TABLE {
            let heading: Vec<_> = self.table.iter().take(2).cloned().collect();
            let is_table = table::rows(&heading, look).is_some();
            self.end_table(look);
            if is_table {
                self.table = heading;
            }
        }
        self.table.push(text.into());
    }

    fn end_table(&mut self, look: &Look) {
        if self.table.is_empty() {
            return;
        }
        let lines = std::mem::take(&mut self.table);
        match table::rows(&lines, look) {
            Some(rows) => self.emit(rows),
            None => lines.iter().for_each(|line| self.prose(line, look)),
        }
    }

    fn prose(&mut self, line: &str, look: &Look) {
        let (parsed, rows) = self.wrap(line, look);
        self.hanging = None;
        self.emit_prose(parsed, rows, look);
    }

    fn wrap(&self, line: &str, look: &Look) -> (Parsed, Vec<Row>) {
        let mut parsed = match &self.hanging {
            None => inline::line(line, look),
            Some(hanging) => Parsed {
                marker: hanging.clone(),
                hanging: hanging.clone(),
                spans: inline::inline(line, &look.theme),
            },
        };
        let room = look.width.saturating_sub(layout::width(&parsed.hanging));
        let rows = layout::wrap(std::mem::take(&mut parsed.spans), room, Wrap::Words);
        (parsed, rows)
    }

    fn emit_prose(&mut self, parsed: Parsed, rows: Vec<Row>, look: &Look) {
        let margin =
            |text: String| if text.trim().is_empty() { Span::raw(text) } else { look.muted(text) };
        self.emit(layout::prefix(&margin(parsed.marker), &margin(parsed.hanging), rows));
    }

    /// Finishes all but the last row of a long paragraph, if what follows cannot change them.
    fn finish_stable_rows(&mut self, look: &Look) {
        let is_prose =
            self.fence.is_none() && self.table.is_empty() && !self.partial.starts_with('|');
        if !is_prose || self.partial.len() < LIVE_ROWS * look.width {
            return;
        }
        let (parsed, mut rows) = self.wrap(&self.partial, look);
        let Some(last) = rows.pop().filter(|_| !rows.is_empty()) else { return };
        let may_open_markup = |span: &Span| span.content.contains(['*', '`', '[']);
        let is_open = rows.iter().flat_map(|row| &row.spans).any(may_open_markup);
        let is_plain = last.spans.iter().all(|span| span.style == Default::default());
        let stable = self.partial.trim_end().strip_suffix(&last.to_string()).map(str::len);
        if let Some(stable) =
            stable.filter(|_| is_plain && (!is_open || rows.len() > 4 * LIVE_ROWS))
        {
            self.partial.drain(..stable);
            self.hanging = Some(parsed.hanging.clone());
            self.emit_prose(parsed, rows, look);
        }
    }

    fn emit(&mut self, rows: Vec<Row>) {
        if std::mem::take(&mut self.owes_gap) && self.has_begun {
            self.finished.push(Row::default());
        }
        self.has_begun = true;
        self.finished.extend(rows);
    }
}

/// The run of backticks or tildes with which `text` opens or closes a code block.
fn fence_marks(text: &str) -> Option<&str> {
    let mark = text.chars().next().filter(|c| matches!(c, '`' | '~'))?;
    let rest = text.trim_start_matches(mark);
    text.strip_suffix(rest).filter(|marks| marks.len() >= 3 && !rest.contains('`'))
}

/// The inside of a text that is one code block; any other text as it is.
pub fn unfenced(text: &str) -> &str {
    let inside = || {
        let (opening, rest) = text.trim().split_once('\n')?;
        let marks = fence_marks(opening)?;
        let is_name = opening.strip_prefix(marks)?.chars().all(char::is_alphanumeric);
        rest.strip_suffix(marks).filter(|inside| is_name && !inside.contains(marks))
    };
    inside().unwrap_or(text).trim_end()
}

/// The source of a table of plain texts, whose first column is set as code.
pub fn table_of<const N: usize>(heading: [&str; N], records: Vec<[String; N]>) -> String {
    let cell = |(column, content): (usize, &String)| match column {
        0 if !content.is_empty() => text::code_span(content).replace('|', "\\|"),
        _ => text::escape_markdown(&text::one_line(content, 200)),
    };
    let record =
        |cells: &[String; N]| cells.iter().enumerate().map(cell).collect::<Vec<_>>().join(" | ");
    let lines =
        [heading.join(" | "), ["-"; N].join(" | ")].into_iter().chain(records.iter().map(record));
    lines.map(|line| format!("| {line} |\n")).collect()
}
