//! The daemon's Unix sockets, which only their owner can reach.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::net::{UnixListener, UnixStream};

use crate::base::files;
use crate::client::daemons::NotRunning;

pub const ACP: &str = "acp.sock";
pub const CONTROL: &str = "control.sock";

pub struct Listeners {
    pub acp: UnixListener,
    pub control: UnixListener,
    folder: PathBuf,
    lock: File,
}

impl Listeners {
    /// Takes the lock, which dies with the process, and so may replace any sockets that it finds.
    pub fn bind(folder: &Path) -> Result<Self> {
        let bind = |name: &str| {
            let _ = fs::remove_file(folder.join(name));
            let listener = UnixListener::bind(address(&File::open(folder)?, folder, name))?;
            fs::set_permissions(folder.join(name), Permissions::from_mode(0o600))?;
            io::Result::Ok(listener)
        };
        let cannot_listen = || format!("cannot listen in {}", folder.display());
        let lock = create_file(folder, "daemon.lock").with_context(cannot_listen)?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!("a daemon is already running; `kit daemon stop` stops it")
            }
            locked => locked.with_context(cannot_listen)?,
        }
        // A client that finds the control socket counts on the other.
        let acp = bind(ACP).with_context(cannot_listen)?;
        let control = bind(CONTROL).with_context(cannot_listen)?;
        Ok(Self { acp, control, folder: folder.into(), lock })
    }

    /// Returns the lock, which keeps the next daemon out until this one has wound up.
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
    fs::set_permissions(folder, Permissions::from_mode(0o700))?;
    File::create(folder.join(name))
}

pub async fn accept(listener: &UnixListener) -> UnixStream {
    loop {
        match listener.accept().await {
            Ok((stream, _)) if is_ours(&stream) => return stream,
            Ok(_) => {}
            // Most likely out of files, until some client leaves.
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}

pub async fn connect(folder: &Path, name: &str) -> Result<UnixStream> {
    let connect = async {
        let open = File::open(folder)?;
        UnixStream::connect(address(&open, folder, name)).await
    };
    match connect.await {
        Ok(stream) if is_ours(&stream) => Ok(stream),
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

fn is_ours(stream: &UnixStream) -> bool {
    stream.peer_cred().is_ok_and(|peer| peer.uid() == nix::unistd::geteuid().as_raw())
}

/// A socket's path holds only about 100 bytes, but on Linux it can start from an open folder.
fn address(open: &File, folder: &Path, name: &str) -> PathBuf {
    let path = folder.join(name);
    if cfg!(target_os = "linux") && path.as_os_str().len() > 100 {
        return format!("/proc/self/fd/{}/{name}", open.as_raw_fd()).into();
    }
    path
}
