//! Every terminal mode that kit changes, set and restored in one place.

use std::io::{self, stdout};
use std::sync::atomic::{AtomicBool, Ordering};

use crossterm::event::{
    DisableBracketedPaste, DisableFocusChange, EnableBracketedPaste, EnableFocusChange,
    KeyboardEnhancementFlags, PopKeyboardEnhancementFlags, PushKeyboardEnhancementFlags,
};
use crossterm::{cursor, execute, terminal};

use super::ansi::put;

static ENTERED: AtomicBool = AtomicBool::new(false);

/// Whether the modes had to be set: not if they already were. `output` must then be sent.
pub fn enter(output: &mut String) -> io::Result<bool> {
    if ENTERED.load(Ordering::Relaxed) {
        return Ok(false);
    }
    terminal::enable_raw_mode()?;
    ENTERED.store(true, Ordering::Relaxed);
    // This tells Shift+Enter from Enter. A terminal that cannot do so ignores it.
    let exact_keys = KeyboardEnhancementFlags::DISAMBIGUATE_ESCAPE_CODES;
    put(EnableBracketedPaste, output);
    put(EnableFocusChange, output);
    put(PushKeyboardEnhancementFlags(exact_keys), output);
    Ok(true)
}

/// Errors are ignored: they mean that the terminal is gone.
pub fn leave() {
    if ENTERED.swap(false, Ordering::Relaxed) {
        let _ = execute!(
            stdout(),
            PopKeyboardEnhancementFlags,
            DisableFocusChange,
            DisableBracketedPaste,
            cursor::Show
        );
        let _ = terminal::disable_raw_mode();
    }
}

/// If only a background task panicked, the next frame enters the modes again.
pub fn restore_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        leave();
        report(panic);
    }));
}
