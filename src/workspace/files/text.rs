//! A file's text as the model sees it, and the way back to the file's own bytes.

use std::hash::{DefaultHasher, Hasher};

use anyhow::{Context, Result};
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::base::diff::{ChangeTag, LineDiff};

const BOM: char = '\u{feff}';
/// How far into a file a zero byte marks it as binary.
const BINARY_WINDOW: usize = 8 << 10;
/// How much of a file, beyond its ASCII start, tells its encoding. Guessing is slow.
const GUESS_WINDOW: usize = 8 << 10;

#[derive(Debug)]
pub struct Text {
    /// With `\n` endings and no byte-order mark.
    plain: String,
    fingerprint: Fingerprint,
    endings: LineEndings,
    has_bom: bool,
    encoding: &'static Encoding,
}

#[derive(Debug)]
enum LineEndings {
    Lf,
    CrLf,
    /// For each line that has an ending, whether that is CRLF.
    Mixed(Vec<bool>),
}

/// Tells one text from another, within this process.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Fingerprint(u64);

impl Fingerprint {
    pub fn of(text: &str) -> Self {
        let mut hasher = DefaultHasher::new();
        hasher.write(text.as_bytes());
        Self(hasher.finish())
    }
}

impl Text {
    pub fn new(mut raw: String) -> Self {
        let has_bom = raw.starts_with(BOM);
        if has_bom {
            raw.remove(0);
        }
        let (plain, endings) = if memchr::memmem::find(raw.as_bytes(), b"\r\n").is_some() {
            let ended = raw.split_inclusive('\n').filter(|line| line.ends_with('\n'));
            let crlf: Vec<bool> = ended.map(|line| line.ends_with("\r\n")).collect();
            let endings =
                if crlf.contains(&false) { LineEndings::Mixed(crlf) } else { LineEndings::CrLf };
            (raw.replace("\r\n", "\n"), endings)
        } else {
            (raw, LineEndings::Lf)
        };
        Self { fingerprint: Fingerprint::of(&plain), plain, endings, has_bom, encoding: UTF_8 }
    }

    /// Never lossy: encoding the result gives the same bytes. `None` for a binary file.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let decode_as = |encoding: &'static Encoding| {
            let raw = encoding.decode_without_bom_handling_and_without_replacement(bytes)?;
            let round_trips = encoding == UTF_8 || to_bytes(&raw, encoding)? == bytes;
            round_trips.then(|| Self { encoding, ..Self::new(raw.into()) })
        };
        match Encoding::for_bom(bytes) {
            _ if Self::is_binary(bytes) => None,
            Some((encoding, _)) if encoding != UTF_8 => decode_as(encoding),
            // Windows-1252 has a character for every byte.
            _ => decode_as(UTF_8)
                .or_else(|| decode_as(guess_encoding(bytes)))
                .or_else(|| decode_as(WINDOWS_1252)),
        }
    }

    /// Whether a file that starts this way holds no text.
    pub fn is_binary(start: &[u8]) -> bool {
        let window = start.get(..BINARY_WINDOW).unwrap_or(start);
        Encoding::for_bom(start).is_none() && memchr::memchr(0, window).is_some()
    }

    pub fn as_str(&self) -> &str {
        &self.plain
    }

    /// The bytes of a file that holds `plain` in this text's place.
    pub fn encode(&self, plain: &str) -> Result<Vec<u8>> {
        to_bytes(&self.restyle(plain), self.encoding).with_context(|| {
            format!(
                "The file's encoding, {}, lacks some of the new characters. \
                 Write them as escapes, or convert the file to UTF-8 first.",
                self.encoding.name()
            )
        })
    }

    /// Gives `plain` this text's byte-order mark and line endings.
    pub(super) fn restyle(&self, plain: &str) -> String {
        let mut raw = match &self.endings {
            LineEndings::Lf => plain.into(),
            LineEndings::CrLf => plain.replace('\n', "\r\n"),
            LineEndings::Mixed(crlf) => self.with_mixed_endings(plain, crlf),
        };
        if self.has_bom {
            raw.insert(0, BOM);
        }
        raw
    }

    /// Kept lines keep their endings, and new ones take their neighbour's.
    fn with_mixed_endings(&self, plain: &str, crlf: &[bool]) -> String {
        let mut raw = String::with_capacity(plain.len() + crlf.len());
        // The old lines whose endings the next new lines take; the last serves all the rest.
        let mut sources = 0..1;
        let mut previous = ChangeTag::Equal;
        for change in LineDiff::new(&self.plain, plain).changes() {
            sources = match (change.old_index(), previous, change.tag()) {
                (Some(at), ChangeTag::Delete, ChangeTag::Delete) => sources.start..at + 1,
                (Some(at), ..) => at..at + 1,
                (None, ..) => sources,
            };
            previous = change.tag();
            if change.tag() == ChangeTag::Delete {
                continue;
            }
            let source = sources.next().unwrap_or(sources.end - 1);
            match change.value().strip_suffix('\n') {
                Some(body) if crlf.get(source).or(crlf.last()) == Some(&true) => {
                    raw.extend([body, "\r\n"])
                }
                _ => raw.push_str(change.value()),
            }
        }
        raw
    }

    pub(super) fn fingerprint(&self) -> Fingerprint {
        self.fingerprint
    }

    pub(super) fn is_utf8(&self) -> bool {
        self.encoding == UTF_8
    }

    pub(super) fn has_mixed_endings(&self) -> bool {
        matches!(self.endings, LineEndings::Mixed(_))
    }
}

fn guess_encoding(bytes: &[u8]) -> &'static Encoding {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    let sample = bytes.get(..Encoding::ascii_valid_up_to(bytes) + GUESS_WINDOW);
    detector.feed(sample.unwrap_or(bytes), sample.is_none());
    detector.guess(None, Utf8Detection::Deny)
}

/// `None` if the encoding lacks one of the characters.
fn to_bytes(raw: &str, encoding: &'static Encoding) -> Option<Vec<u8>> {
    if encoding == UTF_16LE {
        Some(raw.encode_utf16().flat_map(u16::to_le_bytes).collect())
    } else if encoding == UTF_16BE {
        Some(raw.encode_utf16().flat_map(u16::to_be_bytes).collect())
    } else {
        let (bytes, _, is_lossy) = encoding.encode(raw);
        (!is_lossy).then(|| bytes.into())
    }
}
