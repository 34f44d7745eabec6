//! Taking recorded changes back, making them again, and showing what they came to.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::write::EditorWrite;
use super::{BufferState, FileChange, Files, Text};
use crate::base::diff::LineDiff;
use crate::base::files::digest;

/// A file's state: the name of a snapshot, or `None` for no file.
type State = Option<String>;

/// A file's content on either side of a restore.
struct Restore<'a> {
    path: &'a Path,
    from: Option<Vec<u8>>,
    to: Option<Vec<u8>>,
}

impl Files {
    /// Takes back `undo` and then makes `redo`, both given oldest first. All or nothing: it stops
    /// on a file that has changed since, or a missing snapshot. Returns the files restored.
    pub async fn restore(&self, undo: &[FileChange], redo: &[FileChange]) -> Result<Vec<PathBuf>> {
        let mut steps: BTreeMap<&Path, Vec<(&State, &State)>> = BTreeMap::new();
        let backwards =
            undo.iter().rev().map(|change| (&change.path, &change.after, &change.before));
        let forwards = redo.iter().map(|change| (&change.path, &change.before, &change.after));
        for (path, from, to) in backwards.chain(forwards) {
            let steps = steps.entry(path).or_default();
            // A step and its opposite, such as a failed write leaves, ask nothing of the file.
            if steps.pop_if(|last| *last == (to, from)).is_none() {
                steps.push((from, to));
            }
        }
        let (mut locks, mut restores) = (Vec::new(), Vec::new());
        for (path, steps) in steps {
            locks.push(self.lock(path).await?);
            if let Some(planned) = self.plan_restore(path, &steps).await? {
                restores.push(planned);
            }
        }
        for (done, Restore { path, from, to }) in restores.iter().enumerate() {
            let Err(error) = self.set_content(path, from, to).await else { continue };
            for Restore { path, from, to } in restores.iter().take(done) {
                let cannot_roll_back = || format!("{error:#}; {} stays restored", self.name(path));
                self.set_content(path, to, from).await.with_context(cannot_roll_back)?;
            }
            return Err(error.context("No file was restored"));
        }
        Ok(restores.iter().map(|it| it.path.into()).collect())
    }

    /// The net effect of `changes`, as a unified diff.
    pub fn diff(&self, changes: &[FileChange]) -> Result<String> {
        // What others did to a file between two changes is left out, by starting a new span.
        let mut spans: BTreeMap<&Path, Vec<(&State, &State)>> = BTreeMap::new();
        for change in changes {
            let spans = spans.entry(&change.path).or_default();
            match spans.last_mut() {
                Some((_, end)) if **end == change.before => *end = &change.after,
                _ => spans.push((&change.before, &change.after)),
            }
        }
        let mut patch = String::new();
        for (path, spans) in spans {
            let side = |prefix: &str, state: &State| -> Result<_> {
                let content = self.snapshot(path, state)?;
                let label = format!("{prefix}/{}", self.name(path).trim_start_matches('/'));
                let text = content.as_deref().and_then(Text::decode);
                let text = text.map(|text| text.as_str().to_owned()).unwrap_or_default();
                Ok((if content.is_some() { label } else { "/dev/null".into() }, text))
            };
            for (before, after) in spans {
                let ((old_label, old), (new_label, new)) = (side("a", before)?, side("b", after)?);
                let hunks = LineDiff::new(&old, &new).unified();
                if !hunks.is_empty() {
                    patch += &format!("--- {old_label}\n+++ {new_label}\n{hunks}");
                }
            }
        }
        Ok(patch)
    }

    /// Follows a file's steps from its present state. `None` if it is already at their end.
    async fn plan_restore<'a>(
        &self,
        path: &'a Path,
        steps: &[(&State, &State)],
    ) -> Result<Option<Restore<'a>>> {
        let Some((_, goal)) = steps.last() else { return Ok(None) };
        let version = self.version(path).await?;
        let content = version.bytes()?;
        let present = content.as_deref().map(digest);
        if present == **goal {
            return Ok(None);
        }
        let mut state = &present;
        for (from, to) in steps {
            // A file is already at `to` if kit stopped between recording a change and making it.
            ensure!(
                (state == *from || state == *to) && version.buffer_state != BufferState::Conflict,
                "{} has changes that kit's file tools did not make, so no file was restored. \
                 Take those back first, or revert the files yourself.",
                self.name(path)
            );
            state = to;
        }
        let to = self.snapshot(path, state).context("No file was restored")?;
        Ok(Some(Restore { path, from: content, to }))
    }

    fn snapshot(&self, path: &Path, state: &State) -> Result<Option<Vec<u8>>> {
        let missing = || format!("kit no longer has its copy of {}", self.name(path));
        state.as_ref().map(|name| self.snapshots.load(name).with_context(missing)).transpose()
    }

    /// Writes through the editor first, so that its buffer follows. If the editor reformats the
    /// text or fails, the exact bytes are then written to the disk.
    async fn set_content(
        &self,
        path: &Path,
        from: &Option<Vec<u8>>,
        to: &Option<Vec<u8>>,
    ) -> Result<()> {
        let attempt = async {
            let now = self.version(path).await?;
            ensure!(now.bytes()? == *from, "something else has just changed it");
            if to.is_none() {
                self.snapshots.save_mode(path);
            }
            let mut on_disk = now.disk.clone();
            if let Some(text) = to.as_deref().and_then(Text::decode).filter(Text::is_utf8) {
                on_disk = match self.write_through_editor(&now, text.as_str()).await? {
                    EditorWrite::Skipped => on_disk,
                    EditorWrite::Confirmed => self.version(path).await?.disk,
                    EditorWrite::Unconfirmed | EditorWrite::Overdue => {
                        self.version_on_disk(path).await?.disk
                    }
                };
            }
            if on_disk != *to {
                self.write_to_disk(path, on_disk, to.clone()).await?;
            }
            if from.is_none() {
                self.snapshots.restore_mode(path);
            }
            self.buffers.expect_reload(path);
            Ok(())
        };
        attempt.await.with_context(|| format!("cannot write {}", self.name(path)))
    }
}
