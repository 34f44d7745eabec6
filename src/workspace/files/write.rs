//! The two ways in which new content reaches a file: through the editor, or straight to the disk.

use std::path::Path;

use anyhow::Result;

use super::lock;
use super::{Files, Text, Version, disk, offload, replace};
use crate::workspace::EDITOR_TIME_LIMIT;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum EditorWrite {
    /// There is no editor, or it is not fit for this file.
    Skipped,
    Confirmed,
    /// The editor refused or failed. It may have written something all the same.
    Unconfirmed,
    /// The editor has not answered in time, and may still write.
    Overdue,
}

impl Files {
    pub(super) async fn write_through_editor(
        &self,
        now: &Version,
        text: &str,
    ) -> Result<EditorWrite> {
        let editor = self.workspace.editor.files().filter(|editor| editor.can_write());
        let Some(editor) = editor else { return Ok(EditorWrite::Skipped) };
        let loses_mixed_endings = |buffer: &Text| {
            now.saved.as_ref().is_some_and(Text::has_mixed_endings) && !buffer.has_mixed_endings()
        };
        let raw = match &now.buffer {
            Some(buffer) if loses_mixed_endings(buffer) && !now.is_unsaved() => {
                return Ok(EditorWrite::Skipped);
            }
            // Some editors serve a file's own line endings, and write just what they are sent.
            Some(buffer) => buffer.restyle(text),
            None if now.exists() => return Ok(EditorWrite::Skipped),
            None => text.into(),
        };
        disk::create_parents(&now.path)?;
        let path = self.editor_path(&now.path);
        let mut write = Box::pin(async move { editor.write(&path, &raw).await });
        let Ok(answer) = tokio::time::timeout(EDITOR_TIME_LIMIT, &mut write).await else {
            lock::hold_until(now.path.clone(), write);
            return Ok(EditorWrite::Overdue);
        };
        if answer.is_err() {
            tracing::debug!(path = %now.path.display(), "the editor did not confirm a write");
            return Ok(EditorWrite::Unconfirmed);
        }
        if !now.exists() {
            self.buffers.expect_new(&now.path);
        }
        Ok(EditorWrite::Confirmed)
    }

    /// Fails unless the file still holds `old`. `None` stands for no file.
    pub(super) async fn write_to_disk(
        &self,
        path: &Path,
        old: Option<Vec<u8>>,
        new: Option<Vec<u8>>,
    ) -> Result<()> {
        let (target, env) = (path.to_owned(), self.workspace.env.clone());
        offload(move || Ok(replace(&target, old.as_deref(), new.as_deref(), Some(&env))?)).await?;
        self.buffers.expect_reload(path);
        Ok(())
    }
}
