//! The daemon's list of sessions, kept on disk so that `kit ls` outlasts a restart.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;

use crate::base::{Environment, files};
use crate::client::console::say;
use crate::journal::Store;
use crate::protocol::messages::Activity;
use crate::protocol::persistent::LiveSession;
use crate::server::Server;

const MAX_FILE: u64 = 16 << 20;
/// A session that has been idle for this long drops off the list. It stays stored.
const MAX_IDLE: Duration = Duration::from_secs(24 * 60 * 60);

/// The sessions that the last daemon had. The list is a convenience, so a damaged one is empty.
pub fn read(env: &Environment) -> Vec<LiveSession> {
    let stored = files::read_up_to(&path(env), MAX_FILE).ok().flatten().unwrap_or_default();
    let mut sessions: Vec<LiveSession> = serde_json::from_slice(&stored).unwrap_or_default();
    let store = Store::of_user(env);
    sessions.retain(|session| {
        let journal = store.find(&session.session_id.0).ok();
        let written = journal.and_then(|journal| journal.metadata().ok()?.modified().ok());
        written.is_some_and(|at| at.elapsed().unwrap_or_default() < MAX_IDLE)
    });
    sessions
}

/// Keeps the file up to date.
pub(super) struct Saver {
    server: Arc<Server>,
    path: PathBuf,
    /// What the file holds. `None` after `finish`, when it must no longer change.
    saved: Mutex<Option<String>>,
}

impl Saver {
    pub fn start(server: Arc<Server>, env: &Environment) -> Arc<Self> {
        server.sessions().adopt(read(env), env);
        Arc::new(Self { saved: Mutex::new(Some(render(&server))), server, path: path(env) })
    }

    pub async fn save(&self) {
        let Some(saved) = &mut *self.saved.lock().await else { return };
        let current = render(&self.server);
        if current == *saved {
            return;
        }
        let (path, content) = (self.path.clone(), current.clone());
        match tokio::task::spawn_blocking(move || files::write_private(&path, content)).await {
            Ok(Err(error)) => say(format!("`kit ls` will be stale after a restart: {error:#}")),
            _ => *saved = current,
        }
    }

    /// Saves it one last time, before the daemon closes its sessions.
    pub async fn finish(&self) {
        self.save().await;
        self.saved.lock().await.take();
    }
}

fn render(server: &Server) -> String {
    let unloaded = |live| LiveSession { activity: Activity::Idle, clients: 0, ..live };
    let sessions: Vec<_> = server.sessions().list().into_iter().map(unloaded).collect();
    serde_json::to_string(&sessions).unwrap_or_default()
}

fn path(env: &Environment) -> PathBuf {
    env.daemon_dir().join("sessions.json")
}
