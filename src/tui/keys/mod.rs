//! Which keys do what: the defaults, the `keys` setting, and the extensions' shortcuts.

mod actions;
mod stroke;

use std::collections::BTreeMap;

use actions::TABLE;
pub use actions::{Action, Navigation};
use anyhow::{Context, Result, bail};
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use serde_json::Value;
use stroke::Stroke;

use crate::protocol::extension_ui::Shortcut;

/// A key that was pressed, and what it is bound to.
#[derive(Clone, Copy)]
pub struct Key {
    pub code: KeyCode,
    pub action: Option<Action>,
    /// The character that it types.
    pub typed: Option<char>,
}

struct Binding {
    strokes: Vec<Stroke>,
    written: String,
    action: Action,
}

impl Binding {
    /// They are the same keys, or one is the start of the other.
    fn clashes_with(&self, other: &Self) -> bool {
        self.strokes.iter().zip(&other.strokes).all(|(own, other)| own == other)
    }
}

pub struct Keymap {
    bindings: Vec<Binding>,
    /// The first key of a chord.
    pending: Option<Stroke>,
}

impl Default for Keymap {
    fn default() -> Self {
        let keys = TABLE.iter().flat_map(|(action, _, keys, _)| keys.iter().map(|k| (*action, *k)));
        Self { bindings: keys.flat_map(|(action, k)| bind(action, k)).collect(), pending: None }
    }
}

impl Keymap {
    /// Applies the `keys` setting, and returns what was wrong with the entries that it left out.
    pub fn rebind(&mut self, setting: &BTreeMap<String, Value>) -> Vec<anyhow::Error> {
        let mut rebind = |name: &str, keys: &Value| {
            let known = TABLE.iter().find(|row| crate::config::same_name(row.1, name));
            let action = known.context("there is no such action; /shortcuts lists them")?.0;
            let keys = keys.as_array().map_or(std::slice::from_ref(keys), Vec::as_slice);
            let bind =
                |key: &Value| bind(action, key.as_str().context("give a key or a list of keys")?);
            let new = keys.iter().map(bind).collect::<Result<Vec<_>>>()?;
            self.bindings
                .retain(|old| old.action != action && !new.iter().any(|n| n.clashes_with(old)));
            self.bindings.extend(new);
            anyhow::Ok(())
        };
        let results = setting.iter().map(|(name, keys)| {
            rebind(name, keys).with_context(|| format!("cannot use `keys.{name}`"))
        });
        results.filter_map(Result::err).collect()
    }

    /// Replaces the extensions' shortcuts. One that is no key, or whose key is taken, is left out.
    pub fn set_shortcuts(&mut self, shortcuts: &[Shortcut]) {
        self.bindings.retain(|binding| !matches!(binding.action, Action::Extension(_)));
        for (index, shortcut) in shortcuts.iter().enumerate() {
            let is_free = |new: &Binding| !self.bindings.iter().any(|old| old.clashes_with(new));
            if let Some(binding) =
                bind(Action::Extension(index), &shortcut.key).ok().filter(is_free)
            {
                self.bindings.push(binding);
            }
        }
    }

    pub fn press(&mut self, event: KeyEvent) -> Key {
        let stroke = stroke::pressed(event);
        let chord = self.pending.take().and_then(|first| self.action(&[first, stroke]));
        let action = chord.or_else(|| self.action(&[stroke]));
        if action.is_none() && self.bindings.iter().any(|b| b.strokes.starts_with(&[stroke])) {
            self.pending = Some(stroke);
        }
        let is_free = action.is_none() && self.pending.is_none();
        let types = is_free && (event.modifiers - KeyModifiers::SHIFT).is_empty();
        Key { code: event.code, action, typed: event.code.as_char().filter(|_| types) }
    }

    /// Whether the last key began a chord that leaves the session.
    pub fn is_in_navigation_chord(&self) -> bool {
        let has_begun = |b: &Binding| b.strokes.first() == self.pending.as_ref();
        self.bindings.iter().any(|b| matches!(b.action, Action::Navigate(_)) && has_begun(b))
    }

    /// The last key was used up, and begins no chord.
    pub fn end_chord(&mut self) {
        self.pending = None;
    }

    /// The keys that would complete the chord that has begun, with their actions' names.
    pub fn continuations(&self) -> Vec<(&str, &'static str)> {
        let begun = self.bindings.iter().filter(|b| b.strokes.first() == self.pending.as_ref());
        let name = |action| TABLE.iter().find(|row| row.0 == action).map(|row| row.1);
        begun.filter_map(|b| Some((b.written.split_once(' ')?.1, name(b.action)?))).collect()
    }

    pub fn keys(&self, action: Action) -> impl Iterator<Item = &str> {
        self.bindings.iter().filter(move |b| b.action == action).map(|b| b.written.as_str())
    }

    /// The keys, effect and name of each action.
    pub fn describe(&self, shortcuts: &[Shortcut]) -> Vec<[String; 3]> {
        let own = TABLE.iter().map(|(action, name, _, help)| (*action, *help, *name));
        let added = shortcuts.iter().enumerate();
        let added = added.map(|(at, it)| (Action::Extension(at), &*it.description, &*it.command));
        let row = |(action, help, name): (_, &str, &str)| {
            [self.keys(action).collect::<Vec<_>>().join(", "), help.into(), name.into()]
        };
        own.chain(added).map(row).collect()
    }

    fn action(&self, strokes: &[Stroke]) -> Option<Action> {
        self.bindings.iter().find(|binding| binding.strokes == strokes).map(|b| b.action)
    }
}

fn bind(action: Action, written: &str) -> Result<Binding> {
    let written = written.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
    let strokes: Option<Vec<_>> = written.split_whitespace().map(stroke::parse).collect();
    match strokes {
        Some(strokes) if matches!(strokes.len(), 1 | 2) => Ok(Binding { strokes, written, action }),
        _ => bail!("`{written}` is not a key such as `ctrl+g`, or two such as `ctrl+x g`"),
    }
}
