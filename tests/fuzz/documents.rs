//! The user's files, and a model's edits of them.

use kit::tools::files::matching::replace;
use kit::workspace::files::Text;

use super::{Grammar, fuzz, fuzz_text, ink};

#[test]
fn changing_one_letter_in_any_encoding_changes_one_byte() {
    let utf16 = "\u{feff}k=1\r\nseñal 👩\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let samples: [Vec<u8>; 4] = [
        "\u{feff}k=1\r\ntwo\r\nthree\nfour".into(),
        b"k=1\n# se\xf1al, d\xe9j\xe0 vu\n".into(),
        b"k=1\r\n# \x93\xfa\x96\x7b\x8c\xea\x82\xcc\x83\x65\x83\x4c\x83\x58\x83\x67\r\n".into(),
        utf16,
    ];
    fuzz("encodings", Grammar::new(samples, "a·\\·~·a\r\nb\n·\r\r\n"), 10_000, |file| {
        let Some(text) = Text::decode(file) else { return };
        let Ok(edited) = replace(text.as_str(), "k=1", "k=2", false) else { return };
        let bytes = text.encode(&edited).unwrap();
        assert_eq!(bytes.len(), file.len());
        assert_eq!(bytes.iter().zip(file).filter(|(new, old)| new != old).count(), 1);
    });
}

#[test]
fn a_loose_match_changes_nothing_but_the_match_and_whitespace() {
    // The file, and the model's old text.
    let samples = [
        "all:\n\tcc a.c\n\t\tstrip a\n\nclean:\n\trm a\n=    cc a.c\n        strip a\n",
        "fn a() {  \n    one();\n\n    two();\n}\n=one();\n\ntwo();",
        "if a:\n  b\nif a:\n  c\n=if a:\n  d\n",
    ];
    fuzz_text(
        "edit matching",
        Grammar::new(samples, "a·a\n·\ta\n·  ·}\n·\n\n"),
        10_000,
        |input| {
            let (file, old) = input.split_once('=').unwrap_or((input, ""));
            if let Ok(edited) = replace(file, old, "\t§", false) {
                assert_eq!(ink(&edited.replace('§', old)), ink(file));
            }
        },
    );
}
