//! What a file holds just now, given that the disk and an editor's buffer can differ.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail};

use super::{BufferState, Files, MAX_FILE, Text, disk, offload};

/// How long after a change on disk an editor may still be about to notice it.
const RELOAD_TIME: Duration = Duration::from_millis(500);
const RELOAD_POLL: Duration = Duration::from_millis(100);

/// What is at a path.
pub enum Found {
    Folder,
    /// Larger than [`MAX_FILE`], and not read yet.
    Huge(File),
    /// A file, or the absence of one.
    Version(Box<Version>),
}

/// A file at one moment, on the disk and in the editor.
pub struct Version {
    pub path: PathBuf,
    pub buffer_state: BufferState,
    pub(super) disk: Option<Vec<u8>>,
    modified: Option<SystemTime>,
    /// The text of `disk`, unless that is binary.
    pub(super) saved: Option<Text>,
    /// Present if the editor serves this file.
    pub(super) buffer: Option<Text>,
}

impl Version {
    pub fn exists(&self) -> bool {
        self.disk.is_some() || self.buffer.is_some()
    }

    /// The newer of the disk's text and the editor's. `None` for a binary or missing file.
    pub fn text(&self) -> Option<&Text> {
        if self.is_unsaved() { self.buffer.as_ref() } else { self.saved.as_ref() }
    }

    pub fn disk_bytes(&self) -> &[u8] {
        self.disk.as_deref().unwrap_or_default()
    }

    pub fn is_unsaved(&self) -> bool {
        !matches!(self.buffer_state, BufferState::Same | BufferState::Lagging)
    }

    /// What the disk would hold if the editor saved now.
    pub(super) fn bytes(&self) -> Result<Option<Vec<u8>>> {
        match self.text().filter(|_| self.is_unsaved()) {
            Some(buffer) => self.encode(buffer.as_str()).map(Some),
            None => Ok(self.disk.clone()),
        }
    }

    /// `plain` in the encoding and line endings of the file on disk.
    pub(super) fn encode(&self, plain: &str) -> Result<Vec<u8>> {
        self.saved.as_ref().map_or_else(|| Ok(plain.into()), |saved| saved.encode(plain))
    }
}

impl Files {
    /// Looks at a resolved path on the disk and, for text, in the editor.
    pub async fn look(&self, path: &Path) -> Result<Found> {
        let mut found = self.look_on_disk(path).await?;
        if let Found::Version(version) = &mut found {
            self.add_buffer(version).await;
        }
        Ok(found)
    }

    /// Looks at a path that is about to be changed.
    pub(super) async fn version(&self, path: &Path) -> Result<Version> {
        let mut version = self.version_on_disk(path).await?;
        self.add_buffer(&mut version).await;
        Ok(version)
    }

    pub(super) async fn version_on_disk(&self, path: &Path) -> Result<Version> {
        let name = self.name(path);
        match self.look_on_disk(path).await? {
            Found::Folder => bail!("{name} is a folder. Give the path of a file."),
            Found::Huge(_) => {
                bail!("{name} is larger than the limit of {} MiB for changes.", MAX_FILE >> 20)
            }
            Found::Version(version) => Ok(*version),
        }
    }

    async fn look_on_disk(&self, path: &Path) -> Result<Found> {
        let cannot_read = || format!("Cannot read {}", self.name(path));
        let (disk, saved, modified) = match disk::open(path).with_context(cannot_read)? {
            None => (None, None, None),
            Some((_, metadata)) if metadata.is_dir() => return Ok(Found::Folder),
            Some((file, metadata)) if metadata.len() > MAX_FILE as u64 => {
                return Ok(Found::Huge(file));
            }
            Some((file, metadata)) => offload(move || {
                let bytes = disk::read(&file, &metadata)?;
                let saved = Text::decode(&bytes);
                Ok((Some(bytes), saved, metadata.modified().ok()))
            })
            .await
            .with_context(cannot_read)?,
        };
        let buffer_state = BufferState::Same;
        let version =
            Version { path: path.into(), buffer_state, disk, modified, saved, buffer: None };
        Ok(Found::Version(version.into()))
    }

    /// Adds the editor's text, if there is an editor and it serves this file.
    async fn add_buffer(&self, version: &mut Version) {
        let Some(editor) = self.workspace.editor.files() else { return };
        let (path, last) = (self.editor_path(&version.path), self.buffers.last(&version.path));
        // Editors invent text for missing files, and some decode every file as UTF-8.
        let can_be_trusted = match &version.disk {
            Some(_) => version.saved.as_ref().is_some_and(Text::is_utf8),
            None => last.is_some_and(|last| last.disk.is_none()),
        };
        if !can_be_trusted || path.to_str().is_none() {
            return;
        }
        let disk = version.saved.as_ref().map(Text::fingerprint);
        let disk_changed = last.is_none_or(|last| last.disk != disk);
        let age = || version.modified?.elapsed().ok();
        let may_yet_reload = || disk_changed && age().is_some_and(|age| age < RELOAD_TIME);
        let buffer = loop {
            let Ok(buffer) = editor.read(&path).await.map(Text::new) else { return };
            if Some(buffer.fingerprint()) == disk || !may_yet_reload() {
                break buffer;
            }
            tokio::time::sleep(RELOAD_POLL).await;
        };
        if disk.is_none() && buffer.as_str().is_empty() {
            return;
        }
        version.buffer_state = self.buffers.observe(&version.path, buffer.fingerprint(), disk);
        version.buffer = Some(buffer);
    }
}
