//! Measuring, wrapping and cutting by graphemes and cells. Text is made harmless on the way.

use std::borrow::Cow;
use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::{Row, Span};
use crate::base::text;

const TAB: &str = "    ";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wrap {
    Words,
    /// For commands, where every space counts.
    Anywhere,
}

pub fn width(text: &str) -> usize {
    text.split('\t').map(|part| part.width() + TAB.len()).sum::<usize>() - TAB.len()
}

/// Text that was meant for a terminal, less its colours and other escape sequences.
pub fn without_escapes(text: &str) -> String {
    // The library drops tabs along with the other control characters.
    text.split('\t').map(strip_ansi_escapes::strip_str).collect::<Vec<_>>().join("\t")
}

fn clean(span: &mut Span) {
    if let Cow::Owned(printable) = text::printable(&span.content) {
        span.content = printable.into();
    }
    if span.content.contains('\t') {
        span.content = span.content.replace('\t', TAB).into();
    }
}

/// The row with nothing in it that a terminal would obey.
pub fn cleaned(mut row: Row) -> Row {
    for span in &mut row.spans {
        clean(span);
        if span.content.contains('\n') {
            span.content = span.content.replace('\n', " ").into();
        }
    }
    row
}

/// The bytes of each row. The space at which a row breaks may hang past `room`.
pub fn breaks(text: &str, room: usize, wrap: Wrap) -> Vec<Range<usize>> {
    let (mut rows, mut start, mut used) = (Vec::new(), 0, 0);
    // Where the last word began, and the cells before it.
    let mut word = None;
    for (at, grapheme) in text.grapheme_indices(true) {
        if grapheme == "\n" {
            rows.push(start..at);
            (start, used, word) = (at + 1, 0, None);
            continue;
        }
        let cells = width(grapheme);
        let ends_word = wrap == Wrap::Words && grapheme == " ";
        while used + cells > room + usize::from(ends_word) && at > start {
            let (cut, cells_before) = word.take().unwrap_or((at, used));
            rows.push(start..cut);
            (start, used) = (cut, used - cells_before);
        }
        used += cells;
        if ends_word {
            word = Some((at + 1, used));
        }
    }
    rows.push(start..text.len());
    rows
}

pub fn wrap(mut spans: Vec<Span>, room: usize, wrap: Wrap) -> Vec<Row> {
    spans.iter_mut().for_each(clean);
    let text: String = spans.iter().map(|span| &*span.content).collect();
    if !text.contains('\n') && text.width() <= room {
        return vec![spans.into()];
    }
    let (mut remaining, mut offset) = (spans.as_slice(), 0);
    let row = |mut range: Range<usize>| {
        if wrap == Wrap::Words {
            range.end = range.start + text.get(range.clone()).map_or(0, |t| t.trim_end().len());
        }
        let mut row = Row::default();
        while let [span, rest @ ..] = remaining {
            let end = offset + span.content.len();
            let shared = text.get(offset.max(range.start)..end.min(range.end));
            row.extend(shared.map(|shared| Span::styled(shared.to_owned(), span.style)));
            if end > range.end {
                break;
            }
            (remaining, offset) = (rest, end);
        }
        row
    };
    breaks(&text, room, wrap).into_iter().map(row).collect()
}

/// Wraps `spans` beside `marker`, with blanks under it.
pub fn hang(marker: Span, spans: Vec<Span>, room: usize, how: Wrap) -> Vec<Row> {
    let rows = wrap(spans, room.saturating_sub(marker.width()), how);
    let blanks = Span::raw(" ".repeat(marker.width()));
    prefix(&marker, &blanks, rows)
}

/// Puts `first` before the first row, and `rest` before each other.
pub fn prefix(first: &Span, rest: &Span, mut rows: Vec<Row>) -> Vec<Row> {
    for (index, row) in rows.iter_mut().enumerate() {
        row.spans.insert(0, if index == 0 { first } else { rest }.clone());
    }
    rows
}

/// The row on at most `room` cells, ending in an ellipsis if it had more.
pub fn clip(row: Row, room: usize) -> Row {
    let mut row = cleaned(row);
    if row.width() <= room {
        return row;
    }
    let mut left = room.saturating_sub(1);
    for span in std::mem::take(&mut row.spans) {
        if span.width() <= left {
            left -= span.width();
            row.push_span(span);
            continue;
        }
        let fits = |g: &&str| left.checked_sub(g.width()).map(|rest| left = rest).is_some();
        let kept: String = span.content.graphemes(true).take_while(fits).collect();
        row.push_span(Span::styled(kept + "…", span.style));
        break;
    }
    row
}

/// `left`, cut if need be, and `right` against the right edge.
pub fn spread(left: Row, right: Row, room: usize) -> Row {
    let right = cleaned(right);
    let mut row = clip(left, room.saturating_sub(right.width() + 1));
    row.push_span(" ".repeat(room.saturating_sub(row.width() + right.width())));
    row.extend(right.spans);
    row
}

/// The last `count` items.
pub fn last<T>(mut items: Vec<T>, count: usize) -> Vec<T> {
    items.split_off(items.len().saturating_sub(count))
}
