//! Text to styled rows. Nothing here knows of the terminal or of the agent.

pub mod diff;
pub mod highlight;
mod inline;
pub mod layout;
pub mod markdown;
mod table;

#[cfg(test)]
mod tests;

pub(super) use inline::inline;

use super::theme::Theme;

/// One row of the terminal.
pub type Row = ratatui::text::Line<'static>;
pub type Span = ratatui::text::Span<'static>;

/// All that drawing depends on besides the content.
#[derive(Clone, Copy, PartialEq)]
pub struct Look {
    pub theme: Theme,
    pub width: usize,
}

impl Look {
    pub fn muted(&self, text: impl Into<String>) -> Span {
        Span::styled(text.into(), self.theme.muted)
    }

    /// A row of keys, each with what it does.
    pub fn hints(&self, hints: &[(&str, &str)]) -> Row {
        let hint = |(key, effect): &(&str, &str)| {
            [key.to_string().into(), self.muted(format!(" {effect}"))]
        };
        hints.iter().map(hint).collect::<Vec<_>>().join(&self.muted(" · ")).into()
    }
}
