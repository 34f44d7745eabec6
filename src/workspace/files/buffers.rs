//! Whether an editor's buffer is ahead of the disk or behind it.
//!
//! An editor serves a file's text, but does not say whether that is saved. So kit remembers the
//! last look at each file, and goes by which side has changed since.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::text::Fingerprint;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BufferState {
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

/// One look at a file through the editor.
#[derive(Clone, Copy)]
pub(super) struct Observation {
    buffer: Fingerprint,
    /// Absent if there was no file on disk.
    pub disk: Option<Fingerprint>,
    state: BufferState,
}

/// The last observation of each file.
#[derive(Default)]
pub(super) struct Buffers(Mutex<HashMap<PathBuf, Observation>>);

impl Buffers {
    pub fn last(&self, path: &Path) -> Option<Observation> {
        self.0.lock().get(path).copied()
    }

    /// Records a look, and returns what it shows.
    pub fn observe(
        &self,
        path: &Path,
        buffer: Fingerprint,
        disk: Option<Fingerprint>,
    ) -> BufferState {
        let state = compare(self.last(path), buffer, disk);
        self.0.lock().insert(path.into(), Observation { buffer, disk, state });
        state
    }

    /// kit has written the file, so a buffer that stays as it was is merely behind.
    pub fn expect_reload(&self, path: &Path) {
        if let Some(last) = self.0.lock().get_mut(path) {
            last.state = BufferState::Lagging;
        }
    }

    /// The editor has taken a new file, and may hold it without saving it.
    pub fn expect_new(&self, path: &Path) {
        let empty =
            Observation { buffer: Fingerprint::of(""), disk: None, state: BufferState::Same };
        self.0.lock().insert(path.into(), empty);
    }
}

fn compare(
    last: Option<Observation>,
    buffer: Fingerprint,
    disk: Option<Fingerprint>,
) -> BufferState {
    use BufferState::{Conflict, Diverged, Lagging, Same, Unsaved};
    if Some(buffer) == disk {
        return Same;
    }
    let Some(last) = last else { return Unsaved };
    let (buffer_changed, disk_changed) = (buffer != last.buffer, disk != last.disk);
    match (buffer_changed, disk_changed, last.state) {
        (false, _, Same | Lagging) => Lagging,
        // The buffer has caught up with the disk as it was, and the disk has moved on again.
        (true, _, _) if Some(buffer) == last.disk => Lagging,
        (false, true, _) | (_, false, Conflict) => Conflict,
        (_, false, _) => Unsaved,
        (true, true, _) => Diverged,
    }
}
