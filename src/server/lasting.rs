//! Sessions that have no client: listing and finding them, and getting idle ones out of memory.

use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::methods::Invalid;
use super::{Hosted, Server};
use crate::agent::Opening;
use crate::journal::Store;
use crate::policy::Mode;
use crate::protocol::persistent::{Folders, FoundSession, LiveSession};

/// After this, a resting session is only a stored one like any other.
const LONGEST_REST: Duration = Duration::from_secs(24 * 60 * 60);

/// What it takes to list a session that has left memory, and to bring it back as it was.
#[derive(Clone)]
pub struct Resting {
    pub listing: LiveSession,
    /// `None` if it comes from an earlier daemon. It then takes those of the client that opens it.
    pub settings: Option<(Opening, Mode)>,
    journal: PathBuf,
    since: Instant,
}

impl Server {
    pub fn live_sessions(&self) -> Vec<LiveSession> {
        let mut sessions: Vec<_> = self.all_hosted().iter().map(|it| it.listing()).collect();
        let mut resting = self.shared.resting.lock();
        resting.retain(|_, it| it.since.elapsed() < LONGEST_REST && it.journal.exists());
        sessions.extend(resting.values().map(|it| it.listing.clone()));
        sessions.sort_by_key(|session| session.number);
        sessions
    }

    /// Lists the sessions of an earlier daemon as resting, under their numbers.
    pub fn recall(&self, sessions: Vec<LiveSession>) {
        let store = Store::of_user(&self.launch.env);
        for listing in sessions {
            let id = listing.session_id.to_string();
            let Ok(journal) = store.find(&id) else { continue };
            self.shared.numbers_given.fetch_max(listing.number, Ordering::Relaxed);
            let resting = Resting { listing, settings: None, journal, since: Instant::now() };
            self.shared.resting.lock().insert(id, resting);
        }
    }

    /// Whether the process could end now, and nobody lose anything.
    pub fn is_dispensable(&self) -> bool {
        self.all_hosted().iter().all(|hosted| hosted.is_dispensable())
    }

    /// Takes out of memory each session that nobody needed at the last call, nor needs now.
    pub async fn put_idle_sessions_to_rest(&self) {
        for hosted in self.all_hosted() {
            let _not_being_opened = self.shared.opening.lock().await;
            let is_idle = hosted.is_dispensable();
            if !(hosted.was_idle.swap(is_idle, Ordering::Relaxed) && is_idle) {
                continue;
            }
            let project = &hosted.session.project;
            if let Some(journal) = hosted.stored_journal() {
                let resting = Resting {
                    listing: hosted.listing(),
                    settings: Some((project.opening.clone(), project.mode())),
                    journal,
                    since: Instant::now(),
                };
                self.shared.resting.lock().insert(hosted.session.id.clone(), resting);
            }
            self.close(&hosted).await;
        }
    }

    pub(super) async fn find_session(&self, name: String) -> Result<FoundSession> {
        let number = name.parse::<u32>().ok();
        let mut live = self.live_sessions().into_iter();
        if let Some(it) = live.find(|it| Some(it.number) == number || *it.session_id.0 == name) {
            return Ok(FoundSession { session_id: it.session_id, cwd: it.cwd });
        }
        let (store, id) = (Store::of_user(&self.launch.env), name.clone());
        if number.is_some() {
            return Err(Invalid(format!("there is no session {name}; `kit ls` lists them")).into());
        }
        let stored = tokio::task::spawn_blocking(move || store.read(&id)).await??;
        Ok(FoundSession { session_id: name.into(), cwd: stored.header.cwd })
    }

    pub(super) async fn folders(&self, path: PathBuf) -> Result<Folders> {
        let path = self.launch.env.absolute(path, &self.launch.env.home());
        let list = move || {
            let path =
                path.canonicalize().ok().filter(|path| path.is_dir()).with_context(|| {
                    Invalid(format!("{} is not a folder on the host", path.display()))
                })?;
            let entries = path.read_dir().into_iter().flatten().flatten();
            let folders = entries.filter(|entry| entry.path().is_dir());
            let mut names: Vec<_> = folders.flat_map(|it| it.file_name().into_string()).collect();
            names.sort_by(|a, b| (a.starts_with('.'), a).cmp(&(b.starts_with('.'), b)));
            Ok(Folders { path, names })
        };
        tokio::task::spawn_blocking(list).await?
    }
}

impl Hosted {
    fn listing(&self) -> LiveSession {
        LiveSession {
            number: self.number,
            session_id: self.audience.id.clone(),
            cwd: self.session.project.workspace.cwd.clone(),
            title: self.session.title(),
            activity: self.audience.activity(),
            clients: self.audience.peers().len(),
        }
    }

    /// Nothing was said in it, and nothing is about to be.
    pub(super) fn is_blank(&self) -> bool {
        self.prompts.is_empty() && !self.has_been_prompted.load(Ordering::Relaxed)
    }

    fn is_dispensable(&self) -> bool {
        let jobs = self.session.project.processes.jobs();
        let has_jobs = (1..).map_while(|id| jobs.get(id).ok()).any(|job| !job.is_finished());
        let is_in_use = has_jobs || !self.prompts.is_empty() || !self.audience.peers().is_empty();
        !is_in_use && (self.is_blank() || self.stored_journal().is_some())
    }

    pub(super) fn stored_journal(&self) -> Option<PathBuf> {
        self.session.project.store.as_ref()?.find(&self.session.id).ok()
    }
}
