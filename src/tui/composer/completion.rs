//! The menu that completes a `/command` or an `@mention`.

use crossterm::event::KeyCode;

use crate::tui::editor::{self, Editor};
use crate::tui::keys::{Action, Key};
use crate::tui::list::{Item, List};
use crate::tui::render::{Look, Row};

/// What has been typed after the `/` or `@`.
#[derive(Clone, PartialEq)]
pub enum Query {
    Command(String),
    Mention(String),
}

impl Query {
    fn at_end_of(text: &str) -> Option<Self> {
        let word = text.rsplit(char::is_whitespace).next()?;
        match word.strip_prefix('/').filter(|name| word == text && !name.contains('/')) {
            Some(name) => Some(Self::Command(name.into())),
            None => word.strip_prefix('@').map(|path| Self::Mention(path.into())),
        }
    }
}

#[derive(Default)]
pub struct Menu {
    query: Option<Query>,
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
    /// Follows the text, and returns a query to run now, whose results must be given to `offer`.
    pub fn follow(&mut self, before_cursor: &str, can_search: bool) -> Option<Query> {
        let query = Query::at_end_of(before_cursor);
        if query != self.query {
            if query.is_none() {
                self.list = List::default();
            }
            self.query = query;
            self.state = State::Stale;
        }
        let query = self.query.clone().filter(|_| self.is_stale())?;
        let must_wait = matches!(query, Query::Mention(_))
            && (!can_search || std::mem::replace(&mut self.is_searching, true));
        (!must_wait).then_some(query)
    }

    /// Commands are matched here; mentions come ranked.
    pub fn offer(&mut self, answered: &Query, items: Vec<Item>, editor: &mut Editor) {
        match (answered, &self.query) {
            (Query::Command(name), _) => {
                self.list = List::new(items, 0);
                self.list.filter(name, false);
            }
            // Even an answer to an earlier query is closer than what shows.
            (Query::Mention(_), query) => {
                self.is_searching = false;
                if matches!(query, Some(Query::Mention(_))) && self.is_stale() {
                    self.list = List::new(items, 0);
                }
            }
        }
        if self.query.as_ref() == Some(answered)
            && self.is_stale()
            && std::mem::replace(&mut self.state, State::Current) == State::Accepting
        {
            self.accept(editor);
        }
    }

    /// Stays closed until the text changes.
    pub fn dismiss(&mut self, before_cursor: &str) {
        self.query = Query::at_end_of(before_cursor);
        self.state = State::Dismissed;
        self.list = List::default();
    }

    pub fn refresh_commands(&mut self) {
        if self.state == State::Current && matches!(self.query, Some(Query::Command(_))) {
            self.state = State::Stale;
        }
    }

    /// Whether the key is used up. Enter on a command is not: it goes on to send it.
    pub fn press(&mut self, key: Key, editor: &mut Editor) -> bool {
        let Some(query) = &self.query else { return false };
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
        let is_used_up = matches!(query, Query::Mention(typed) if *typed != item.label);
        self.accept(editor);
        is_used_up
    }

    fn is_stale(&self) -> bool {
        matches!(self.state, State::Stale | State::Accepting)
    }

    fn accept(&self, editor: &mut Editor) {
        let (Some(query), Some((_, Item { label, .. }))) = (&self.query, self.list.selected())
        else {
            return;
        };
        let (typed, completed) = match query {
            Query::Command(typed) => (typed, format!("{label} ")),
            Query::Mention(typed) if label.contains(' ') => (typed, format!("@\"{label}\" ")),
            Query::Mention(typed) if label.ends_with('/') && label != typed => {
                (typed, format!("@{label}"))
            }
            Query::Mention(typed) => (typed, format!("@{label} ")),
        };
        editor.replace_before_cursor(typed.len() + 1, &editor::sanitise(&completed));
    }

    pub fn rows(&mut self, height: usize, look: &Look) -> Vec<Row> {
        self.list.rows(height, look)
    }
}
