//! What the terminal's bytes mean. crossterm's parser comes only with its reader, which leaves
//! input unread after a burst or a resize. termina's swallows every key after Alt+] or Alt+Shift+P,
//! Ctrl+C too. Both take a quick Esc Esc for one key.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers as Held};

use crate::tui::theme::Rgb;

const ESC: u8 = 0x1b;
const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";
/// An escape sequence that has not ended by here is none.
const LONGEST_SEQUENCE: usize = 64;

#[derive(Debug, PartialEq)]
pub enum TerminalEvent {
    Key(KeyEvent),
    Paste(String),
    Resized,
    Focus(bool),
    Background(Rgb),
    Suspend,
    /// kit was told to end, by the signal of this number.
    Ended(i32),
}

/// How many bytes belong together, and what they mean, if anything.
type Decoded = (usize, Option<TerminalEvent>);

#[derive(Default)]
pub struct Decoder {
    pending: Vec<u8>,
    /// So much of an unfinished paste is known not to hold its end.
    searched: usize,
}

impl Decoder {
    pub fn push(&mut self, bytes: &[u8]) {
        self.pending.extend(bytes);
    }

    pub fn is_empty(&self) -> bool {
        self.pending.is_empty()
    }

    /// The next event whose bytes have all arrived.
    pub fn pop(&mut self) -> Option<TerminalEvent> {
        loop {
            let is_paste = self.pending.starts_with(PASTE_START);
            let (length, event) = if is_paste { self.paste() } else { decode(&self.pending) }?;
            self.pending = self.pending.split_off(length);
            if event.is_some() {
                return event;
            }
        }
    }

    /// Nothing more has been sent, so an escape byte on its own is the key.
    pub fn pause(&mut self) -> Option<TerminalEvent> {
        if self.pending != [ESC] {
            return None;
        }
        self.pending.clear();
        key(KeyCode::Esc, Held::NONE)
    }

    fn paste(&mut self) -> Option<Decoded> {
        let from = std::mem::take(&mut self.searched);
        let Some(end) = memchr::memmem::find(self.pending.get(from..)?, PASTE_END) else {
            self.searched = self.pending.len() - PASTE_END.len();
            return None;
        };
        let text = String::from_utf8_lossy(self.pending.get(PASTE_START.len()..from + end)?);
        Some((from + end + PASTE_END.len(), Some(TerminalEvent::Paste(text.into()))))
    }
}

fn key(code: KeyCode, held: Held) -> Option<TerminalEvent> {
    Some(TerminalEvent::Key(KeyEvent::new(code, held)))
}

/// `None` until more bytes have come.
fn decode(bytes: &[u8]) -> Option<Decoded> {
    match bytes {
        [] | [ESC] | [ESC, b'[' | b']' | b'O'] | [ESC, b'[', b'['] => None,
        [ESC, ESC, ..] => Some((1, key(KeyCode::Esc, Held::NONE))),
        // The Linux console's F1 to F5.
        [ESC, b'[', b'[', letter @ b'A'..=b'E', ..] => {
            Some((4, key(KeyCode::F(letter - b'@'), Held::NONE)))
        }
        [ESC, b'[', rest @ ..] => match body(rest, b'0'..=b'?')? {
            (numbers, last @ b'@'..=b'~') => Some((numbers.len() + 3, control(numbers, last))),
            (numbers, _) => Some((numbers.len() + 2, None)),
        },
        [ESC, b']', b'0'..=b'9', ..] => {
            let (answer, _) = body(bytes.get(2..)?, b' '..=b'~')?;
            let ending = match bytes.get(answer.len() + 2..)? {
                [ESC] => return None,
                [ESC, b'\\', ..] => 2,
                [0x07, ..] => 1,
                _ => 0,
            };
            Some((answer.len() + 2 + ending, background(answer).map(TerminalEvent::Background)))
        }
        [ESC, b'O', last, ..] if lettered(*last).is_some() => Some((3, control("", *last))),
        [ESC, rest @ ..] => character(rest, Held::ALT).map(|(length, key)| (length + 1, key)),
        _ => character(bytes, Held::NONE),
    }
}

/// The leading bytes that are among the `allowed`, and the one after them.
fn body(bytes: &[u8], allowed: std::ops::RangeInclusive<u8>) -> Option<(&str, u8)> {
    let ends = |(at, byte): &(usize, &u8)| *at == LONGEST_SEQUENCE || !allowed.contains(*byte);
    let (length, next) = bytes.iter().enumerate().find(ends)?;
    Some((str::from_utf8(bytes.get(..length)?).ok()?, *next))
}

fn character(bytes: &[u8], held: Held) -> Option<Decoded> {
    let start = bytes.get(..4).unwrap_or(bytes);
    let Some(c) = start.utf8_chunks().next()?.valid().chars().next() else {
        return Some((str::from_utf8(start).err()?.error_len()?, None));
    };
    let with_control = |c| (KeyCode::Char(c), Held::CONTROL);
    let (code, more) = match c {
        '\r' | '\t' | '\x7f' => (named(c), Held::NONE),
        '\0' => with_control(' '),
        '\x1f' => with_control('-'),
        ..' ' => with_control(char::from(c as u8 + b'@').to_ascii_lowercase()),
        _ => (KeyCode::Char(c), if c.is_uppercase() { Held::SHIFT } else { Held::NONE }),
    };
    Some((c.len_utf8(), key(code, held | more)))
}

/// `ESC [ numbers last`, as xterm and the Kitty keyboard protocol write it.
fn control(numbers: &str, last: u8) -> Option<TerminalEvent> {
    let number = |index| numbers.split(';').nth(index)?.split(':').next()?.parse::<u32>().ok();
    let bits = number(1).unwrap_or(1).saturating_sub(1);
    let flags = [Held::SHIFT, Held::ALT, Held::CONTROL, Held::SUPER, Held::HYPER, Held::META];
    let held = (0..).zip(flags).filter(|(bit, _)| bits & (1 << bit) != 0).map(|(_, flag)| flag);
    let held: Held = held.collect();
    let code = match (last, number(0)) {
        (b'I' | b'O', None) => return Some(TerminalEvent::Focus(last == b'I')),
        (b'Z', _) => return key(KeyCode::BackTab, held | Held::SHIFT),
        (b'u', Some(point)) => coded(point),
        (b'~', Some(27)) => coded(number(2)?),
        (b'~', Some(number)) => numbered(number),
        _ => lettered(last),
    }?;
    let is_back_tab = code == KeyCode::Tab && held.contains(Held::SHIFT);
    key(if is_back_tab { KeyCode::BackTab } else { code }, held)
}

fn named(c: char) -> KeyCode {
    match c {
        '\r' => KeyCode::Enter,
        '\t' => KeyCode::Tab,
        '\x1b' => KeyCode::Esc,
        '\x7f' => KeyCode::Backspace,
        _ => KeyCode::Char(c),
    }
}

fn coded(point: u32) -> Option<KeyCode> {
    use KeyCode::*;
    // Kitty numbers the keys that type nothing in Unicode's private area, the keypad's among them.
    match point as usize {
        at @ 57399..57417 => "0123456789./*-+\r=,".chars().nth(at - 57399).map(named),
        at @ 57417..57427 => {
            let keys = [Left, Right, Up, Down, PageUp, PageDown, Home, End, Insert, Delete];
            keys.get(at - 57417).copied()
        }
        0xe000..=0xf8ff => None,
        _ => char::from_u32(point).map(named),
    }
}

fn numbered(number: u32) -> Option<KeyCode> {
    Some(match u8::try_from(number).ok()? {
        1 | 7 => KeyCode::Home,
        3 => KeyCode::Delete,
        4 | 8 => KeyCode::End,
        5 => KeyCode::PageUp,
        6 => KeyCode::PageDown,
        number @ 11..=15 => KeyCode::F(number - 10),
        number @ 17..=21 => KeyCode::F(number - 11),
        number @ 23..=24 => KeyCode::F(number - 12),
        _ => return None,
    })
}

fn lettered(letter: u8) -> Option<KeyCode> {
    Some(match letter {
        b'A' => KeyCode::Up,
        b'B' => KeyCode::Down,
        b'C' => KeyCode::Right,
        b'D' => KeyCode::Left,
        b'F' => KeyCode::End,
        b'H' => KeyCode::Home,
        b'P'..=b'S' => KeyCode::F(letter - b'O'),
        _ => return None,
    })
}

/// `11;rgb:1e1e/1e1e/2e2e`
fn background(answer: &str) -> Option<Rgb> {
    let channels = answer.strip_prefix("11;")?.split_once(':')?.1.split('/');
    let mut bytes = channels.map(|hex| u8::from_str_radix(hex.repeat(2).get(..2)?, 16).ok());
    Some([bytes.next()??, bytes.next()??, bytes.next()??])
}
