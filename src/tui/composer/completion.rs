//! The menu that completes a `/command` or an `@mention`.

use crossterm::event::KeyCode;

use crate::tui::editor::{self, Editor};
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
    state: State,
    list: List,
    /// Paths are looked for one query at a time, so that quick typing skips those in between.
    is_searching: bool,
}

#[derive(Default, PartialEq)]
enum State {
    /// The list answers something typed earlier.
    #[default]
    Stale,
    /// Stale, and Tab was pressed: the best answer is taken when it comes.
    Accepting,
    Current,
    Dismissed,
}

impl Menu {
    /// What to look for now. It must be answered with `offer`.
    pub fn follow(&mut self, before_cursor: &str, can_search: bool) -> Option<Wanted> {
        let wanted = Wanted::at_end_of(before_cursor);
        if wanted != self.wanted {
            if wanted.is_none() {
                self.list = List::default();
            }
            (self.wanted, self.state) = (wanted, State::Stale);
        }
        let wanted = self.wanted.clone().filter(|_| self.is_stale())?;
        let must_wait = matches!(wanted, Wanted::Mention(_))
            && (!can_search || std::mem::replace(&mut self.is_searching, true));
        (!must_wait).then_some(wanted)
    }

    /// Commands are matched here; mentions come ranked.
    pub fn offer(&mut self, answered: &Wanted, items: Vec<Item>, editor: &mut Editor) {
        match (answered, &self.wanted) {
            (Wanted::Command(name), _) => {
                self.list = List::new(items, 0);
                self.list.filter(name, false);
            }
            // Even an answer to an earlier query is closer than what shows.
            (Wanted::Mention(_), wanted) => {
                self.is_searching = false;
                if matches!(wanted, Some(Wanted::Mention(_))) && self.is_stale() {
                    self.list = List::new(items, 0);
                }
            }
        }
        if self.wanted.as_ref() == Some(answered)
            && self.is_stale()
            && std::mem::replace(&mut self.state, State::Current) == State::Accepting
        {
            self.accept(editor);
        }
    }

    /// Stays closed until the text changes.
    pub fn dismiss(&mut self, before_cursor: &str) {
        (self.wanted, self.state) = (Wanted::at_end_of(before_cursor), State::Dismissed);
        self.list = List::default();
    }

    pub fn refresh_commands(&mut self) {
        if self.state == State::Current && matches!(self.wanted, Some(Wanted::Command(_))) {
            self.state = State::Stale;
        }
    }

    /// Whether the key is used up. Enter on a command is not: it goes on to send it.
    pub fn press(&mut self, key: Key, editor: &mut Editor) -> bool {
        let Some(wanted) = &self.wanted else { return false };
        if key.code == KeyCode::Tab && key.action.is_none() {
            match self.state {
                State::Current => self.accept(editor),
                State::Dismissed => self.state = State::Stale,
                State::Stale | State::Accepting => self.state = State::Accepting,
            }
            return true;
        }
        let Some((_, item)) = self.list.selected() else { return false };
        if key.code == KeyCode::Esc {
            self.dismiss(editor.before_cursor());
            return true;
        }
        if self.state != State::Current || key.action != Some(Action::Submit) {
            return self.list.press(key);
        }
        let is_used_up = matches!(wanted, Wanted::Mention(typed) if *typed != item.label);
        self.accept(editor);
        is_used_up
    }

    fn is_stale(&self) -> bool {
        matches!(self.state, State::Stale | State::Accepting)
    }

    fn accept(&self, editor: &mut Editor) {
        let (Some(wanted), Some((_, Item { label, .. }))) = (&self.wanted, self.list.selected())
        else {
            return;
        };
        let (typed, completed) = match wanted {
            Wanted::Command(typed) => (typed, format!("{label} ")),
            Wanted::Mention(typed) if label.contains(' ') => (typed, format!("@\"{label}\" ")),
            Wanted::Mention(typed) if label.ends_with('/') && label != typed => {
                (typed, format!("@{label}"))
            }
            Wanted::Mention(typed) => (typed, format!("@{label} ")),
        };
        editor.replace_before_cursor(typed.len() + 1, &editor::sanitise(&completed));
    }

    pub fn rows(&mut self, height: usize, look: &Look) -> Vec<Row> {
        self.list.rows(height, look)
    }
}
