//! What a file holds just now, given that the disk and an editor's buffer can differ.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail};

use super::{Files, Fingerprint, MAX_FILE, Text, disk, offload_if_large};

/// How long after a change on disk an editor may still be about to notice it.
const RELOAD_TIME: Duration = Duration::from_millis(500);
const RELOAD_POLL: Duration = Duration::from_millis(100);

pub enum Found {
    Folder,
    /// Larger than [`MAX_FILE`], and not read yet.
    Huge(File),
    /// A file, or the absence of one.
    Version(Box<Version>),
}

pub struct Version {
    pub path: PathBuf,
    pub standing: Standing,
    pub(super) disk: Option<Vec<u8>>,
    /// The text of `disk`, unless that is binary.
    pub(super) saved: Option<Text>,
    /// Present if the editor serves this file.
    pub(super) buffer: Option<Text>,
}

/// How the editor's buffer stands to the disk.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    Same,
    /// The buffer has not caught up with the disk.
    Lagging,
    /// The buffer has edits that the disk lacks.
    Unsaved,
    /// Both have changed since the last look. Most often, the user saved and typed on.
    Diverged,
    /// The disk changed under unsaved edits.
    Conflict,
}

/// The last look at a file through the editor.
#[derive(Clone, Copy)]
pub(super) struct Sighting {
    buffer: Fingerprint,
    disk: Option<Fingerprint>,
    standing: Standing,
}

impl Version {
    pub fn exists(&self) -> bool {
        self.disk.is_some() || self.buffer.is_some()
    }

    /// `None` for a binary or missing file.
    pub fn text(&self) -> Option<&Text> {
        if self.is_unsaved() { self.buffer.as_ref() } else { self.saved.as_ref() }
    }

    pub fn disk_bytes(&self) -> &[u8] {
        self.disk.as_deref().unwrap_or_default()
    }

    pub fn is_unsaved(&self) -> bool {
        !matches!(self.standing, Standing::Same | Standing::Lagging)
    }

    /// What the disk would hold if the editor saved now.
    pub(super) fn bytes(&self) -> Result<Option<Vec<u8>>> {
        match self.text().filter(|_| self.is_unsaved()) {
            Some(buffer) => self.encode(buffer.as_str()).map(Some),
            None => Ok(self.disk.clone()),
        }
    }

    pub(super) fn encode(&self, plain: &str) -> Result<Vec<u8>> {
        self.saved.as_ref().map_or_else(|| Ok(plain.into()), |saved| saved.encode(plain))
    }
}

impl Files {
    /// Looks at a resolved path on the disk and, for text, in the editor.
    pub async fn look(&self, path: &Path) -> Result<Found> {
        let cannot_read = || format!("Cannot read {}", self.name(path));
        let (disk, saved, modified) = match disk::open(path).with_context(cannot_read)? {
            None => (None, None, None),
            Some((_, metadata)) if metadata.is_dir() => return Ok(Found::Folder),
            Some((file, metadata)) if metadata.len() > MAX_FILE as u64 => {
                return Ok(Found::Huge(file));
            }
            Some((file, metadata)) => offload_if_large(metadata.len() as usize, move || {
                let bytes = disk::read(&file, &metadata)?;
                let saved = Text::decode(&bytes);
                Ok((Some(bytes), saved, metadata.modified().ok()))
            })
            .await
            .with_context(cannot_read)?,
        };
        let mut version =
            Version { path: path.into(), standing: Standing::Same, disk, saved, buffer: None };
        self.consult_editor(&mut version, modified).await;
        Ok(Found::Version(version.into()))
    }

    /// Looks at a path that is about to be changed.
    pub(super) async fn version(&self, path: &Path) -> Result<Version> {
        let name = self.name(path);
        match self.look(path).await? {
            Found::Folder => bail!("{name} is a folder. Give the path of a file."),
            Found::Huge(_) => {
                bail!("{name} is larger than the limit of {} MiB for changes.", MAX_FILE >> 20)
            }
            Found::Version(version) => Ok(*version),
        }
    }

    /// kit has written the file, so a buffer that stays as it was is merely behind.
    pub(super) fn expect_reload(&self, path: &Path) {
        if let Some(sighting) = self.sightings.lock().get_mut(path) {
            sighting.standing = Standing::Lagging;
        }
    }

    /// The editor has taken a new file, and may hold it without saving it.
    pub(super) fn expect_buffer(&self, path: &Path) {
        let nothing =
            Sighting { buffer: Fingerprint::of(""), disk: None, standing: Standing::Same };
        self.sightings.lock().insert(path.into(), nothing);
    }

    async fn consult_editor(&self, version: &mut Version, modified: Option<SystemTime>) {
        let Some(editor) = self.workspace.editor.files() else { return };
        let last = self.sightings.lock().get(&version.path).copied();
        // Editors invent text for missing files, and some decode every file as UTF-8.
        let can_be_trusted = match &version.disk {
            Some(_) => version.saved.as_ref().is_some_and(Text::is_utf8),
            None => last.is_some_and(|last| last.disk.is_none()),
        };
        if !can_be_trusted {
            return;
        }
        let disk = version.saved.as_ref().map(Text::fingerprint);
        let path = self.editor_path(&version.path);
        let may_reload =
            || modified.is_some_and(|at| at.elapsed().is_ok_and(|age| age < RELOAD_TIME));
        let buffer = loop {
            let Ok(buffer) = editor.read(&path).await.map(Text::new) else { return };
            let is_news = last.is_none_or(|last| last.disk != disk);
            if Some(buffer.fingerprint()) == disk || !is_news || !may_reload() {
                break buffer;
            }
            tokio::time::sleep(RELOAD_POLL).await;
        };
        if disk.is_none() && buffer.as_str().is_empty() {
            return;
        }
        version.standing = standing(last, buffer.fingerprint(), disk);
        let sighting = Sighting { buffer: buffer.fingerprint(), disk, standing: version.standing };
        self.sightings.lock().insert(version.path.clone(), sighting);
        version.buffer = Some(buffer);
    }
}

/// Which side has moved since the last look tells unsaved edits from a lagging buffer.
fn standing(last: Option<Sighting>, buffer: Fingerprint, disk: Option<Fingerprint>) -> Standing {
    use Standing::{Conflict, Diverged, Lagging, Same, Unsaved};
    let last = match last {
        _ if Some(buffer) == disk => return Same,
        None => return Unsaved,
        Some(last) => last,
    };
    match (buffer != last.buffer, disk != last.disk, last.standing) {
        (false, _, Same | Lagging) => Lagging,
        (true, _, _) if Some(buffer) == last.disk => Lagging,
        (false, true, _) | (_, false, Conflict) => Conflict,
        (_, false, _) => Unsaved,
        (true, true, _) => Diverged,
    }
}
