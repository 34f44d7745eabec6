//! One key with its modifiers, as it is pressed and as the settings write it.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

pub type Stroke = (KeyModifiers, KeyCode);

pub fn pressed(event: KeyEvent) -> Stroke {
    let code = match event.code {
        KeyCode::BackTab => KeyCode::Tab,
        KeyCode::Char(c) => KeyCode::Char(c.to_ascii_lowercase()),
        code => code,
    };
    (event.modifiers, code)
}

pub fn parse(mut written: &str) -> Option<Stroke> {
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
