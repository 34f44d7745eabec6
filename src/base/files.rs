//! The small files that kit keeps for itself, and that users write for it.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::platform::files::{create_private_dir, open_without_waiting, private_file};

const MAX_USER_FILE: u64 = 1 << 20;

/// Text as people save it: any byte-order mark is obeyed, and line endings become `\n`.
pub fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n")
}

/// Reads a config, skill, template or the like. `None` if there is no such file.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    Ok(read_up_to(path, MAX_USER_FILE)?.map(|bytes| decode(&bytes).replace('\r', "\n")))
}

/// Reads a regular file of at most `limit` bytes. `None` if there is no such file.
pub fn read_up_to(path: &Path, limit: u64) -> Result<Option<Vec<u8>>> {
    let cannot_read = || format!("cannot read {}", path.display());
    let mut file = match open_without_waiting(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        opened => opened.with_context(cannot_read)?,
    };
    let metadata = file.metadata().with_context(cannot_read)?;
    ensure!(metadata.is_file(), "{} is not a regular file", path.display());
    ensure!(
        metadata.len() <= limit,
        "{} is larger than the limit of {} MiB",
        path.display(),
        limit >> 20
    );
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).with_context(cannot_read)?;
    Ok(Some(bytes))
}

/// Replaces a file all at once, following a link to it. Only the user can read the result.
pub fn write_private(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let write = || {
        let target = fs::canonicalize(path).unwrap_or_else(|_| path.into());
        let folder = target.parent().unwrap_or(Path::new("."));
        create_private_dir(folder)?;
        let mut temporary = tempfile::NamedTempFile::new_in(folder)?;
        temporary.write_all(content.as_ref())?;
        temporary.as_file().sync_data()?;
        temporary.persist(&target).map(drop).map_err(io::Error::from)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Waits until no other process is changing `path`. The lock lasts as long as the result.
pub fn lock(path: &Path) -> Result<File> {
    let take = || {
        create_private_dir(path.parent().unwrap_or(Path::new(".")))?;
        let lock_path = path.with_added_extension("lock");
        let file = private_file().append(true).create(true).open(lock_path)?;
        file.lock().map(|()| file)
    };
    take().with_context(|| format!("cannot lock {}", path.display()))
}

/// Reads, changes and replaces a file under its lock. If `change` fails, the file stays as it was.
pub fn update(path: &Path, change: impl FnOnce(Option<String>) -> Result<String>) -> Result<()> {
    let _lock = lock(path)?;
    write_private(path, change(read_text(path)?)?)
}

/// The SHA-256 of some content, in hexadecimal.
pub fn digest(content: &[u8]) -> String {
    let sum = ring::digest::digest(&ring::digest::SHA256, content);
    sum.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Fails for a folder that no session can work in, because ACP's messages could not name it.
pub fn ensure_utf8_folder(folder: &Path) -> Result<()> {
    ensure!(
        folder.to_str().is_some(),
        "cannot work in {}: its path is not UTF-8; rename the folder, or choose another",
        folder.display()
    );
    Ok(())
}

/// The top of the git checkout that holds `folder`; without one, `folder` itself.
pub fn project_root(folder: &Path) -> &Path {
    folder.ancestors().find(|parent| parent.join(".git").exists()).unwrap_or(folder)
}
