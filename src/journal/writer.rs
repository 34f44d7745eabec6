//! The one process that holds a journal's lock appends to it.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::{BufReader, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

use super::format::{self, Stored};
use super::{Chunk, Entries, Entry, Event, Header, store};
use crate::base::Mask;
use crate::platform::files::{create_private_dir, private_file};

pub struct Writer {
    path: PathBuf,
    file: Option<File>,
    length: u64,
    mask: Mask,
    /// The end of the streamed text, for finding a key that goes on in the next chunk.
    recent_chunks: String,
}

impl Writer {
    pub fn unopened(path: PathBuf) -> Self {
        Self { path, file: None, length: 0, mask: Mask::default(), recent_chunks: String::new() }
    }

    pub fn open(path: PathBuf) -> Result<(Self, Stored)> {
        let cannot_open = || format!("cannot open {}", path.display());
        let file =
            OpenOptions::new().read(true).append(true).open(&path).with_context(cannot_open)?;
        lock(&file)?;
        let stored =
            Stored::read(BufReader::with_capacity(1 << 16, &file)).with_context(cannot_open)?;
        if stored.torn.is_some() {
            file.set_len(stored.whole_bytes).with_context(cannot_open)?;
        }
        let mut writer =
            Self { file: Some(file), length: stored.whole_bytes, ..Self::unopened(path) };
        if !stored.ends_in_newline {
            writer.write("\n")?;
        }
        if let Some(title) = stored.entries.title()
            && !store::title_path(&writer.path).exists()
        {
            writer.note_title(title);
        }
        Ok((writer, stored))
    }

    /// The file gets its name only once it is whole and locked.
    pub fn create(&mut self, header: &Header, entries: &Entries) -> Result<()> {
        let content = self.mask.apply(format::render(header, entries)?);
        let create = || {
            let folder = self.path.parent().unwrap_or(Path::new("."));
            create_private_dir(folder)?;
            let mut draft = tempfile::Builder::new().append(true).tempfile_in(folder)?;
            lock(draft.as_file())?;
            draft.write_all(content.as_bytes())?;
            anyhow::Ok(draft.persist_noclobber(&self.path)?)
        };
        self.file = Some(create().map_err(|error| self.cannot_save(error))?);
        self.length = content.len() as u64;
        if let Some(title) = entries.title() {
            self.note_title(title);
        }
        Ok(())
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn is_open(&self) -> bool {
        self.file.is_some()
    }

    pub fn redact(&mut self, secrets: &[String]) {
        self.mask.add(secrets);
    }

    /// Does nothing until the file is created, which writes every entry so far.
    pub fn append(&mut self, entry: &Entry) -> Result<()> {
        if matches!(entry.event, Event::Reply { .. } | Event::Result { .. }) {
            self.recent_chunks.clear();
        }
        self.write(&self.mask.apply(format::line(entry)?))
    }

    /// A key can be spread over several chunks, so no more than half of one is ever written.
    pub fn append_chunk(&mut self, mut chunk: Chunk<'_>) -> Result<()> {
        let (Chunk::Text(more) | Chunk::Thought(more) | Chunk::Output { text: more, .. }) =
            &mut chunk;
        if let Some(truncated) = self.mask.truncate_chunk(more, &mut self.recent_chunks) {
            *more = truncated.into();
        }
        self.write(&self.mask.apply(format::line(&chunk)?))
    }

    /// Listings read this copy, so that they need not read the journal. Opening it makes the copy
    /// again, so a failure here loses nothing.
    pub fn note_title(&self, title: &str) {
        let mut options = private_file();
        options.write(true).create(true).truncate(true);
        if let Some(Ok(mut file)) =
            self.is_open().then(|| options.open(store::title_path(&self.path)))
        {
            let _ = file.write_all(self.mask.apply(title).as_bytes());
        }
    }

    fn write(&mut self, line: &str) -> Result<()> {
        let Some(file) = &mut self.file else { return Ok(()) };
        if let Err(error) = file.write_all(line.as_bytes()) {
            // Half a line would spoil the next one too.
            let _ = file.set_len(self.length);
            return Err(self.cannot_save(error.into()));
        }
        self.length += line.len() as u64;
        Ok(())
    }

    fn cannot_save(&self, cause: anyhow::Error) -> anyhow::Error {
        let (path, cause) = (self.path.display(), cause.root_cause());
        anyhow!(
            "cannot save the session to {path}: {cause}. Make room or allow writing there, or use --no-session"
        )
    }
}

/// The lock dies with the process.
pub fn lock(file: &File) -> Result<()> {
    file.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => {
            anyhow!("this session is open in another kit process; close it there first")
        }
        TryLockError::Error(error) => anyhow!(error).context("cannot lock the session"),
    })
}
