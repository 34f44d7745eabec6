//! The terminal's bytes, as keys.

use conformance::testing::seeded;
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers as Held};
use proptest::prelude::*;

use super::decode::{Decoder, TerminalEvent};

fn decoded<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Vec<TerminalEvent> {
    let (mut decoder, mut events) = (Decoder::default(), Vec::new());
    for part in parts {
        decoder.push(part);
        events.extend(std::iter::from_fn(|| decoder.pop()));
    }
    events.extend(decoder.pause());
    events
}

fn key(code: KeyCode, held: Held) -> TerminalEvent {
    TerminalEvent::Key(KeyEvent::new(code, held))
}

#[test]
fn each_terminals_spelling_of_a_key_is_understood() {
    use KeyCode::*;
    let spellings: &[(&[&str], KeyCode, Held)] = &[
        (&["\x1b", "\x1b[27u"], Esc, Held::NONE),
        (&["\r", "\x1b[57414u", "\x1b[57414;129u"], Enter, Held::NONE),
        (&["\x1b[13;2u", "\x1b[27;2;13~"], Enter, Held::SHIFT),
        (&["\x1b\r", "\x1b[13;3u"], Enter, Held::ALT),
        (&["\n", "\x1b[106;5u", "\x1b[106;69u"], Char('j'), Held::CONTROL),
        (&["\x1d", "\x1b[93;5u"], Char(']'), Held::CONTROL),
        (&["\x1b\x01", "\x1b[97;7u"], Char('a'), Held::CONTROL | Held::ALT),
        (&["\x1b[Z", "\x1b[9;2u"], BackTab, Held::SHIFT),
        (&["\x1b[A", "\x1bOA", "\x1b[57419u"], Up, Held::NONE),
        (&["\x1b[1;5D"], Left, Held::CONTROL),
        (&["\x1b[H", "\x1bOH", "\x1b[1~", "\x1b[7~"], Home, Held::NONE),
        (&["\x1b[3~", "\x1b[57426u"], Delete, Held::NONE),
        (&["\x1b\x7f", "\x1b[127;3u"], Backspace, Held::ALT),
        (&["\x1bOQ", "\x1b[12~", "\x1b[[B"], F(2), Held::NONE),
        (&["\x1b[24~"], F(12), Held::NONE),
        (&["語"], Char('語'), Held::NONE),
    ];
    for (written, code, held) in spellings {
        for bytes in *written {
            assert_eq!(decoded([bytes.as_bytes()]), [key(*code, *held)], "{bytes:?}");
        }
    }
}

#[rustfmt::skip]
const PIECES: &[&[u8]] = &[
    b"a", b"1", b";", b"[", b"]", b"O", b"u", b"~", b"\\", b"\r", b"\x07", b"\x1b", b"\xff", b"\xe8\xaa",
    b"\x9e", b"\x1b[", b"\x1b]11;rgb:0/0/0", b"99999999999", b"\x1b[200~", b"\x1b[201~",
];

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn bytes_mean_the_same_however_they_arrive(
        pieces in prop::collection::vec(prop::sample::select(PIECES), 0..40),
        size in 1..9_usize,
    ) {
        let bytes = pieces.concat();
        prop_assert_eq!(decoded(bytes.chunks(size)), decoded([&*bytes]));
    }

    #[test]
    fn ctrl_c_gets_through_after_any_broken_sequence(
        pieces in prop::collection::vec(prop::sample::select(PIECES), 0..40),
    ) {
        let events = decoded([&*pieces.concat(), b"\x1b[201~\x03"]);
        prop_assert_eq!(events.last(), Some(&key(KeyCode::Char('c'), Held::CONTROL)));
    }
}
