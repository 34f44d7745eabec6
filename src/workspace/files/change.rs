//! A change to one file: planned, shown, and then made exactly as it was shown.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::write::EditorWrite;
use super::{
    BufferState, FileChange, Files, MAX_FILE, Preview, Text, Version, disk, offload, preview,
};

pub struct Change {
    /// The file as it was when the change was planned.
    base: Version,
    text: String,
    /// `text` in the file's own encoding and line endings.
    bytes: Vec<u8>,
    pub preview: Preview,
    /// The first line that differs, counting from 1.
    pub line: u32,
}

/// Who wrote a file.
enum Writer {
    /// Nobody yet: the editor has not answered.
    Overdue,
    /// kit, straight to the disk. An editor may have been tried first, in vain.
    Kit { editor_failed: bool },
    /// The editor, which may have changed the text. Unconfirmed, it may have stopped midway.
    Editor { confirmed: bool },
}

impl Change {
    fn new(base: Version, text: String, editor_path: PathBuf) -> Result<Self> {
        let bytes = base.encode(&text)?;
        ensure!(
            bytes.len() <= MAX_FILE,
            "The file would be larger than the limit of {} MiB.",
            MAX_FILE >> 20
        );
        let old = base.text().map(Text::as_str);
        let line = preview::first_changed_line(old.unwrap_or_default(), &text);
        let preview = preview::diff(editor_path, old, &text);
        Ok(Self { base, text, bytes, preview, line })
    }

    /// The text that the change starts from; `None` if it creates the file.
    pub fn old(&self) -> Option<&Text> {
        self.base.text()
    }

    pub fn is_empty(&self) -> bool {
        self.old().is_some_and(|old| old.as_str() == self.text)
    }
}

impl Files {
    /// `rewrite` gets the file's text, if there is a file, and runs on a blocking thread.
    pub async fn plan(
        &self,
        path: &Path,
        rewrite: impl FnOnce(Option<&Text>) -> Result<String> + Send + 'static,
    ) -> Result<Change> {
        let name = self.name(path);
        // Neither the journal nor the editor could be told of such a path.
        ensure!(
            path.to_str().is_some(),
            "The path of {name} is not UTF-8, so only a shell command can change it."
        );
        let base = self.version(path).await?;
        match base.buffer_state {
            BufferState::Conflict => bail!(
                "{name} changed on disk while it had unsaved edits in the editor. \
                 Ask the user to save or reload it."
            ),
            BufferState::Diverged => {
                bail!("{name} has changed both on disk and in the editor. Read it again.")
            }
            _ => ensure!(base.text().is_some() || !base.exists(), "{name} is not a text file."),
        }
        if base.disk.is_some() {
            disk::writable(path).with_context(|| format!("Cannot write {name}"))?;
        }
        let editor_path = self.editor_path(path);
        offload(move || {
            let text = rewrite(base.text())?;
            Change::new(base, text, editor_path)
        })
        .await
    }

    /// Makes the change, unless the file has changed since it was planned. `record` gets what
    /// undoing it takes. Returns what the model should know, if the result is not as planned.
    pub async fn apply(
        &self,
        change: Change,
        record: impl Fn(FileChange) -> Result<()>,
    ) -> Result<Option<&'static str>> {
        let Change { base, text, bytes, .. } = change;
        let (path, name) = (&base.path.clone(), self.name(&base.path));
        let before = self.snapshots.save(base.bytes()?).await?;
        let after = self.snapshots.save(Some(bytes.clone())).await?;
        // If the model knew all of the old text, it knows all of the new.
        let is_known = base.text().is_none_or(|old| {
            old.as_str().is_empty() || self.matches_seen(path, old) == Some(true)
        });
        let record = |before: &Option<String>, after: &Option<String>| {
            record(FileChange { path: path.clone(), before: before.clone(), after: after.clone() })
        };

        let _lock = self.lock(path).await?;
        let Some(now) = self.look_again(base).await? else {
            bail!("{name} changed while this call waited, so nothing was written. Read it again.")
        };
        // The record comes first, so that no kill can leave a change that undo knows nothing of.
        record(&before, &after)?;
        let confirmed = match self.write(now, &text, bytes).await {
            Ok(Writer::Editor { confirmed }) => confirmed,
            Ok(Writer::Overdue) => bail!(
                "The editor does not answer, and may still make this change. {name} cannot be \
                 changed again until it has answered or closed. Tell the user."
            ),
            Ok(Writer::Kit { editor_failed }) => {
                if is_known {
                    self.mark_seen(path, &Text::new(text));
                }
                let remark =
                    "The editor did not confirm the change, so it was written to the disk.";
                return Ok(editor_failed.then_some(remark));
            }
            Err(error) => {
                // Undo copes without this entry, which a full disk may refuse too.
                _ = record(&after, &before);
                return Err(error.context(format!("Cannot write {name}, so it is unchanged")));
            }
        };

        // An editor that has just failed is not asked again.
        let result =
            if confirmed { self.version(path).await? } else { self.version_on_disk(path).await? };
        let actual = self.snapshots.save(result.bytes()?).await?;
        if actual != after {
            record(&after, &actual)?;
        }
        ensure!(
            confirmed || result.text().is_some_and(|written| written.as_str() == text),
            "The editor did not confirm the change, and {name} now holds something else. Read it \
             again. The user can get its earlier content back with /undo."
        );
        let Some(written) = result.text().filter(|_| actual != before) else {
            bail!("The editor took the change, but {name} is as it was.")
        };
        if is_known {
            self.mark_seen(path, written);
        }
        Ok(if result.is_unsaved() {
            Some("The editor holds the change unsaved, so the file on disk still differs.")
        } else if written.as_str() != text {
            Some("The editor reformatted it; read it before you edit it again.")
        } else {
            (actual != after).then_some("The editor changed its line endings or byte-order mark.")
        })
    }

    /// The file as it is now, unless that differs from `base`.
    async fn look_again(&self, base: Version) -> Result<Option<Version>> {
        let now = self.version(&base.path).await?;
        let fingerprint = |version: &Version| version.text().map(Text::fingerprint);
        // If the user has only saved their edits meanwhile, the change still holds.
        let is_same_on_disk = now.disk == base.disk || now.disk == base.bytes()?;
        Ok((is_same_on_disk && fingerprint(&now) == fingerprint(&base)).then_some(now))
    }

    /// Writes through the editor if it can, and otherwise to the disk.
    async fn write(&self, now: Version, text: &str, bytes: Vec<u8>) -> Result<Writer> {
        let editor_failed = match self.write_through_editor(&now, text).await? {
            EditorWrite::Confirmed => return Ok(Writer::Editor { confirmed: true }),
            EditorWrite::Overdue => return Ok(Writer::Overdue),
            EditorWrite::Unconfirmed if disk::content(&now.path)? != now.disk => {
                return Ok(Writer::Editor { confirmed: false });
            }
            // A refusal is no news for a file that the editor never served.
            EditorWrite::Unconfirmed => now.buffer.is_some(),
            EditorWrite::Skipped => false,
        };
        drop(now.saved);
        self.write_to_disk(&now.path, now.disk, Some(bytes)).await?;
        Ok(Writer::Kit { editor_failed })
    }
}
