//! The folder of sessions: `ID.jsonl`, a copy of its title in `ID.title`, and its files in `ID/`.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::format::Stored;
use super::{Header, writer};
use crate::base::{Environment, files, text};
use crate::config::Config;

const MAX_HEADER: u64 = 1 << 20;

#[derive(Clone)]
pub struct Store {
    folder: PathBuf,
}

pub struct Summary {
    pub header: Header,
    pub title: Option<String>,
    pub updated: Timestamp,
}

#[derive(Debug, thiserror::Error)]
#[error("there is no session {0:?}; `kit sessions` lists the stored ones")]
pub struct UnknownSession(pub String);

impl Store {
    pub fn of_user(env: &Environment) -> Self {
        Self::at(env.data_dir().join("sessions"))
    }

    /// `None` if sessions are not to be stored.
    pub fn for_config(config: &Config) -> Option<Self> {
        (!config.settings.no_session).then(|| Self::of_user(&config.env))
    }

    pub fn at(folder: PathBuf) -> Self {
        Self { folder }
    }

    /// Where a session keeps its snapshots, long output and subagents.
    pub fn storage(&self, id: &str) -> PathBuf {
        self.folder.join(id)
    }

    pub(super) fn journal_path(&self, id: &str) -> PathBuf {
        self.folder.join(format!("{id}.jsonl"))
    }

    /// The path of a stored journal. An id from outside can never lead out of the folder.
    pub fn find(&self, id: &str) -> Result<PathBuf, UnknownSession> {
        let is_name = !id.is_empty()
            && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        let path = Some(self.journal_path(id)).filter(|path| is_name && path.is_file());
        path.ok_or_else(|| UnknownSession(text::one_line(id, 80)))
    }

    /// Reads a session without taking its lock.
    pub fn read(&self, id: &str) -> Result<Stored> {
        let path = self.find(id)?;
        let read = || Stored::read(BufReader::new(File::open(&path)?));
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    /// The sessions of one folder or of all, newest first, from just after `after` in that order.
    /// Each is opened only when the iterator reaches it, and only its first line is read.
    pub fn list(
        &self,
        cwd: Option<&Path>,
        after: Option<(Timestamp, String)>,
    ) -> Result<impl Iterator<Item = Summary>> {
        let listing = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            listing => {
                Some(listing.with_context(|| format!("cannot list {}", self.folder.display()))?)
            }
        };
        let tag = cwd.map(folder_tag).unwrap_or_default();
        let dated = listing.into_iter().flatten().flatten().filter_map(|file| {
            let name = file.file_name();
            let id = name.to_str()?.strip_suffix(".jsonl").filter(|id| id.starts_with(&tag))?;
            Some((Timestamp::try_from(file.metadata().ok()?.modified().ok()?).ok()?, id.to_owned()))
        });
        let mut dated: Vec<_> = dated
            .filter(|key| after.as_ref().is_none_or(|after| key < after))
            .map(Reverse)
            .collect();
        dated.sort_unstable();
        let summaries =
            dated.into_iter().filter_map(|Reverse((updated, id))| self.summary(id, updated));
        Ok(summaries.filter(move |summary| cwd.is_none_or(|cwd| summary.header.cwd == cwd)))
    }

    fn summary(&self, id: String, updated: Timestamp) -> Option<Summary> {
        let path = self.journal_path(&id);
        let mut line = Vec::new();
        BufReader::with_capacity(512, File::open(&path).ok()?.take(MAX_HEADER))
            .read_until(b'\n', &mut line)
            .ok()?;
        let header = Header { id, ..Header::parse(&line).ok()? };
        Some(Summary { header, title: fs::read_to_string(title_path(&path)).ok(), updated })
    }

    /// Refuses a session that is open elsewhere.
    pub fn delete(&self, id: &str) -> Result<()> {
        let path = self.find(id)?;
        let cannot_delete = || format!("cannot delete {}", path.display());
        let file = File::open(&path).with_context(cannot_delete)?;
        writer::lock(&file)?;
        for removed in [
            fs::remove_dir_all(self.storage(id)),
            fs::remove_file(title_path(&path)),
            fs::remove_file(&path),
        ] {
            match removed {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                removed => removed.with_context(cannot_delete)?,
            }
        }
        Ok(())
    }
}

pub(super) fn title_path(journal: &Path) -> PathBuf {
    journal.with_extension("title")
}

/// An id begins with a tag of its folder, so that listing one folder opens no other's sessions.
pub(super) fn new_id(cwd: &Path) -> String {
    format!("{}{:012x}", folder_tag(cwd), uuid::Uuid::new_v4().as_u128() >> 80)
}

fn folder_tag(cwd: &Path) -> String {
    let plain: PathBuf = cwd.components().collect();
    format!("{}-", text::head(&files::digest(plain.as_os_str().as_encoded_bytes()), 4))
}
