//! Markdown tables, fitted to the width by wrapping the widest columns.

use pulldown_cmark::{Alignment, Event, Options, Tag, TagEnd};

use super::inline::Styler;
use super::layout::{self, Wrap};
use super::{Look, Row, Span};

const GAP: usize = 2;
const NARROWEST_COLUMN: usize = 6;

type Cell = Vec<Span>;

/// `None` unless `lines` are a table.
pub fn rows(lines: &[String], look: &Look) -> Option<Vec<Row>> {
    let (alignments, records) = parse(&lines.join("\n"), look)?;
    let (head, body) = records.split_first()?;
    let room = look.width.saturating_sub(GAP * alignments.len());
    let Some(widths) = fit(&records, room) else {
        return (!body.is_empty()).then(|| as_list(head, body, look));
    };
    let mut rows = record(head, &widths, &alignments);
    let rules = widths.iter().map(|width| look.muted(format!("{:GAP$}{}", "", "─".repeat(*width))));
    rows.push(rules.collect());
    let body: Vec<_> = body.iter().map(|cells| record(cells, &widths, &alignments)).collect();
    let spacer =
        (3 * body.iter().filter(|record| record.len() > 1).count() > body.len()).then(Row::default);
    rows.extend(body.join(spacer.as_slice()));
    Some(rows)
}

fn parse(source: &str, look: &Look) -> Option<(Vec<Alignment>, Vec<Vec<Cell>>)> {
    let mut events = super::inline::parse(source, Options::ENABLE_TABLES);
    let Event::Start(Tag::Table(alignments)) = events.next()? else { return None };
    let (mut styler, mut records, mut cells) = (Styler::new(&look.theme), Vec::new(), Vec::new());
    for event in events {
        match event {
            Event::End(TagEnd::TableCell) => cells.push(std::mem::take(&mut styler.spans)),
            Event::End(TagEnd::TableHead | TagEnd::TableRow) => {
                records.push(std::mem::take(&mut cells))
            }
            Event::Start(Tag::Paragraph) => return None,
            _ => {}
        }
        styler.take(event);
    }
    Some((alignments, records))
}

/// The width of each column, unless some would be too narrow to read.
fn fit(records: &[Vec<Cell>], room: usize) -> Option<Vec<usize>> {
    let mut widths = vec![1; records.first()?.len()];
    for cells in records {
        for (width, cell) in widths.iter_mut().zip(cells) {
            *width = layout::cleaned(cell.clone().into()).width().max(*width);
        }
    }
    let capped = |cap: usize| widths.iter().map(move |width| cap.min(*width));
    let cap = (NARROWEST_COLUMN..=room).rev().find(|cap| capped(*cap).sum::<usize>() <= room)?;
    Some(capped(cap).collect())
}

fn record(cells: &[Cell], widths: &[usize], alignments: &[Alignment]) -> Vec<Row> {
    let mut rows: Vec<Row> = Vec::new();
    let mut start = GAP;
    for ((cell, width), alignment) in cells.iter().zip(widths).zip(alignments) {
        let pieces = layout::wrap(cell.clone(), *width, Wrap::Words);
        rows.resize(rows.len().max(pieces.len()), Row::default());
        for (row, piece) in rows.iter_mut().zip(pieces) {
            let spare = width.saturating_sub(piece.width());
            let column = match alignment {
                Alignment::Right => start + spare,
                Alignment::Center => start + spare / 2,
                Alignment::Left | Alignment::None => start,
            };
            row.push_span(" ".repeat(column.saturating_sub(row.width())));
            row.extend(piece.spans);
        }
        start += width + GAP;
    }
    rows
}

fn as_list(head: &[Cell], body: &[Vec<Cell>], look: &Look) -> Vec<Row> {
    let field = |(name, value): (&Cell, &Cell)| {
        let spans = [name.clone(), vec![look.muted(": ")], value.clone()].concat();
        layout::hang("  ".into(), spans, look.width, Wrap::Words)
    };
    let record = |cells: &Vec<Cell>| head.iter().zip(cells).flat_map(field).collect();
    body.iter().map(record).collect::<Vec<Vec<Row>>>().join(&Row::default())
}
