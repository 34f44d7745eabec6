//! The menu that completes a `/command` or an `@mention`.

use crossterm::event::KeyCode;

use crate::tui::editor::Editor;
use crate::tui::keys::{Action, Key};
use crate::tui::list::{Item, List};
use crate::tui::render::{Look, Row};

/// What has been typed after the sign.
#[derive(Clone, PartialEq)]
pub enum Wanted {
    Command(String),
    Mention(String),
}

impl Wanted {
    fn at_end_of(text: &str) -> Option<Self> {
        let word = text.rsplit(char::is_whitespace).next()?;
        match word.strip_prefix('/').filter(|name| word == text && !name.contains('/')) {
            Some(name) => Some(Self::Command(name.into())),
            None => word.strip_prefix('@').map(|query| Self::Mention(query.into())),
        }
    }
}

#[derive(Default)]
pub struct Menu {
    wanted: Option<Wanted>,
    /// The list answers `wanted`, not something typed before it.
    is_current: bool,
    list: List,
}

impl Menu {
    pub fn follow(&mut self, before_cursor: &str) -> Option<Wanted> {
        let wanted = Wanted::at_end_of(before_cursor);
        if wanted == self.wanted {
            return None;
        }
        if wanted.is_none() {
            self.list = List::default();
        }
        (self.wanted, self.is_current) = (wanted.clone(), false);
        wanted
    }

    /// Commands are matched here; mentions come ranked.
    pub fn offer(&mut self, wanted: &Wanted, items: Vec<Item>) {
        if self.wanted.as_ref() == Some(wanted) {
            (self.list, self.is_current) = (List::new(items, 0), true);
            if let Wanted::Command(name) = wanted {
                self.list.filter(name, false);
            }
        }
    }

    /// Stays closed until the text changes.
    pub fn dismiss(&mut self, before_cursor: &str) {
        *self = Self { wanted: Wanted::at_end_of(before_cursor), ..Self::default() };
    }

    pub fn reopen(&mut self) {
        self.wanted = None;
    }

    pub fn refresh(&mut self) {
        if self.is_current {
            self.reopen();
        }
    }

    /// Whether the key is used up. Enter on a command is not: it goes on to send it.
    pub fn press(&mut self, key: Key, editor: &mut Editor) -> bool {
        let (Some(wanted), Some((_, item))) = (&self.wanted, self.list.selected()) else {
            return false;
        };
        let submits = key.action == Some(Action::Submit);
        if key.code == KeyCode::Esc {
            self.dismiss(editor.before_cursor());
            return true;
        }
        if !self.is_current || !(submits || (key.code == KeyCode::Tab && key.action.is_none())) {
            return self.list.press(key);
        }
        let label = &item.label;
        let (typed, completed) = match wanted {
            Wanted::Command(typed) => (typed, format!("{label} ")),
            Wanted::Mention(typed) if label.contains(' ') => (typed, format!("@\"{label}\" ")),
            Wanted::Mention(typed) if label.ends_with('/') && label != typed => {
                (typed, format!("@{label}"))
            }
            Wanted::Mention(typed) => (typed, format!("@{label} ")),
        };
        editor.replace_before_cursor(typed.len() + 1, &crate::tui::editor::sanitise(&completed));
        !(submits && (matches!(wanted, Wanted::Command(_)) || typed == label))
    }

    pub fn rows(&mut self, height: usize, look: &Look) -> Vec<Row> {
        self.list.rows(height, look)
    }
}
