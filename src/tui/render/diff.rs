//! A change to a file, as numbered and coloured lines.

use std::path::Path;
use std::time::Duration;

use ratatui::style::Style;

use super::highlight::Highlighter;
use super::layout::{self, Wrap};
use super::{Look, Row, Span};
use crate::base::diff::{Change, ChangeTag, LineDiff};

/// After this the diff is coarser, but still whole.
const TIMEOUT: Duration = Duration::from_millis(50);

#[derive(Clone, PartialEq)]
pub struct Diff {
    pub path: String,
    hunks: Vec<Vec<Line>>,
}

#[derive(Clone, PartialEq)]
struct Line {
    tag: ChangeTag,
    number: usize,
    text: String,
}

impl Diff {
    pub fn new(path: String, old: &str, new: &str) -> Self {
        let diff = LineDiff::within(TIMEOUT, old, new);
        let line = |change: Change<&str>| Line {
            tag: change.tag(),
            number: change.new_index().or(change.old_index()).unwrap_or_default() + 1,
            text: change.value().trim_end_matches(['\n', '\r']).into(),
        };
        let hunks = diff.hunks().map(|hunk| hunk.into_iter().map(line).collect());
        Self { path, hunks: hunks.collect() }
    }

    pub fn count(&self, tag: ChangeTag) -> usize {
        self.hunks.iter().flatten().filter(|line| line.tag == tag).count()
    }

    pub fn line_count(&self) -> usize {
        self.hunks.iter().map(Vec::len).sum()
    }

    pub fn rows<'a>(&'a self, look: &'a Look) -> impl Iterator<Item = Vec<Row>> + 'a {
        let path = Path::new(&self.path);
        let language = path.extension().or(path.file_name()).unwrap_or_default().to_string_lossy();
        let highlighter = Highlighter::new(&language);
        let highest = self.hunks.iter().flatten().map(|line| line.number).max();
        let digits = highest.unwrap_or_default().to_string().len() + 2;
        self.hunks.iter().enumerate().flat_map(move |(index, hunk)| {
            let (mut old, mut new) = (highlighter.clone(), highlighter.clone());
            let mut separator = (index > 0).then(|| look.muted(format!("{:>digits$}", "⋮")).into());
            hunk.iter().map(move |line| {
                if line.tag == ChangeTag::Equal {
                    old.line(&line.text, &look.theme);
                }
                let side = if line.tag == ChangeTag::Delete { &mut old } else { &mut new };
                separator.take().into_iter().chain(line.rows(side, digits, look)).collect()
            })
        })
    }
}

impl Line {
    fn rows(&self, highlighter: &mut Highlighter, digits: usize, look: &Look) -> Vec<Row> {
        let theme = &look.theme;
        let (sign, colour, band) = match self.tag {
            ChangeTag::Equal => (' ', theme.muted, Style::new()),
            ChangeTag::Insert => ('+', theme.success, theme.added),
            ChangeTag::Delete => ('-', theme.error, theme.removed),
        };
        let spans = if sign != ' ' && band.bg.is_none() {
            vec![Span::styled(self.text.clone(), colour)]
        } else {
            highlighter.line(&self.text, theme)
        };
        let gutter = Span::styled(format!("{:>digits$} {sign} ", self.number), colour);
        let rows = layout::hang(gutter, spans, look.width, Wrap::Words);
        rows.into_iter().map(|row| row.style(band)).collect()
    }
}
