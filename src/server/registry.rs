//! The sessions that a server holds: opening each stored one once, closing them when their clients
//! leave, and in a persistent server unloading the idle ones.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::future::join_all;
use parking_lot::Mutex;

use crate::base::{Environment, KeyedLocks, text};
use crate::engine::{ClientId, Invalid, Session, SessionParams};
use crate::journal::{Journal, Store, UnknownSession};
use crate::protocol::persistent::LiveSession;

/// After this, an unloaded session is no longer listed, and is only a stored one like any other.
const UNLOADED_LISTED_FOR: Duration = Duration::from_secs(24 * 60 * 60);

pub struct Registry {
    /// Sessions go on when their clients leave.
    pub is_persistent: bool,
    state: Mutex<State>,
    /// One for each session that is being opened or closed, so that no session waits on another.
    locks: KeyedLocks<String>,
}

#[derive(Default)]
struct State {
    open: HashMap<String, Open>,
    unloaded: HashMap<String, Unloaded>,
    last_number: u32,
}

#[derive(Clone)]
struct Open {
    number: u32,
    session: Arc<Session>,
    /// Nobody needed it when the registry last looked.
    was_idle: bool,
}

/// What it takes to list a session that has left memory, and to bring it back as it was.
#[derive(Clone)]
struct Unloaded {
    listing: LiveSession,
    /// `None` if it comes from an earlier daemon. It then takes those of the client that opens it.
    params: Option<SessionParams>,
    journal: PathBuf,
    since: Instant,
}

impl Registry {
    pub(super) fn new(is_persistent: bool) -> Self {
        Self { is_persistent, state: Mutex::default(), locks: KeyedLocks::new() }
    }

    pub(super) fn get(&self, id: &str) -> Result<Arc<Session>, UnknownSession> {
        let session = self.state.lock().open.get(id).map(|open| open.session.clone());
        session.ok_or_else(|| UnknownSession(text::one_line(id, 80)))
    }

    pub(super) fn all(&self) -> Vec<Arc<Session>> {
        self.state.lock().open.values().map(|open| open.session.clone()).collect()
    }

    /// A session that was unloaded gets its old number back.
    pub(super) fn insert(&self, session: Arc<Session>) {
        let mut state = self.state.lock();
        let number = match state.unloaded.remove(session.id()) {
            Some(unloaded) => unloaded.listing.number,
            None => {
                state.last_number += 1;
                state.last_number
            }
        };
        state.open.insert(session.id().into(), Open { number, session, was_idle: false });
    }

    /// Calls `subscribe` on the session `id`, which is read from disk unless it is open. It cannot
    /// be closed or unloaded in between.
    pub(super) async fn join(
        &self,
        id: &str,
        params: SessionParams,
        subscribe: impl FnOnce(&Arc<Session>),
    ) -> Result<Arc<Session>> {
        let _lock = self.locks.lock(id).await;
        let (session, damage) = match self.get(id) {
            Ok(session) => {
                ensure_same_folder(id, session.cwd(), &params.cwd)?;
                (session, None)
            }
            Err(_) => self.load(id, params).await?,
        };
        self.swap_idle(id, false);
        subscribe(&session);
        if let Some(damage) = damage {
            session.warn_all(&damage);
        }
        Ok(session)
    }

    /// Also returns a notice of any damage to the journal.
    async fn load(&self, id: &str, asked: SessionParams) -> Result<(Arc<Session>, Option<String>)> {
        let own = self.state.lock().unloaded.get(id).and_then(|it| it.params.clone());
        let asked_from = asked.cwd.clone();
        let params = own.unwrap_or(asked);
        let (store, name) = (Store::of_user(&params.launch.env), id.to_owned());
        let (journal, damage) =
            tokio::task::spawn_blocking(move || Journal::open(&store, &name)).await??;
        ensure_same_folder(id, &journal.header.cwd, &asked_from)?;
        let session = Session::resume(params, journal)?;
        self.insert(session.clone());
        Ok((session, damage))
    }

    /// Takes a client out of a session, at its request. The last one to leave closes it.
    pub(super) async fn release(&self, id: &str, client: ClientId) -> Result<(), UnknownSession> {
        let _lock = self.locks.lock(id).await;
        let session = self.get(id)?;
        if session.clients() == [client] {
            self.close_locked(id).await;
        }
        session.unsubscribe(client);
        Ok(())
    }

    /// A client has gone without closing its sessions.
    pub(super) async fn leave(&self, client: ClientId) {
        let left = self.all().into_iter().filter(|session| {
            let was_subscribed = session.unsubscribe(client);
            // Editors open sessions ahead of need, and nobody would come back to those.
            !self.is_persistent
                || (was_subscribed && session.is_blank() && session.stored_at().is_none())
        });
        self.close_if(left, |session| session.clients().is_empty()).await;
    }

    /// Closes a session and removes it from disk. One that is already gone counts as deleted.
    pub(super) async fn delete(&self, id: &str, env: &Environment) -> Result<()> {
        let _lock = self.locks.lock(id).await;
        let mut store = Store::of_user(env);
        if let Ok(session) = self.get(id) {
            store = Store::of_user(&session.params().launch.env);
            self.close_locked(id).await;
        }
        match store.delete(id) {
            Err(error) if error.is::<UnknownSession>() => Ok(()),
            deleted => deleted,
        }
    }

    pub(super) async fn close_all(&self) {
        self.close_if(self.all(), |_| true).await;
    }

    /// The open and the unloaded sessions, by number.
    pub fn list(&self) -> Vec<LiveSession> {
        let mut state = self.state.lock();
        state
            .unloaded
            .retain(|_, it| it.since.elapsed() < UNLOADED_LISTED_FOR && it.journal.exists());
        let mut sessions: Vec<_> = state.unloaded.values().map(|it| it.listing.clone()).collect();
        let open: Vec<_> = state.open.values().cloned().collect();
        // A listing waits for its session's journal, and must not keep the registry waiting too.
        drop(state);
        sessions.extend(open.iter().map(Open::listing));
        sessions.sort_by_key(|session| session.number);
        sessions
    }

    /// Lists the sessions of an earlier daemon as unloaded, under their numbers.
    pub fn adopt(&self, sessions: Vec<LiveSession>, env: &Environment) {
        let (store, mut state) = (Store::of_user(env), self.state.lock());
        for listing in sessions {
            let id = listing.session_id.to_string();
            let Ok(journal) = store.find(&id) else { continue };
            state.last_number = state.last_number.max(listing.number);
            state
                .unloaded
                .insert(id, Unloaded { listing, params: None, journal, since: Instant::now() });
        }
    }

    /// Whether the process could end now, and nobody lose anything.
    pub fn can_close_unnoticed(&self) -> bool {
        self.all().iter().all(|session| session.can_close_unnoticed())
    }

    /// Takes out of memory each session that nobody needed at the last call, nor needs now.
    pub async fn unload_idle(&self) {
        self.close_if(self.all(), |session| {
            let is_idle = session.can_close_unnoticed();
            let was_idle = self.swap_idle(session.id(), is_idle);
            if was_idle && is_idle {
                self.list_as_unloaded(session);
            }
            was_idle && is_idle
        })
        .await;
    }

    fn list_as_unloaded(&self, session: &Session) {
        let open = self.state.lock().open.get(session.id()).cloned();
        if let Some((open, journal)) = open.zip(session.stored_at()) {
            let (listing, params) = (open.listing(), Some(session.params_to_reopen()));
            let unloaded = Unloaded { listing, params, journal, since: Instant::now() };
            self.state.lock().unloaded.insert(session.id().into(), unloaded);
        }
    }

    fn swap_idle(&self, id: &str, is_idle: bool) -> bool {
        let mut state = self.state.lock();
        state.open.get_mut(id).is_some_and(|open| std::mem::replace(&mut open.was_idle, is_idle))
    }

    /// Closes, side by side, those of `sessions` for which `should` holds under their lock.
    async fn close_if(
        &self,
        sessions: impl IntoIterator<Item = Arc<Session>>,
        should: impl Fn(&Session) -> bool,
    ) {
        let should = &should;
        let closing = sessions.into_iter().map(|session| async move {
            let _lock = self.locks.lock(session.id()).await;
            if self.get(session.id()).is_ok_and(|open| should(&open)) {
                self.close_locked(session.id()).await;
            }
        });
        join_all(closing).await;
    }

    /// The caller holds the session's lock, so that a load that follows finds the journal free.
    async fn close_locked(&self, id: &str) {
        let Some(open) = self.state.lock().open.remove(id) else { return };
        open.session.close().await;
    }
}

impl Open {
    fn listing(&self) -> LiveSession {
        LiveSession {
            number: self.number,
            session_id: self.session.id().to_owned().into(),
            cwd: self.session.cwd().into(),
            title: self.session.title(),
            activity: self.session.activity(),
            clients: self.session.clients().len(),
        }
    }
}

/// A session whose own folder is gone may go on in another.
fn ensure_same_folder(id: &str, own: &Path, asked_from: &Path) -> Result<(), Invalid> {
    match (own.canonicalize(), asked_from.canonicalize()) {
        (Ok(own), Ok(asked_from)) if own != asked_from => {
            let own = own.display();
            Err(Invalid(format!(
                "session {id} belongs to {own}; run it there, or add --workdir {own}"
            )))
        }
        _ => Ok(()),
    }
}
