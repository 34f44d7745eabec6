//! Splitting a body into events. Servers mislabel their bodies and ignore `stream`, so the bytes
//! decide between server-sent events, JSON lines and one JSON document.

use super::{Cause, ProviderError};
use crate::base::text::mend_surrogates;

pub const MAX_REPLY_BYTES: usize = 64 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Framing {
    /// Events, unless the body turns out to be a document.
    Undecided,
    Events,
    Lines,
    Document,
}

pub struct Framer {
    framing: Framing,
    /// The line so far, or the whole of a document.
    line: Vec<u8>,
    /// The `data:` lines of the event so far.
    data: Vec<u8>,
}

type Sink<'a> = dyn FnMut(&str) -> Result<(), ProviderError> + 'a;

impl Framer {
    pub fn new(framing: Framing) -> Self {
        Self { framing, line: Vec::new(), data: Vec::new() }
    }

    pub fn feed(&mut self, mut bytes: &[u8], sink: &mut Sink) -> Result<(), ProviderError> {
        if self.framing == Framing::Undecided {
            // White space keeps some connections alive; the other bytes are a byte order mark.
            let start = bytes.iter().position(u8::is_ascii_graphic).unwrap_or(bytes.len());
            bytes = &bytes[start..];
            self.framing = match bytes.first() {
                None => Framing::Undecided,
                Some(b'{' | b'[' | b'<') => Framing::Document,
                Some(_) => Framing::Events,
            };
        }
        while self.framing != Framing::Document
            && let Some(end) = memchr::memchr(b'\n', bytes)
        {
            self.line.extend_from_slice(&bytes[..end]);
            self.end_line(sink)?;
            bytes = &bytes[end + 1..];
        }
        self.line.extend_from_slice(bytes);
        if self.line.len() + self.data.len() > MAX_REPLY_BYTES {
            return Err(too_long());
        }
        Ok(())
    }

    pub fn finish(&mut self, sink: &mut Sink) -> Result<(), ProviderError> {
        self.end_line(sink)?;
        self.dispatch(sink)
    }

    fn end_line(&mut self, sink: &mut Sink) -> Result<(), ProviderError> {
        let line = self.line.trim_ascii();
        let is_last = self.framing != Framing::Events || line.is_empty();
        if let Some(data) = if is_last { Some(line) } else { line.strip_prefix(b"data:") } {
            self.data.extend_from_slice(data);
        }
        self.line.clear();
        if is_last { self.dispatch(sink) } else { Ok(()) }
    }

    fn dispatch(&mut self, sink: &mut Sink) -> Result<(), ProviderError> {
        let data = self.data.trim_ascii();
        if !data.is_empty() {
            // Checking is several times faster than the lossy conversion.
            let event =
                str::from_utf8(data).map_or_else(|_| String::from_utf8_lossy(data), Into::into);
            sink(&mend_surrogates(&event))?;
        }
        self.data.clear();
        Ok(())
    }
}

pub fn too_long() -> ProviderError {
    ProviderError::new(
        Cause::Invalid,
        format!("the reply is longer than {} MiB", MAX_REPLY_BYTES >> 20),
    )
}
