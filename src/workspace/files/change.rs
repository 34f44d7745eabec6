//! A change to one file: planned, shown, and then made exactly as it was shown.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use anyhow::{Context, Result, bail, ensure};
use parking_lot::Mutex;
use tokio::sync::{Mutex as AsyncMutex, OwnedMutexGuard};

use super::replace::replace_recoverably;
use super::{
    FileChange, Files, MAX_FILE, Preview, Standing, Text, Version, disk, offload, offload_if_large,
    preview,
};

pub struct Change {
    base: Version,
    text: String,
    bytes: Vec<u8>,
    pub preview: Preview,
    /// The first line that differs, counting from 1.
    pub line: u32,
}

#[derive(PartialEq)]
enum Route {
    Editor,
    Disk,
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
        let base = self.version(path).await?;
        let name = self.name(path);
        match base.standing {
            Standing::Conflict => bail!(
                "{name} changed on disk while it had unsaved edits in the editor. \
                 Ask the user to save or reload it."
            ),
            Standing::Diverged => {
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

    /// Makes the change, unless the file has moved on since it was planned. `record` gets what
    /// undoing it takes. Returns what the model should know, if the result is not as planned.
    pub async fn apply(
        &self,
        change: Change,
        record: impl Fn(FileChange) -> Result<()>,
    ) -> Result<Option<&'static str>> {
        let Change { base, text, bytes, .. } = change;
        let (path, name) = (&base.path.clone(), self.name(&base.path));
        let _turn = take_turn(path).await;
        let before = self.snapshots().save(base.bytes()?).await?;
        let after = self.snapshots().save(Some(bytes.clone())).await?;
        let is_known = base.text().is_none_or(|old| {
            old.as_str().is_empty() || self.matches_seen(path, old) == Some(true)
        });
        let Some(now) = self.look_again(base).await? else {
            bail!("{name} changed while this call waited, so nothing was written. Read it again.")
        };

        let record = |before: &Option<String>, after: &Option<String>| {
            record(FileChange { path: path.clone(), before: before.clone(), after: after.clone() })
        };
        record(&before, &after)?;
        let route = match self.write(now, &text, bytes).await {
            Ok(route) => route,
            Err(error) => {
                // Undo copes without this entry, which a full disk may refuse too.
                _ = record(&after, &before);
                return Err(error.context(format!("Cannot write {name}, so it is unchanged")));
            }
        };
        if route == Route::Disk {
            if is_known {
                self.mark_seen(path, &Text::new(text));
            }
            return Ok(None);
        }

        let result = self.version(path).await?;
        let actual = self.snapshots().save(result.bytes()?).await?;
        if actual != after {
            record(&after, &actual)?;
        }
        let left = result.text().filter(|_| actual != before);
        let Some(left) = left else {
            bail!("The editor took the change, but {name} is as it was.")
        };
        if is_known {
            self.mark_seen(path, left);
        }
        Ok(if result.is_unsaved() {
            Some("The editor holds the change unsaved, so the file on disk still differs.")
        } else if left.as_str() != text {
            Some("The editor reformatted it; read it before you edit it again.")
        } else {
            (actual != after).then_some("The editor changed its line endings or byte-order mark.")
        })
    }

    /// The file as it is now, unless it has moved on from `base`.
    async fn look_again(&self, base: Version) -> Result<Option<Version>> {
        if base.buffer.is_none() && self.workspace.editor.files().is_none() {
            let (size, name) = (base.disk_bytes().len(), self.name(&base.path));
            let compare = move || Ok((disk::content(&base.path)? == base.disk).then_some(base));
            let compared = offload_if_large(size, compare).await;
            return compared.with_context(|| format!("Cannot read {name}"));
        }
        let now = self.version(&base.path).await?;
        let fingerprint = |version: &Version| version.text().map(Text::fingerprint);
        // The user's saving their edits meanwhile is no change.
        let is_same_on_disk = now.disk == base.disk || now.disk == base.bytes()?;
        Ok((is_same_on_disk && fingerprint(&now) == fingerprint(&base)).then_some(now))
    }

    async fn write(&self, now: Version, text: &str, bytes: Vec<u8>) -> Result<Route> {
        if self.write_through_editor(&now, text).await? {
            return Ok(Route::Editor);
        }
        drop(now.saved);
        self.write_to_disk(&now.path, now.disk, Some(bytes)).await?;
        Ok(Route::Disk)
    }

    /// Returns whether the editor took the text.
    pub(super) async fn write_through_editor(&self, now: &Version, text: &str) -> Result<bool> {
        let editor = self.workspace.editor.files().filter(|editor| editor.can_write());
        let Some(editor) = editor else { return Ok(false) };
        let evens_out = |buffer: &Text| {
            now.saved.as_ref().is_some_and(Text::has_mixed_endings) && !buffer.has_mixed_endings()
        };
        // Some editors serve a file's own line endings, and write just what they are sent.
        let raw = match &now.buffer {
            Some(buffer) if evens_out(buffer) && !now.is_unsaved() => return Ok(false),
            Some(buffer) => buffer.restyle(text),
            None if now.exists() => return Ok(false),
            None => text.into(),
        };
        disk::create_parents(&now.path)?;
        let is_taken = editor.write(&self.editor_path(&now.path), &raw).await.is_ok();
        if is_taken && !now.exists() {
            self.expect_buffer(&now.path);
        }
        Ok(is_taken)
    }

    pub(super) async fn write_to_disk(
        &self,
        path: &Path,
        old: Option<Vec<u8>>,
        new: Option<Vec<u8>>,
    ) -> Result<()> {
        let (target, env) = (path.to_owned(), self.workspace.env.clone());
        let write =
            move || replace_recoverably(&target, old.as_deref(), new.as_deref(), Some(&env));
        offload(move || Ok(write()?)).await?;
        self.expect_reload(path);
        Ok(())
    }
}

/// Keeps other sessions and subagents from writing a file between the check and the write.
pub(super) async fn take_turn(path: &Path) -> OwnedMutexGuard<()> {
    static TURNS: Mutex<BTreeMap<PathBuf, Weak<AsyncMutex<()>>>> = Mutex::new(BTreeMap::new());
    let turn = {
        let mut turns = TURNS.lock();
        turns.retain(|_, turn| turn.strong_count() > 0);
        let turn = turns.get(path).and_then(Weak::upgrade).unwrap_or_default();
        turns.insert(path.into(), Arc::downgrade(&turn));
        turn
    };
    turn.lock_owned().await
}
