//! Connections between one user's processes on this machine, addressed by a path.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use tokio::net::{UnixListener, UnixStream};

use super::files;

/// The system keeps a socket's path in a small buffer of fixed size.
const MAX_PATH_BYTES: usize = 100;

pub type Stream = UnixStream;

pub struct Listener(UnixListener);

impl Listener {
    /// Replaces whatever is at `path`. Only this user can connect.
    pub fn bind(path: &Path) -> io::Result<Self> {
        let _ = fs::remove_file(path);
        let listener = UnixListener::bind(&Address::of(path)?.path)?;
        files::make_private(path)?;
        Ok(Self(listener))
    }

    pub async fn accept(&self) -> io::Result<Stream> {
        Ok(self.0.accept().await?.0)
    }
}

pub async fn connect(path: &Path) -> io::Result<Stream> {
    let address = Address::of(path)?;
    UnixStream::connect(&address.path).await
}

/// For a process that has no runtime, and only listens to what it is sent.
pub fn connect_blocking(path: &Path) -> io::Result<impl Read + use<>> {
    std::os::unix::net::UnixStream::connect(&Address::of(path)?.path)
}

/// Whether the process at the other end runs as this user.
pub fn is_same_user(stream: &Stream) -> bool {
    stream.peer_cred().is_ok_and(|peer| peer.uid() == nix::unistd::geteuid().as_raw())
}

/// A socket's path in a form that fits. On Linux a long one can start from its open folder.
struct Address {
    path: PathBuf,
    _folder: Option<File>,
}

impl Address {
    fn of(path: &Path) -> io::Result<Self> {
        if cfg!(target_os = "linux")
            && path.as_os_str().len() > MAX_PATH_BYTES
            && let (Some(folder), Some(name)) = (path.parent(), path.file_name())
        {
            let folder = File::open(folder)?;
            let path = Path::new("/proc/self/fd").join(folder.as_raw_fd().to_string()).join(name);
            return Ok(Self { path, _folder: Some(folder) });
        }
        Ok(Self { path: path.into(), _folder: None })
    }
}
