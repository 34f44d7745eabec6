//! The rows that are redrawn, and the cursor among them.

use ratatui::style::Style;

use crate::tui::render::{Look, Row, Span};

#[derive(Clone, Default, PartialEq)]
pub struct Frame {
    pub rows: Vec<Row>,
    /// Its row and column, if it shows.
    pub cursor: Option<(usize, usize)>,
}

impl Frame {
    pub fn append(&mut self, below: impl Into<Self>) {
        let below = below.into();
        let cursor = below.cursor.map(|(row, column)| (self.rows.len() + row, column));
        self.cursor = cursor.or(self.cursor);
        self.rows.extend(below.rows);
    }

    /// On a tinted band with a bar at its left: two rows taller, and two cells further right.
    pub fn in_panel(self, bar: Style, look: &Look) -> Self {
        let rows = [Row::default()].into_iter().chain(self.rows).chain([Row::default()]);
        let banded = rows.map(|mut row| {
            row.spans.insert(0, Span::styled("▎ ", bar));
            row.style = look.theme.panel.patch(row.style);
            row
        });
        Self {
            rows: banded.collect(),
            cursor: self.cursor.map(|(row, column)| (row + 1, column + 2)),
        }
    }

    /// Drops rows from the top, or from the bottom if the cursor's would go.
    pub(super) fn fit(&mut self, height: usize) {
        let excess = self.rows.len().saturating_sub(height);
        let from_top = self.cursor.map_or(excess, |(row, _)| excess.min(row));
        self.rows.drain(..from_top);
        self.rows.truncate(height);
        self.cursor = self.cursor.map(|(row, column)| (row - from_top, column));
    }
}

impl From<Vec<Row>> for Frame {
    fn from(rows: Vec<Row>) -> Self {
        Self { rows, cursor: None }
    }
}
