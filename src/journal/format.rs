//! A journal as JSON lines: a header, then entries, with the chunks of each reply or result before it.

use std::collections::HashMap;
use std::io::BufRead;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Chunk, Entries, Entry, EntryId, Event, migrate};
use crate::base::{json, text};
use crate::model::{Assistant, BlockContent};

const VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    pub version: u32,
    pub id: String,
    pub cwd: PathBuf,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub additional_directories: Vec<PathBuf>,
    pub created: jiff::Timestamp,
}

impl Header {
    /// The header of a new session, with a fresh id.
    pub fn new(cwd: &Path, additional_directories: &[PathBuf]) -> Self {
        Self {
            version: VERSION,
            id: super::store::new_id(cwd),
            cwd: cwd.into(),
            additional_directories: additional_directories.into(),
            created: jiff::Timestamp::now(),
        }
    }

    pub fn parse(line: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        const NOT_A_HEADER: &str = "line 1 is not the header of a kit session";
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        let Versioned { version } = serde_json::from_slice(line).context(NOT_A_HEADER)?;
        ensure!(
            version <= VERSION,
            "a newer kit wrote it, in format {version}; update kit to open it"
        );
        serde_json::from_slice(line).context(NOT_A_HEADER)
    }
}

/// All that could be read of a journal.
pub struct Stored {
    pub header: Header,
    pub entries: Entries,
    /// A reply that was still streaming.
    pub draft: Assistant,
    /// What the calls since the last reply showed while they ran, by their ids.
    pub output: HashMap<String, String>,
    /// The numbers of the lines that could not be read.
    pub damaged: Vec<usize>,
    /// The length of the file without a torn last line.
    pub whole_bytes: u64,
    /// The number of a half-written last line.
    pub torn: Option<usize>,
    pub ends_in_newline: bool,
}

impl Stored {
    pub fn read(mut file: impl BufRead) -> Result<Self> {
        let mut line = Vec::new();
        let whole_bytes = file.read_until(b'\n', &mut line)? as u64;
        let mut stored = Self {
            header: Header::parse(&line)?,
            entries: Entries::default(),
            draft: Assistant::default(),
            output: HashMap::new(),
            damaged: Vec::new(),
            whole_bytes,
            torn: None,
            ends_in_newline: line.ends_with(b"\n"),
        };

        let mut chunks = Vec::new();
        for number in 2.. {
            line.clear();
            if file.read_until(b'\n', &mut line)? == 0 {
                break;
            }
            // A crash can leave a run of zeros in front of a good record.
            let record = line.rsplit(|byte| *byte == 0).next().unwrap_or_default();
            let is_whole = line.ends_with(b"\n");
            let is_readable = if is_whole && Chunk::begins(record) {
                chunks.extend_from_slice(record);
                true
            } else {
                record.trim_ascii().is_empty() || stored.take_entry(record, &mut chunks)
            };
            if !is_readable && !is_whole {
                stored.torn = Some(number);
                break;
            }
            if !is_readable || record.len() < line.len() {
                stored.damaged.push(number);
            }
            stored.whole_bytes += line.len() as u64;
            stored.ends_in_newline = is_whole;
        }
        for line in chunks.split(|byte| *byte == b'\n') {
            match serde_json::from_slice(line) {
                Ok(Chunk::Text(text)) => stored.draft.append(BlockContent::Text(text.into())),
                Ok(Chunk::Thought(text)) => stored.draft.append(BlockContent::Thought(text.into())),
                Ok(Chunk::Output { call, text }) => {
                    *stored.output.entry(call.into()).or_default() += &text;
                }
                Err(_) => {}
            }
        }
        Ok(stored)
    }

    fn take_entry(&mut self, record: &[u8], chunks: &mut Vec<u8>) -> bool {
        let Some(mut entry) = serde_json::from_slice(record).ok().filter(is_sane) else {
            return false;
        };
        migrate::mark_plan_mode_note(&mut entry);
        if matches!(entry.event, Event::Reply { .. }) {
            chunks.clear();
        }
        self.entries.push(entry);
        true
    }

    pub fn damage_notice(&self) -> Option<String> {
        let skipped = self.damaged.first().map(|first| {
            let lines = text::count(self.damaged.len(), "damaged line");
            format!(
                "Skipped {lines} of this session's journal, from line {first}. The rest is intact."
            )
        });
        skipped.or_else(|| {
            self.torn
                .map(|_| "Dropped the half-written last line of this session's journal.".into())
        })
    }
}

/// Damage can leave valid JSON that would spoil all that follows: an id with no room above it, or a
/// call that no provider would take back.
fn is_sane(entry: &Entry) -> bool {
    let has_bad_call = matches!(&entry.event, Event::Reply { message, .. }
        if message.calls().any(|call| !call.arguments.is_object()));
    entry.id < EntryId::MAX / 2 && !has_bad_call
}

/// A whole journal, without chunks.
pub fn render(header: &Header, entries: &Entries) -> Result<String> {
    let mut lines = line(header)?;
    for entry in entries.all() {
        lines += &line(entry)?;
    }
    Ok(lines)
}

pub fn line(record: &impl Serialize) -> Result<String> {
    let line = serde_json::to_string(record)? + "\n";
    // serde_json writes any depth, but would refuse to read the line back.
    ensure!(
        !json::is_too_deep(&line),
        "cannot store a value that nests to the limit of 128 levels"
    );
    Ok(line)
}
