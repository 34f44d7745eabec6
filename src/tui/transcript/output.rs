//! The end of what a tool has printed.

use crate::base::text;
use crate::tui::render::layout::{self, Wrap};
use crate::tui::render::{Look, Row, Span};

const KEPT_BYTES: usize = 32 << 10;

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

    /// The last `count` lines, a row each.
    pub fn tail(&self, count: usize, look: &Look) -> Vec<Row> {
        let total = self.lines().count();
        // A note in place of one line would save nothing.
        let skipped = Some(total.saturating_sub(count)).filter(|skipped| *skipped > 1).unwrap_or(0);
        let row =
            |line| layout::clip(vec![bar(look), look.muted(as_displayed(line))].into(), look.width);
        self.note(skipped, look).into_iter().chain(self.lines().skip(skipped).map(row)).collect()
    }

    pub fn whole(&self, look: &Look) -> Vec<Row> {
        let rows =
            layout::wrap(vec![self.plain().into()], look.width.saturating_sub(4), Wrap::Anywhere);
        let rows = layout::prefix(&bar(look), &bar(look), rows);
        self.note(0, look).into_iter().chain(rows).collect()
    }

    fn note(&self, skipped: usize, look: &Look) -> Option<Row> {
        let hidden = self.dropped_lines + skipped;
        (hidden > 0)
            .then(|| look.muted(format!("  ┆ {}", text::count(hidden, "earlier line"))).into())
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
