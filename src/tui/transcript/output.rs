//! The end of what a tool has printed.

use crate::base::text;
use crate::tui::render::layout::{self, Wrap};
use crate::tui::render::{Look, Row, Span};

const KEPT_BYTES: usize = 32 << 10;
const LAST_LINE_ROWS: usize = 4;

#[derive(Default, PartialEq)]
pub struct Output {
    text: String,
    dropped_lines: usize,
}

impl Output {
    pub fn push(&mut self, data: &str) {
        self.text.push_str(data);
        if self.text.len() > 2 * KEPT_BYTES {
            let kept = text::tail(&self.text, KEPT_BYTES).to_owned();
            self.dropped_lines += self.text.lines().count() - kept.lines().count();
            self.text = kept;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.text.trim().is_empty()
    }

    pub fn plain(&self) -> String {
        self.lines().map(as_displayed).collect::<Vec<_>>().join("\n")
    }

    /// The last `count` lines, a row each but for the very last, which often tells what to do.
    pub fn tail(&self, count: usize, look: &Look) -> Vec<Row> {
        let total = self.lines().count();
        // A note in place of one line would save nothing.
        let skipped = Some(total.saturating_sub(count)).filter(|skipped| *skipped > 1).unwrap_or(0);
        let room = look.width.saturating_sub(bar(look).width());
        let mut rows = Vec::new();
        for (number, line) in (1..).zip(self.lines()).skip(skipped) {
            let line = look.muted(as_displayed(line));
            if number == total && line.width() <= LAST_LINE_ROWS * room {
                rows.extend(layout::wrap(vec![line], room, Wrap::Words));
            } else {
                rows.push(layout::clip(line.into(), room));
            }
        }
        self.under_note(skipped, rows, look)
    }

    pub fn whole(&self, look: &Look) -> Vec<Row> {
        let rows =
            layout::wrap(vec![self.plain().into()], look.width.saturating_sub(4), Wrap::Anywhere);
        self.under_note(0, rows, look)
    }

    fn under_note(&self, skipped: usize, rows: Vec<Row>, look: &Look) -> Vec<Row> {
        let hidden = self.dropped_lines + skipped;
        let note = look.muted(format!("  ┆ {}", text::count(hidden, "earlier line")));
        let rows = layout::prefix(&bar(look), &bar(look), rows);
        (hidden > 0).then(|| note.into()).into_iter().chain(rows).collect()
    }

    fn lines(&self) -> std::str::Lines<'_> {
        self.text.trim_end().trim_start_matches(['\r', '\n']).lines()
    }
}

fn bar(look: &Look) -> Span {
    look.muted("  │ ")
}

/// A progress bar redraws its line after a carriage return: only the last drawing counts.
fn as_displayed(line: &str) -> String {
    layout::without_escapes(line.rsplit('\r').find(|part| !part.is_empty()).unwrap_or_default())
}
