//! A list that narrows as one types: the body of every picker and of the completion menu.

use crossterm::event::KeyCode;
use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};

use super::keys::{Action, Key};
use super::render::{Look, Row, Span, layout};

const PAGE: usize = 10;

#[derive(Clone, Default)]
pub struct Item {
    pub label: String,
    pub detail: String,
    /// A word at the end of the row, such as `current` or `skill`.
    pub badge: String,
    /// Typing one of these exactly puts the item first.
    pub aliases: Vec<String>,
}

impl Item {
    pub fn new(label: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { label: label.into(), detail: detail.into(), ..Self::default() }
    }

    pub fn badge_if(self, applies: bool, badge: &str) -> Self {
        Self { badge: if applies { badge.into() } else { self.badge }, ..self }
    }
}

#[derive(Default)]
pub struct List {
    items: Vec<Item>,
    /// Indices of the items that match, best first.
    matches: Vec<usize>,
    selected: usize,
    top: usize,
}

impl List {
    pub fn new(items: Vec<Item>, selected: usize) -> Self {
        Self { matches: (0..items.len()).collect(), items, selected, top: 0 }
    }

    pub fn selected(&self) -> Option<(usize, &Item)> {
        let index = *self.matches.get(self.selected)?;
        Some((index, self.items.get(index)?))
    }

    /// Adds items at the end, and stays on the one that the user has moved to.
    pub fn extend(&mut self, items: Vec<Item>, query: &str) {
        let moved_to = self.matches.get(self.selected).copied().filter(|_| self.selected > 0);
        let top = self.top;
        self.items.extend(items);
        self.filter(query, true);
        let position = self.matches.iter().position(|index| Some(*index) == moved_to);
        self.selected = position.unwrap_or_default();
        self.top = top;
    }

    /// Matches in a label come first. With `in_details`, the others follow, so that
    /// `provider/model` finds a model.
    pub fn filter(&mut self, query: &str, in_details: bool) {
        let pattern =
            Pattern::new(query, CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy);
        let (mut matcher, mut buffer) = (Matcher::new(Config::DEFAULT), Vec::new());
        let mut score = |text: &str| pattern.score(Utf32Str::new(text, &mut buffer), &mut matcher);
        let mut ranked = Vec::new();
        for (index, Item { label, detail, aliases, .. }) in self.items.iter().enumerate() {
            let is_exact = label.trim_start_matches('/').eq_ignore_ascii_case(query)
                || aliases.iter().any(|alias| alias == query);
            let in_label = if is_exact { Some(0) } else { score(label) };
            let anywhere = || in_details.then(|| score(&format!("{detail}/{label}")))?;
            if let Some(points) = in_label.or_else(anywhere) {
                ranked.push((std::cmp::Reverse((is_exact, in_label.is_some(), points)), index));
            }
        }
        ranked.sort_unstable();
        self.matches = ranked.into_iter().map(|(_, index)| index).collect();
        self.selected = 0;
        self.top = 0;
    }

    /// Whether the key was one that moves the selection.
    pub fn press(&mut self, key: Key) -> bool {
        let last = self.matches.len().saturating_sub(1);
        self.selected = match (key.action, key.code) {
            (Some(Action::Up), _) => self.selected.checked_sub(1).unwrap_or(last),
            (Some(Action::Down), _) => (self.selected + 1) % (last + 1),
            (_, KeyCode::PageUp) => self.selected.saturating_sub(PAGE),
            (_, KeyCode::PageDown) => (self.selected + PAGE).min(last),
            _ => return false,
        };
        true
    }

    pub fn rows(&mut self, height: usize, look: &Look) -> Vec<Row> {
        let height = height.clamp(1, PAGE);
        self.top = self.top.clamp((self.selected + 1).saturating_sub(height), self.selected);
        let matching = self.matches.iter().filter_map(|index| self.items.get(*index));
        let shown = matching.enumerate().skip(self.top).take(height);
        let widest = shown.clone().map(|(_, item)| layout::width(&item.label)).max();
        let column = widest.unwrap_or_default().min(look.width * 3 / 5);
        let row = |(position, item): (usize, &Item)| {
            let (marker, style) = if position == self.selected {
                ("❯ ", look.theme.primary.bold())
            } else {
                ("  ", Default::default())
            };
            let mut row = Row::from(Span::styled(format!("{marker}{}", item.label), style));
            if !item.detail.is_empty() {
                row = layout::clip(row, column + 2);
                row.push_span(" ".repeat((column + 4).saturating_sub(row.width())));
                row.push_span(look.muted(&item.detail));
            }
            if !item.badge.is_empty() {
                row = layout::clip(row, look.width.saturating_sub(layout::width(&item.badge) + 3));
                row.push_span(Span::styled(format!(" [{}]", item.badge), look.theme.secondary));
            }
            row
        };
        let mut rows: Vec<_> = shown.map(row).collect();
        if self.matches.len() > height {
            rows.push(
                look.muted(format!("  {} of {}", self.selected + 1, self.matches.len())).into(),
            );
        }
        rows
    }
}
