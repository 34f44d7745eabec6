//! What a key can do, in one table that the `keys` setting overrides and `/shortcuts` lists.

use crate::tui::editor::{Edit, Motion};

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
    Navigate(Navigation),
    /// An extension's shortcut, by its place among them.
    Extension(usize),
}

/// A move among a daemon's sessions.
#[derive(Clone, Copy, PartialEq)]
pub enum Navigation {
    Detach,
    Switch,
    SwitchHost,
    New,
    Next,
    Previous,
}

/// The action, its name in the settings, its keys, and what it does.
#[rustfmt::skip]
pub const TABLE: &[(Action, &str, &[&str], &str)] = {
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
        (A::Navigate(Navigation::Detach), "detach", &["ctrl+] d"], "Leave, and let the session go on in the daemon"),
        (A::Navigate(Navigation::Switch), "sessions", &["ctrl+] s"], "Switch to another of the daemon's sessions"),
        (A::Navigate(Navigation::New), "new", &["ctrl+] c"], "Start another session in this folder"),
        (A::Navigate(Navigation::Next), "next", &["ctrl+] n"], "The daemon's next session"),
        (A::Navigate(Navigation::Previous), "previous", &["ctrl+] p"], "The daemon's previous session"),
        (A::Navigate(Navigation::SwitchHost), "hosts", &["ctrl+] w"], "Switch to a session on any paired host"),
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
