//! The requests that open a session: new, load, resume and fork.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Map, Value};

use super::subscriber::AcpSubscriber;
use super::{Connection, client_tools, options};
use crate::engine::{self, Invalid, Session, SessionParams};
use crate::journal::Store;
use crate::protocol::messages::ForkPoint;
use crate::protocol::persistent::{Bookmark, Position};
use crate::protocol::{self, Launch, acp};

/// Zed drops a list of commands that follows the reply to `session/new` too closely.
const WARM_UP_DELAY: Duration = Duration::from_millis(100);

/// The flags that mean nothing to a session.
const CLIENT_FLAGS: [&str; 4] = ["theme", "debug", "daemon-mode", "relay"];

/// The four requests have the same fields, but no type in common.
macro_rules! params_of {
    ($connection:ident, $request:ident) => {
        params(
            $connection,
            $request.cwd,
            $request.additional_directories,
            $request.mcp_servers,
            &$request.meta,
        )
    };
}

/// Their responses do too.
macro_rules! with_options {
    ($response:expr, $session:ident) => {{
        let options = $session.options();
        $response.modes(options::modes(options.mode)).config_options(options::all(options))
    }};
}

pub fn new(
    connection: &Connection,
    request: acp::NewSessionRequest,
) -> Result<acp::NewSessionResponse> {
    let session = Session::new(params_of!(connection, request)?)?;
    connection.sessions().insert(session.clone());
    subscribe(connection, &session, None);
    Ok(with_options!(acp::NewSessionResponse::new(session.id().to_owned()), session))
}

pub async fn load(
    connection: &Connection,
    request: acp::LoadSessionRequest,
) -> Result<acp::LoadSessionResponse> {
    let Bookmark { position } = protocol::from_meta(&request.meta).unwrap_or_default();
    let (params, replay_from) = (params_of!(connection, request)?, position.unwrap_or_default());
    let session = join(connection, &request.session_id, params, Some(replay_from)).await?;
    Ok(with_options!(acp::LoadSessionResponse::new(), session))
}

pub async fn resume(
    connection: &Connection,
    request: acp::ResumeSessionRequest,
) -> Result<acp::ResumeSessionResponse> {
    let params = params_of!(connection, request)?;
    let session = join(connection, &request.session_id, params, None).await?;
    Ok(with_options!(acp::ResumeSessionResponse::new(), session))
}

pub fn fork(
    connection: &Connection,
    request: acp::ForkSessionRequest,
) -> Result<acp::ForkSessionResponse> {
    let ForkPoint { before } = protocol::from_meta(&request.meta)?;
    let params = params_of!(connection, request)?;
    let entries = match connection.session(&request.session_id) {
        Ok(open) => open.read_journal(|journal| engine::fork(journal.entries(), before))?,
        Err(_) => {
            let stored = Store::of_user(&params.launch.env).read(&request.session_id.0)?;
            engine::fork(&stored.entries, before)?
        }
    };
    let session = Session::with_entries(params, entries)?;
    connection.sessions().insert(session.clone());
    subscribe(connection, &session, None);
    Ok(with_options!(acp::ForkSessionResponse::new(session.id().to_owned()), session))
}

fn params(
    connection: &Connection,
    cwd: PathBuf,
    additional_directories: Vec<PathBuf>,
    mut mcp_servers: Vec<acp::McpServer>,
    meta: &Option<acp::Meta>,
) -> Result<SessionParams> {
    for folder in std::iter::once(&cwd).chain(&additional_directories) {
        let shown = folder.display();
        ensure!(folder.is_absolute(), Invalid(format!("{shown} is not an absolute path")));
        ensure!(folder.is_dir(), Invalid(format!("{shown} is not a folder")));
    }
    let requested: Launch =
        protocol::from_meta(meta).map_err(|error| Invalid(format!("_meta.kit: {error}")))?;
    if connection.is_remote() {
        protocol::remote::filter_mcp_servers(&mut mcp_servers);
    }
    let mut params = SessionParams::new(&requested, connection.launch_for(&requested), cwd);
    params.additional_directories = additional_directories;
    params.mcp_servers = mcp_servers;
    params.client_tools = client_tools::served_by(&connection.peer, &params.launch.tools)?;
    Ok(params)
}

async fn join(
    connection: &Connection,
    id: &acp::SessionId,
    params: SessionParams,
    replay_from: Option<Position>,
) -> Result<Arc<Session>> {
    let flags = params.launch.flags.clone();
    let subscribe = |session: &Arc<Session>| subscribe(connection, session, replay_from);
    let session = connection.sessions().join(&id.0, params, subscribe).await?;
    // A client that is only reconnecting has had this warning.
    let is_reconnecting = replay_from.is_some_and(|from| from != Position::default());
    let unused = unused_flags(&flags, &session.params().launch.flags).join(", ");
    if !unused.is_empty() && !is_reconnecting {
        let warning =
            format!("This session was already open: it keeps its settings, not {unused}.");
        session.warn(connection.peer.id, &warning);
    }
    Ok(session)
}

fn unused_flags(given: &Map<String, Value>, in_force: &Map<String, Value>) -> Vec<String> {
    let unused = given.iter().filter(|(name, value)| {
        in_force.get(*name) != Some(value) && !CLIENT_FLAGS.contains(&name.as_str())
    });
    unused.map(|(name, _)| format!("--{name}")).collect()
}

fn subscribe(connection: &Connection, session: &Arc<Session>, replay_from: Option<Position>) {
    let peer = connection.peer.clone();
    session.subscribe(|journal| Arc::new(AcpSubscriber::new(peer, session, journal, replay_from)));
    session.warm_up(WARM_UP_DELAY);
}
