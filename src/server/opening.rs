//! Opening sessions: new, stored and forked.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::{Result, ensure};

use super::methods::Invalid;
use super::{Hosted, Peer, Server, client_tools, commands, options};
use crate::agent::{self, Destination, Opening};
use crate::config::Config;
use crate::journal::{Entries, Journal, Store};
use crate::model::providers::Models;
use crate::protocol::messages::ForkPoint;
use crate::protocol::persistent::{Bookmark, Position};
use crate::protocol::{self, Launch, acp};

/// The flags that mean nothing to a session.
const CLIENTS_OWN: [&str; 4] = ["theme", "debug", "daemon-mode", "relay"];

/// The fields that every request to open a session has.
macro_rules! opening_of {
    ($server:expr, $request:ident, $peer:ident) => {
        $server.opening(
            $request.cwd,
            $request.additional_directories,
            $request.mcp_servers,
            &$request.meta,
            $peer,
        )?
    };
}

impl Server {
    pub(super) fn new_session(
        &self,
        request: acp::NewSessionRequest,
        peer: &Arc<Peer>,
    ) -> Result<acp::NewSessionResponse> {
        let hosted = self.host_new(opening_of!(self, request, peer), None)?;
        let (modes, options) = seat(&hosted, peer, None);
        Ok(acp::NewSessionResponse::new(hosted.audience.id.clone())
            .modes(modes)
            .config_options(options))
    }

    pub(super) async fn load_session(
        &self,
        request: acp::LoadSessionRequest,
        peer: &Arc<Peer>,
    ) -> Result<acp::LoadSessionResponse> {
        let Bookmark { position } = protocol::from_meta(&request.meta).unwrap_or_default();
        let (opening, from) = (opening_of!(self, request, peer), position.unwrap_or_default());
        let (modes, options) = self.rejoin(&request.session_id, opening, peer, Some(from)).await?;
        Ok(acp::LoadSessionResponse::new().modes(modes).config_options(options))
    }

    pub(super) async fn resume_session(
        &self,
        request: acp::ResumeSessionRequest,
        peer: &Arc<Peer>,
    ) -> Result<acp::ResumeSessionResponse> {
        let (modes, options) =
            self.rejoin(&request.session_id, opening_of!(self, request, peer), peer, None).await?;
        Ok(acp::ResumeSessionResponse::new().modes(modes).config_options(options))
    }

    pub(super) fn fork_session(
        &self,
        request: acp::ForkSessionRequest,
        peer: &Arc<Peer>,
    ) -> Result<acp::ForkSessionResponse> {
        let ForkPoint { before } = protocol::from_meta(&request.meta)?;
        let opening = opening_of!(self, request, peer);
        let entries = match self.hosted(&request.session_id) {
            Ok(hosted) => fork_of(hosted.session.journal().entries(), before)?,
            Err(_) => fork_of(
                &Store::of_user(&opening.launch.env).read(&request.session_id.0)?.entries,
                before,
            )?,
        };
        let hosted = self.host_new(opening, Some(entries))?;
        let (modes, options) = seat(&hosted, peer, None);
        Ok(acp::ForkSessionResponse::new(hosted.audience.id.clone())
            .modes(modes)
            .config_options(options))
    }

    fn opening(
        &self,
        cwd: PathBuf,
        additional_directories: Vec<PathBuf>,
        mut mcp_servers: Vec<acp::McpServer>,
        meta: &Option<acp::Meta>,
        peer: &Arc<Peer>,
    ) -> Result<Opening> {
        for folder in std::iter::once(&cwd).chain(&additional_directories) {
            ensure!(
                folder.is_absolute(),
                Invalid(format!("{} is not an absolute path", folder.display()))
            );
            ensure!(folder.is_dir(), Invalid(format!("{} is not a folder", folder.display())));
        }
        let own: Launch =
            protocol::from_meta(meta).map_err(|error| Invalid(format!("_meta.kit: {error}")))?;
        let names_model =
            ["model", "provider-url", "local"].iter().any(|key| own.flags.contains_key(*key))
                || own.env.get("KIT_MODEL").is_some();
        let launch = self.launch_for(own);
        if self.is_for_remote {
            protocol::remote::filter_mcp_servers(&mut mcp_servers);
        }
        Ok(Opening {
            client_tools: client_tools::served_by(peer, &launch.tools)?,
            launch,
            cwd,
            additional_directories,
            mcp_servers,
            names_model,
            reserved_commands: commands::reserved(),
        })
    }

    /// Opens a new session, which is stored at once if it begins with `entries`.
    pub(super) fn host_new(
        &self,
        opening: Opening,
        entries: Option<Entries>,
    ) -> Result<Arc<Hosted>> {
        let config = Config::load(&opening.launch, None)?;
        let store = (!config.settings.no_session).then(|| Store::of_user(&config.env));
        let secrets = || Models::new(Arc::new(config.clone())).secrets().values;
        let journal = match entries {
            Some(entries) => {
                Journal::create(opening.new_header(), store.as_ref(), entries, &secrets())?
            }
            None => Journal::new(opening.new_header(), store.as_ref()),
        };
        self.host(None, opening, config, journal)
    }

    fn host(
        &self,
        number: Option<u32>,
        opening: Opening,
        config: Config,
        journal: Journal,
    ) -> Result<Arc<Hosted>> {
        let next = || self.shared.numbers_given.fetch_add(1, Ordering::Relaxed) + 1;
        let hosted = Hosted::open(number.unwrap_or_else(next), opening, config, journal)?;
        self.shared.sessions.lock().insert(hosted.session.id.clone(), hosted.clone());
        Ok(hosted)
    }

    /// Attaches to a session that is open, or else opens the stored one.
    async fn rejoin(
        &self,
        id: &acp::SessionId,
        opening: Opening,
        peer: &Arc<Peer>,
        replay_from: Option<Position>,
    ) -> Result<Seated> {
        let _one_at_a_time = self.shared.opening.lock().await;
        let mut flags = opening.launch.flags.clone();
        let (hosted, damage) = match self.hosted(id) {
            Ok(hosted) => {
                ensure_same_folder(id, &hosted.session.project.workspace.cwd, &opening.cwd)?;
                (hosted, None)
            }
            Err(_) => self.host_stored(id, opening).await?,
        };
        let seated = seat(&hosted, peer, replay_from);
        damage.inspect(|damage| hosted.session.warn(damage));

        let in_force = &hosted.session.project.opening.launch.flags;
        flags.retain(|name, value| {
            in_force.get(name) != Some(value) && !CLIENTS_OWN.contains(&name.as_str())
        });
        let is_back = replay_from.is_some_and(|from| from != Position::default());
        if !flags.is_empty() && !is_back {
            let names: Vec<_> = flags.keys().map(|name| format!("--{name}")).collect();
            let names = names.join(", ");
            let warning =
                format!("This session was already open: it keeps its settings, not {names}.");
            hosted.audience.warn(&warning, |other| Arc::ptr_eq(other, peer));
        }
        Ok(seated)
    }

    /// One that was only resting comes back as it was. Also returns a notice of any damage.
    async fn host_stored(
        &self,
        id: &acp::SessionId,
        opening: Opening,
    ) -> Result<(Arc<Hosted>, Option<String>)> {
        let resting = self.shared.resting.lock().get(&*id.0).cloned();
        let asked_from = opening.cwd.clone();
        let (own, mode) = resting.as_ref().and_then(|resting| resting.settings.clone()).unzip();
        let opening = own.unwrap_or(opening);
        let config = Config::load(&opening.launch, None)?;
        let (store, name) = (Store::of_user(&config.env), id.clone());
        let (mut journal, damage) =
            tokio::task::spawn_blocking(move || Journal::open(&store, &name.0)).await??;
        ensure_same_folder(id, &journal.header.cwd, &asked_from)?;
        if config.settings.no_session {
            journal.close();
        }
        let number = resting.as_ref().map(|resting| resting.listing.number);
        let hosted = self.host(number, opening, config, journal)?;
        self.shared.resting.lock().remove(&*id.0);
        if let Some(mode) = mode {
            hosted.session.project.set_approval(mode.approval);
            hosted.session.project.set_sandbox(mode.sandbox);
        }
        Ok((hosted, damage))
    }
}

/// A session whose own folder is gone may go on in another.
fn ensure_same_folder(id: &acp::SessionId, own: &Path, asked_from: &Path) -> Result<(), Invalid> {
    match own.canonicalize() {
        Ok(own) if asked_from.canonicalize().is_ok_and(|asked_from| asked_from != own) => {
            let own = own.display();
            Err(Invalid(format!(
                "session {id} belongs to {own}; run it there, or add --workdir {own}"
            )))
        }
        _ => Ok(()),
    }
}

type Seated = (acp::SessionModeState, Vec<acp::SessionConfigOption>);

fn seat(hosted: &Arc<Hosted>, peer: &Arc<Peer>, replay_from: Option<Position>) -> Seated {
    hosted.audience.attach(peer, &hosted.session.journal(), replay_from);
    hosted.was_idle.store(false, Ordering::Relaxed);
    hosted.advertise_soon();
    (options::modes(&hosted.session), hosted.audience.options(&hosted.session))
}

/// The current branch, or what came before one prompt.
pub fn fork_of(entries: &Entries, before: Option<u32>) -> Result<Entries> {
    let end = before.map_or(Ok(entries.head()), |id| Destination::Before(id).find(entries))?;
    Ok(agent::excerpt(entries, end))
}
