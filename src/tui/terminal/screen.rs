//! Inline drawing. Finished rows are written once and scroll away like any program's output; only
//! the live rows below them are redrawn. All movement is relative, so the terminal is never asked
//! where its cursor is.

use crossterm::cursor::{Hide, MoveToColumn, MoveUp, Show};
use crossterm::terminal::{
    BeginSynchronizedUpdate, Clear, ClearType, DisableLineWrap, EnableLineWrap,
    EndSynchronizedUpdate,
};
use unicode_width::UnicodeWidthChar;

use super::Frame;
use super::ansi::{Colours, ERASE_REST_OF_ROW, put};
use crate::base::Environment;
use crate::tui::render::{Row, layout};

pub struct Screen {
    pub colours: Colours,
    /// Whether the terminal rewraps rows when it narrows, as nearly all but xterm do.
    rewraps: bool,
    columns: usize,
    rows: usize,
    shown: Frame,
    /// How far the cursor is below the first live row.
    depth: usize,
    is_stale: bool,
}

impl Screen {
    pub fn new(env: &Environment, size: (u16, u16)) -> Self {
        let mut screen = Self {
            colours: Colours::of(env),
            rewraps: env.get("XTERM_VERSION").is_none() || env.get("TMUX").is_some(),
            columns: 0,
            rows: 0,
            shown: Frame::default(),
            depth: 0,
            is_stale: true,
        };
        screen.resize(size);
        screen
    }

    /// The last column stays empty: terminals disagree on where writing to it leaves the cursor.
    pub fn room(&self) -> (usize, usize) {
        ((self.columns - 1).max(1), (self.rows - 1).max(1))
    }

    pub fn resize(&mut self, size: (u16, u16)) {
        let (columns, rows) = if size.0 == 0 || size.1 == 0 { (80, 24) } else { size };
        if (self.columns, self.rows) == (columns.into(), rows.into()) {
            return;
        }
        self.columns = columns.into();
        self.rows = rows.into();
        self.is_stale = true;
        if let Some((row, column)) = self.shown.cursor.filter(|_| self.rewraps) {
            let above = self.shown.rows.iter().take(row);
            let heights = above.map(|row| row.width().div_ceil(self.columns).max(1));
            self.depth = heights.sum::<usize>() + column / self.columns;
        }
    }

    /// Something else has written to the terminal: the next frame starts where the cursor is.
    pub fn forget(&mut self) {
        self.shown = Frame::default();
        self.depth = 0;
        self.is_stale = true;
    }

    pub fn draw(&mut self, finished: Vec<Row>, mut frame: Frame, output: &mut String) {
        let (width, height) = self.room();
        frame.fit(height);
        frame.rows = frame.rows.into_iter().map(|row| layout::clip(row, width)).collect();
        if frame.rows.is_empty() {
            frame.rows.push(Row::default());
        }
        let has_moved = std::mem::take(&mut self.is_stale) || !finished.is_empty();
        if !has_moved && frame == self.shown {
            return;
        }

        put(BeginSynchronizedUpdate, output);
        put(Hide, output);
        move_up(self.depth, output);
        // These may wrap, so that nothing is lost where the terminal draws a glyph wider than kit.
        for row in finished {
            let row = layout::cleaned(row);
            self.colours.write(&row, output);
            if row.style.bg.is_none() && row.width() < self.columns {
                output.push_str(ERASE_REST_OF_ROW);
            }
            output.push_str("\r\n");
        }

        let last = frame.rows.len() - 1;
        for (index, row) in frame.rows.iter().enumerate() {
            if index == last && (has_moved || self.shown.rows.len() > frame.rows.len()) {
                // From the second column, as tmux takes an erase from the corner for `clear`.
                put(MoveToColumn(1), output);
                put(Clear(ClearType::FromCursorDown), output);
                self.write_live(row, output);
            } else if has_moved || self.shown.rows.get(index) != Some(row) {
                self.write_live(row, output);
            }
            if index < last {
                output.push_str("\r\n");
            }
        }

        let (row, column) = frame.cursor.unwrap_or_default();
        self.depth = row.min(last);
        move_up(last - self.depth, output);
        put(MoveToColumn(column.min(self.columns - 1) as u16), output);
        if frame.cursor.is_some() {
            put(Show, output);
        }
        put(EndSynchronizedUpdate, output);
        self.shown = frame;
    }

    /// A row that wrapped because the terminal draws an emoji wider would throw off the count. Any
    /// other may wrap: the terminal has then just narrowed, and `resize` will expect that.
    fn write_live(&self, row: &Row, output: &mut String) {
        let mut characters = row.spans.iter().flat_map(|span| span.content.chars());
        if characters.all(|c| c.width() == Some(1)) {
            return self.colours.write(row, output);
        }
        put(DisableLineWrap, output);
        self.colours.write(row, output);
        put(EnableLineWrap, output);
    }
}

fn move_up(rows: usize, output: &mut String) {
    if rows > 0 {
        put(MoveUp(rows.try_into().unwrap_or(u16::MAX)), output);
    }
}
