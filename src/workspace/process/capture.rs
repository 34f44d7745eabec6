//! A command's output, kept in bounded memory and made fit to read: a [`Capture`] for the model,
//! and [`LiveOutput`] for the user.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::base::text;
use crate::platform::files::create_private_dir;

const MAX_SAVED: u64 = 32 << 20;
const MAX_LIVE: usize = 64 << 10;
const ESCAPE: u8 = 0x1b;

/// The output since it was last taken. Past the limit, only its two ends stay in memory, and the
/// whole goes to a file in `folder`.
pub struct Capture {
    limit: usize,
    folder: PathBuf,
    head: Vec<u8>,
    tail: Vec<u8>,
    total: u64,
    saved: Option<io::Result<(File, PathBuf)>>,
}

/// The output that the user has yet to see. If too much piles up, the oldest is skipped.
#[derive(Default)]
pub struct LiveOutput {
    bytes: Vec<u8>,
    skipped: bool,
}

impl Capture {
    pub fn new(limit: usize, folder: PathBuf) -> Self {
        Self { limit, folder, head: Vec::new(), tail: Vec::new(), total: 0, saved: None }
    }

    pub fn is_empty(&self) -> bool {
        self.total == 0
    }

    pub fn push(&mut self, bytes: &[u8]) {
        if self.saved.is_none() && self.head.len() + bytes.len() > self.limit {
            self.saved = Some(save(&self.folder, &self.head));
            self.tail = self.head.split_off(self.head.len().min(self.limit / 2));
        }
        let room = MAX_SAVED.saturating_sub(self.total).min(bytes.len() as u64) as usize;
        if let Some(Ok((file, _))) = &mut self.saved
            && let Err(error) = file.write_all(&bytes[..room])
        {
            self.saved = Some(Err(error));
        }
        let head_limit = if self.saved.is_some() { self.limit / 2 } else { self.limit };
        let (start, rest) = bytes.split_at((head_limit - self.head.len()).min(bytes.len()));
        self.head.extend(start);
        keep_last(&mut self.tail, rest, self.limit / 2);
        self.total += bytes.len() as u64;
    }

    pub fn take(&mut self) -> String {
        let fresh = Self::new(self.limit, self.folder.clone());
        let Self { limit, folder, head, tail, total, saved } = std::mem::replace(self, fresh);
        let is_text = !is_binary(&head);
        if is_text && saved.is_none() {
            return text::elide(&clean(&head), limit).into_owned();
        }
        let location = match saved.unwrap_or_else(|| save(&folder, &head)) {
            Ok((_, path)) if total > MAX_SAVED => {
                format!("the first {} MiB are in {}", MAX_SAVED >> 20, path.display())
            }
            Ok((_, path)) => format!("the full output is in {}", path.display()),
            Err(error) => format!("it could not be saved: {error}"),
        };
        if !is_text && (tail.is_empty() || is_binary(&tail)) {
            return format!("[{total} bytes of binary output; {location}]");
        }
        let readable = |bytes: &[u8]| if is_binary(bytes) { String::new() } else { clean(bytes) };
        let (start, end) = (readable(&head), readable(&tail));
        let (start, end) = (text::head(&start, limit / 2), text::tail(&end, limit / 2));
        // A cut line would mislead, so it is dropped, unless there is nothing else to show.
        let start = start.rsplit_once('\n').map_or(start, |(whole, _)| whole);
        let end =
            end.split_once('\n').map(|(_, rest)| rest).filter(|r| !r.is_empty()).unwrap_or(end);
        format!("{start}\n[… middle left out of {total} bytes; {location} …]\n{end}")
    }
}

impl LiveOutput {
    pub fn push(&mut self, bytes: &[u8]) {
        self.skipped |= self.bytes.len() + bytes.len() > MAX_LIVE;
        keep_last(&mut self.bytes, bytes, MAX_LIVE);
    }

    /// While `more_follows`, half a character or escape code waits for its other half.
    pub fn take(&mut self, more_follows: bool) -> String {
        let whole = if more_follows { whole_length(&self.bytes) } else { self.bytes.len() };
        let bytes: Vec<u8> = self.bytes.drain(..whole).collect();
        let gap = if std::mem::take(&mut self.skipped) { "\n[…]\n" } else { "" };
        if is_binary(&bytes) { "[binary output]\n".into() } else { gap.to_owned() + &clean(&bytes) }
    }
}

/// The length of `bytes` without an unfinished character or escape code at their end.
fn whole_length(bytes: &[u8]) -> usize {
    let recent = bytes.len().saturating_sub(32);
    match memchr::memrchr(ESCAPE, &bytes[recent..]).map(|at| recent + at) {
        Some(at) if !bytes[at..].iter().any(u8::is_ascii_alphabetic) => at,
        _ => bytes.len() - bytes[recent..].utf8_chunks().last().map_or(0, |c| c.invalid().len()),
    }
}

fn keep_last(kept: &mut Vec<u8>, more: &[u8], limit: usize) {
    let more = &more[more.len().saturating_sub(limit)..];
    kept.drain(..(kept.len() + more.len()).saturating_sub(limit));
    kept.extend(more);
}

fn save(folder: &Path, start: &[u8]) -> io::Result<(File, PathBuf)> {
    create_private_dir(folder)?;
    let file = tempfile::Builder::new().prefix("output-").suffix(".txt").tempfile_in(folder)?;
    let (mut file, path) = file.keep()?;
    file.write_all(start)?;
    Ok((file, path))
}

/// Goes by the share of control bytes. Invalid UTF-8 is no sign, since text in a legacy encoding
/// has that, and nor are a few NULs, as from `find -print0`.
fn is_binary(bytes: &[u8]) -> bool {
    let sample = &bytes[..bytes.len().min(4096)];
    let count = |wanted: fn(u8) -> bool| sample.iter().filter(|byte| wanted(**byte)).count();
    let controls = count(|byte| matches!(byte, 1..=6 | 0x10..=0x1a | 0x1c..=0x1f));
    sample.len() >= 32 && (controls * 32 > sample.len() || count(|b| b == 0) * 3 > sample.len())
}

/// What a screen would be left showing, without colours.
fn clean(bytes: &[u8]) -> String {
    let decoded = String::from_utf8_lossy(bytes);
    let is_noise = |c: char| c.is_control() && !matches!(c, '\n' | '\t' | '\0');
    let mut plain = String::with_capacity(decoded.len());
    for line in decoded.split_inclusive('\n') {
        if !line.contains(is_noise) {
            plain.push_str(line);
            continue;
        }
        let redraws = line.trim_end_matches('\n').rsplit('\r');
        let last = redraws.map(without_escapes).find(|drawn| !drawn.is_empty());
        plain.extend(last.unwrap_or_default().chars().filter(|c| !is_noise(*c)));
        if line.ends_with('\n') {
            plain.push('\n');
        }
    }
    text::printable(&plain).into_owned()
}

fn without_escapes(text: &str) -> String {
    if !text.as_bytes().contains(&ESCAPE) {
        return text.into();
    }
    // The library would drop tabs too.
    text.split('\t').map(strip_ansi_escapes::strip_str).collect::<Vec<_>>().join("\t")
}
