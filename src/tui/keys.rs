//! Every key binding, in one table that the `keys` setting overrides and `/shortcuts` lists.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use serde_json::Value;

use super::editor::{Edit, Motion};
use crate::protocol::extension_ui::Shortcut;

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Submit,
    Cancel,
    Interrupt,
    Steer,
    ExternalEditor,
    Messages,
    Subagents,
    CycleThinking,
    CycleMode,
    PasteImage,
    SearchHistory,
    Up,
    Down,
    Suspend,
    Clear,
    /// Deletes, or quits if there is nothing to delete.
    EndOfInput,
    Edit(Edit),
    Go(Trip),
    /// An extension's shortcut, by its place among them.
    Extension(usize),
}

/// Among a daemon's sessions.
#[derive(Clone, Copy, PartialEq)]
pub enum Trip {
    Detach,
    Switch,
    SwitchHost,
    New,
    Next,
    Previous,
}

/// The action, its name in the settings, its keys, and what it does.
#[rustfmt::skip]
const TABLE: &[(Action, &str, &[&str], &str)] = {
    use self::{Action as A, Edit::*, Motion::*};
    &[
        (A::Submit, "submit", &["enter"], "Send, or queue during a turn"),
        (A::Edit(Newline), "newline", &["shift+enter", "alt+enter", "ctrl+j"], "Start a new line"),
        (A::Cancel, "cancel", &["esc esc"], "Cancel the turn"),
        (A::Interrupt, "interrupt", &["ctrl+c"], "Clear, then cancel, then quit"),
        (A::Steer, "steer", &["ctrl+x s"], "Send into the running turn"),
        (A::ExternalEditor, "editor", &["ctrl+x e"], "Write in $VISUAL or $EDITOR"),
        (A::Messages, "messages", &["ctrl+x m"], "Read and copy earlier messages"),
        (A::Subagents, "subagents", &["ctrl+alt+a"], "Pick a subagent to inspect"),
        (A::CycleThinking, "thinking", &["shift+tab"], "Next thinking level"),
        (A::CycleMode, "mode", &["ctrl+o"], "Next approval mode"),
        (A::PasteImage, "paste-image", &["ctrl+v"], "Attach the clipboard's image"),
        (A::SearchHistory, "history", &["ctrl+r"], "Search earlier prompts"),
        (A::Go(Trip::Detach), "detach", &["ctrl+] d"], "Leave, and let the session go on in the daemon"),
        (A::Go(Trip::Switch), "sessions", &["ctrl+] s"], "Switch to another of the daemon's sessions"),
        (A::Go(Trip::New), "new", &["ctrl+] c"], "Start another session in this folder"),
        (A::Go(Trip::Next), "next", &["ctrl+] n"], "The daemon's next session"),
        (A::Go(Trip::Previous), "previous", &["ctrl+] p"], "The daemon's previous session"),
        (A::Go(Trip::SwitchHost), "hosts", &["ctrl+] w"], "Switch to a session on any paired host"),
        (A::Up, "up", &["up", "ctrl+p"], "Row above, or earlier prompt"),
        (A::Down, "down", &["down", "ctrl+n"], "Row below, or later prompt"),
        (A::Suspend, "suspend", &["ctrl+z"], "Suspend to the shell"),
        (A::Clear, "clear", &["ctrl+l"], "Clear the screen"),
        (A::EndOfInput, "end-of-input", &["ctrl+d"], "Delete; quit on empty input"),
        (A::Edit(Move(Left)), "left", &["left", "ctrl+b"], "Back a character"),
        (A::Edit(Move(Right)), "right", &["right", "ctrl+f"], "Forward a character"),
        (A::Edit(Move(WordLeft)), "word-left", &["alt+b", "ctrl+left", "alt+left"], "Back a word"),
        (A::Edit(Move(WordRight)), "word-right", &["alt+f", "ctrl+right", "alt+right"], "Forward a word"),
        (A::Edit(Move(LineStart)), "line-start", &["home", "ctrl+a"], "Start of the line"),
        (A::Edit(Move(LineEnd)), "line-end", &["end", "ctrl+e"], "End of the line"),
        (A::Edit(Delete(Left)), "backspace", &["backspace", "shift+backspace", "ctrl+h"], "Delete back"),
        (A::Edit(Delete(Right)), "delete", &["delete"], "Delete forward"),
        (A::Edit(Cut(WordLeft)), "cut-word-left", &["alt+backspace", "ctrl+backspace"], "Cut back a word"),
        (A::Edit(Cut(SpaceLeft)), "cut-to-space", &["ctrl+w"], "Cut back to a space"),
        (A::Edit(Cut(WordRight)), "cut-word-right", &["alt+d"], "Cut forward a word"),
        (A::Edit(Cut(LineStart)), "cut-to-start", &["ctrl+u"], "Cut to the start of the line"),
        (A::Edit(Cut(LineEnd)), "cut-to-end", &["ctrl+k"], "Cut to the end of the line"),
        (A::Edit(Yank), "yank", &["ctrl+y"], "Put back what was cut"),
        (A::Edit(Undo), "undo", &["ctrl+-", "ctrl+shift+-"], "Undo"),
    ]
};

type Stroke = (KeyModifiers, KeyCode);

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
            let binding = bind(Action::Extension(index), &shortcut.key).ok().filter(is_free);
            self.bindings.extend(binding);
        }
    }

    pub fn press(&mut self, event: KeyEvent) -> Key {
        let stroke = match event.code {
            KeyCode::BackTab => (event.modifiers | KeyModifiers::SHIFT, KeyCode::Tab),
            // Without the Kitty keyboard protocol, these three arrive as digits.
            KeyCode::Char(digit @ ('4' | '5' | '7'))
                if event.modifiers == KeyModifiers::CONTROL =>
            {
                let sign = match digit {
                    '4' => '\\',
                    '5' => ']',
                    _ => '-',
                };
                (event.modifiers, KeyCode::Char(sign))
            }
            KeyCode::Char(c) => (event.modifiers, KeyCode::Char(c.to_ascii_lowercase())),
            code => (event.modifiers, code),
        };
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
    pub fn may_go(&self) -> bool {
        let has_begun = |b: &Binding| b.strokes.first() == self.pending.as_ref();
        self.bindings.iter().any(|b| matches!(b.action, Action::Go(_)) && has_begun(b))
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
    let written = written.trim().to_lowercase();
    let strokes: Option<Vec<_>> = written.split_whitespace().map(stroke).collect();
    match strokes {
        Some(strokes) if matches!(strokes.len(), 1 | 2) => Ok(Binding { strokes, written, action }),
        _ => bail!("`{written}` is not a key such as `ctrl+g`, or two such as `ctrl+x g`"),
    }
}

fn stroke(mut written: &str) -> Option<Stroke> {
    let mut modifiers = KeyModifiers::NONE;
    while let Some((modifier, rest)) = written.split_once(['+', '-']).filter(|p| !p.1.is_empty()) {
        modifiers |= match modifier {
            "ctrl" | "control" => KeyModifiers::CONTROL,
            "alt" | "meta" | "option" => KeyModifiers::ALT,
            "shift" => KeyModifiers::SHIFT,
            _ => return None,
        };
        written = rest;
    }
    let code = match written {
        "enter" | "return" => KeyCode::Enter,
        "esc" | "escape" => KeyCode::Esc,
        "tab" => KeyCode::Tab,
        "space" => KeyCode::Char(' '),
        "backspace" => KeyCode::Backspace,
        "delete" => KeyCode::Delete,
        "up" => KeyCode::Up,
        "down" => KeyCode::Down,
        "left" => KeyCode::Left,
        "right" => KeyCode::Right,
        "home" => KeyCode::Home,
        "end" => KeyCode::End,
        "pageup" => KeyCode::PageUp,
        "pagedown" => KeyCode::PageDown,
        _ => match written.parse() {
            Ok(character) => KeyCode::Char(character),
            Err(_) => KeyCode::F(written.strip_prefix('f')?.parse().ok()?),
        },
    };
    Some((modifiers, code))
}
