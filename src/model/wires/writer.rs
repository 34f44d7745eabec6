//! Writes JSON straight into a request's bytes, so that a long history costs about one copy.
//!
//! A value is written with a comma after it, which the closing bracket replaces. `None`, and an
//! `object!` or `list` with nothing in it, write nothing at all: providers reject `null` and `[]`.

use std::borrow::Cow;

use serde_json::Value;

use crate::model::Media;

pub struct Out {
    bytes: Vec<u8>,
    spare: Vec<u8>,
}

/// Writes any number of values, but at most one if it is a field's.
pub trait Json {
    fn write(self, out: &mut Out);
}

macro_rules! object {
    ($($key:tt: $value:expr),* $(,)?) => {
        move |out: &mut Out| out.enclose(*b"{}", |out: &mut Out| { $(out.field($key, $value);)* })
    };
}

pub fn document(capacity: usize, root: impl Json) -> Vec<u8> {
    let mut out = Out { bytes: Vec::with_capacity(capacity), spare: Vec::new() };
    out.put(root);
    out.bytes.pop();
    out.bytes
}

pub fn array(items: impl Json) -> impl Json {
    move |out: &mut Out| out.enclose(*b"[]", items)
}

/// An array of whatever `write` makes of the items.
pub fn list<T>(
    items: impl IntoIterator<Item = T>,
    mut write: impl FnMut(T, &mut Out),
) -> impl Json {
    array(move |out: &mut Out| items.into_iter().for_each(|item| write(item, out)))
}

/// One string.
pub fn joined<'a>(texts: impl IntoIterator<Item = &'a str>, separator: &str) -> impl Json {
    move |out: &mut Out| {
        out.bytes.push(b'"');
        for (at, text) in texts.into_iter().enumerate() {
            if at > 0 {
                out.escape(separator.as_bytes());
            }
            out.escape(text.as_bytes());
        }
        out.bytes.extend_from_slice(b"\",");
    }
}

pub fn data_url(media: &Media) -> impl Json {
    joined(["data:", media.mime.as_str(), ";base64,", media.data.as_str()], "")
}

/// A string that holds the value's JSON.
pub fn encoded(value: &Value) -> impl Json {
    move |out: &mut Out| {
        let (start, mut inner) = (out.bytes.len(), std::mem::take(&mut out.spare));
        out.put(value);
        out.bytes.pop();
        inner.clear();
        inner.extend_from_slice(&out.bytes[start..]);
        out.bytes.truncate(start);
        out.string(&inner, b',');
        out.spare = inner;
    }
}

impl Out {
    pub fn put(&mut self, json: impl Json) {
        json.write(self);
    }

    /// `key` is one of kit's own words, which need no escapes.
    pub fn field(&mut self, key: &'static str, value: impl Json) {
        let start = self.bytes.len();
        let value_start = self.key(key);
        self.put(value);
        if self.bytes.len() == value_start {
            self.bytes.truncate(start);
        }
    }

    /// Adds a field to the object that has just been written.
    pub fn amend(&mut self, key: &'static str, value: impl Json) {
        if self.bytes.ends_with(b"},") {
            self.bytes.truncate(self.bytes.len() - 2);
            self.bytes.push(b',');
            self.field(key, value);
            self.close(b'}');
        }
    }

    pub fn enclose(&mut self, [opener, closer]: [u8; 2], inside: impl Json) {
        self.bytes.push(opener);
        self.put(inside);
        self.close(closer);
    }

    /// Takes back the last comma, or the opening bracket if nothing has followed it.
    fn close(&mut self, closer: u8) {
        if self.bytes.pop() == Some(b',') {
            self.bytes.extend_from_slice(&[closer, b',']);
        }
    }

    fn key(&mut self, key: &str) -> usize {
        self.bytes.push(b'"');
        self.bytes.extend_from_slice(key.as_bytes());
        self.bytes.extend_from_slice(b"\":");
        self.bytes.len()
    }

    fn string(&mut self, text: &[u8], follower: u8) {
        self.bytes.push(b'"');
        self.escape(text);
        self.bytes.extend_from_slice(&[b'"', follower]);
    }

    fn escape(&mut self, mut text: &[u8]) {
        loop {
            let (plain, rest) = text.split_at(plain_length(text));
            self.bytes.extend_from_slice(plain);
            let Some((&byte, rest)) = rest.split_first() else { return };
            match byte {
                b'"' | b'\\' => self.bytes.extend_from_slice(&[b'\\', byte]),
                b'\n' => self.bytes.extend_from_slice(b"\\n"),
                b'\t' => self.bytes.extend_from_slice(b"\\t"),
                b'\r' => self.bytes.extend_from_slice(b"\\r"),
                _ => {
                    let digit = |half: u8| b"0123456789abcdef"[usize::from(half)];
                    self.bytes.extend_from_slice(b"\\u00");
                    self.bytes.extend_from_slice(&[digit(byte >> 4), digit(byte & 15)]);
                }
            }
            text = rest;
        }
    }
}

/// How many bytes come before the first that needs an escape. It tests eight at a time, where
/// serde_json tests one, and that is most of the work of a request.
fn plain_length(text: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 255;
    let (words, rest) = text.as_chunks::<8>();
    for (at, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        // Subtracting sets the top bit of each byte that is below the limit.
        let below = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit));
        let equal = |byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
        let found = (below(word, b' ') | equal(b'"') | equal(b'\\')) & !word & (ONES << 7);
        if found != 0 {
            return at * 8 + found.trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8 + rest.iter().take_while(|byte| !matches!(byte, ..b' ' | b'"' | b'\\')).count()
}

impl<F: FnOnce(&mut Out)> Json for F {
    fn write(self, out: &mut Out) {
        self(out);
    }
}

impl<T: Json> Json for Option<T> {
    fn write(self, out: &mut Out) {
        if let Some(json) = self {
            out.put(json);
        }
    }
}

/// Written as it is, with its nulls and its empty arrays and objects.
impl Json for &Value {
    fn write(self, out: &mut Out) {
        match self {
            Value::String(text) => out.put(text),
            Value::Array(items) if !items.is_empty() => out.put(list(items, Json::write)),
            Value::Object(fields) if !fields.is_empty() => out.enclose(*b"{}", |out: &mut Out| {
                for (key, value) in fields {
                    out.string(key.as_bytes(), b':');
                    out.put(value);
                }
            }),
            // Writing to memory cannot fail.
            plain => {
                let _ = serde_json::to_writer(&mut out.bytes, plain);
                out.bytes.push(b',');
            }
        }
    }
}

macro_rules! write_as {
    ($convert:expr => $($kind:ty),*) => {$(
        impl Json for $kind {
            fn write(self, out: &mut Out) {
                $convert(self, out)
            }
        }
    )*};
}

write_as!(text => &str, &String, String, Cow<'_, str>);
write_as!(scalar => bool, u64, f64);

fn text(text: impl AsRef<str>, out: &mut Out) {
    out.string(text.as_ref().as_bytes(), b',');
}

fn scalar(scalar: impl Into<Value>, out: &mut Out) {
    out.put(&scalar.into());
}
