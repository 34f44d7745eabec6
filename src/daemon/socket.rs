//! The daemon's sockets, which only their owner can reach.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};

use crate::client::daemons::NotRunning;
use crate::platform::files;
use crate::platform::socket::{self, Listener, Stream};

pub const ACP: &str = "acp.sock";
pub const CONTROL: &str = "control.sock";

pub struct Listeners {
    pub acp: Listener,
    pub control: Listener,
    folder: PathBuf,
    lock: File,
}

impl Listeners {
    /// Takes the lock, which dies with the process, and so may replace any sockets that it finds.
    pub fn bind(folder: &Path) -> Result<Self> {
        let cannot_listen = || format!("cannot listen in {}", folder.display());
        let lock = create_file(folder, "daemon.lock").with_context(cannot_listen)?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!("a daemon is already running; `kit daemon stop` stops it")
            }
            locked => locked.with_context(cannot_listen)?,
        }
        // A client that finds the control socket counts on the other.
        let acp = Listener::bind(&folder.join(ACP)).with_context(cannot_listen)?;
        let control = Listener::bind(&folder.join(CONTROL)).with_context(cannot_listen)?;
        Ok(Self { acp, control, folder: folder.into(), lock })
    }

    /// Returns the lock, which keeps the next daemon out until this one has shut down.
    pub fn close(self) -> File {
        for name in [CONTROL, ACP] {
            let _ = fs::remove_file(self.folder.join(name));
        }
        self.lock
    }
}

/// An empty file in the daemon's folder, which is made private whatever it was before.
pub fn create_file(folder: &Path, name: &str) -> io::Result<File> {
    files::create_private_dir(folder)?;
    files::make_private(folder)?;
    File::create(folder.join(name))
}

pub async fn accept(listener: &Listener) -> Stream {
    loop {
        match listener.accept().await {
            Ok(stream) if socket::is_same_user(&stream) => return stream,
            Ok(_) => {}
            // Most likely out of files, until some client leaves.
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}

pub async fn connect(folder: &Path, name: &str) -> Result<Stream> {
    match socket::connect(&folder.join(name)).await {
        Ok(stream) if socket::is_same_user(&stream) => Ok(stream),
        Ok(_) => bail!("the daemon in {} belongs to another user", folder.display()),
        Err(error)
            if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) =>
        {
            Err(NotRunning.into())
        }
        Err(error) => {
            Err(error).context(format!("cannot reach the daemon in {}", folder.display()))
        }
    }
}

/// A daemon that stops in good order removes its sockets.
pub fn is_left_behind(folder: &Path) -> bool {
    folder.join(CONTROL).exists()
}
