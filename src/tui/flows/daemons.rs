//! Moving among the sessions of this machine's daemon and of paired hosts.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::paths;
use super::sessions::Startup;
use crate::base::text;
use crate::client::daemons::{self, Daemons, Machine};
use crate::client::{Connection, Inbox, Start, relay};
use crate::protocol::acp;
use crate::protocol::persistent::{FindSession, ListFolders, LiveSession};
use crate::tui::conversation::Target;
use crate::tui::list::Item;
use crate::tui::transcript::Severity;
use crate::tui::ui::{Message, Ui};

/// Which daemon the UI is using, and the means to reach the others.
#[derive(Clone)]
pub struct DaemonAccess {
    pub daemons: Arc<dyn Daemons>,
    pub machine: Machine,
    /// Where kit was started on this machine.
    pub start_dir: PathBuf,
}

/// Which of a daemon's sessions to go to.
#[derive(Clone)]
pub enum Destination {
    /// The one that the command line asked for.
    Begin(Startup),
    /// A session's number or id.
    Join(String),
    /// With no folder, the user picks one.
    New(Option<PathBuf>),
    Choose {
        everywhere: bool,
    },
    Next,
    Previous,
}

/// Every change of session gets a new connection, so that no update of the last one can follow.
pub struct DaemonConnection {
    pub machine: Machine,
    pub agent: Connection,
    pub inbox: Inbox,
    pub next: NextStep,
}

pub enum NextStep {
    Begin(Startup),
    Open(Target),
}

/// With no session `open` yet, the UI ends if this fails or is dismissed.
pub async fn go_to(
    ui: Ui,
    daemon: DaemonAccess,
    destination: Destination,
    open: Option<acp::SessionId>,
) -> Result<()> {
    match connect(&ui, daemon, destination, open.as_ref()).await {
        Ok(Some(connection)) => ui.send(Message::DaemonConnected(connection.into())),
        Ok(None) if open.is_none() => ui.send(Message::Exit(Ok(0))),
        Ok(None) => {}
        Err(error) if open.is_none() => ui.send(Message::Exit(Err(error))),
        Err(error) => return Err(error),
    }
    Ok(())
}

/// `None` if the user dismisses a picker, or picks the session that is already open.
async fn connect(
    ui: &Ui,
    mut daemon: DaemonAccess,
    mut destination: Destination,
    open: Option<&acp::SessionId>,
) -> Result<Option<DaemonConnection>> {
    if let Destination::Choose { everywhere } = destination {
        let Some(chosen) = choose(ui, &daemon, everywhere, open).await? else { return Ok(None) };
        (daemon.machine, destination) = chosen;
    }
    if let Destination::Next | Destination::Previous = destination {
        let forwards = matches!(destination, Destination::Next);
        destination = Destination::Join(neighbour(&daemon, forwards, open).await?);
    }
    let DaemonAccess { daemons, machine, start_dir } = daemon;
    let pipe = relay::connect_tui(daemons, machine.clone()).await?;
    let (agent, inbox) = Connection::open(pipe, crate::tui::capabilities()).await?;
    let open_in = |start, cwd| NextStep::Open(Target::new(start, cwd));
    let next = match destination {
        Destination::Begin(startup) => NextStep::Begin(startup),
        Destination::Join(name) => {
            let found = agent.request(FindSession { name }).await?;
            if Some(&found.session_id) == open {
                return Ok(None);
            }
            open_in(Start::Resume(found.session_id.to_string()), found.cwd)
        }
        Destination::New(Some(path)) => {
            open_in(Start::New, agent.request(ListFolders { path }).await?.path)
        }
        _ => {
            let from = if machine == Machine::Local { start_dir } else { PathBuf::new() };
            let Some(folder) = paths::pick_folder(ui, &agent, from).await? else { return Ok(None) };
            open_in(Start::New, folder)
        }
    };
    Ok(Some(DaemonConnection { machine, agent, inbox, next }))
}

async fn neighbour(
    daemon: &DaemonAccess,
    forwards: bool,
    open: Option<&acp::SessionId>,
) -> Result<String> {
    let listed = daemons::list_sessions(&*daemon.daemons, vec![daemon.machine.clone()]).await.pop();
    let mut sessions = listed.map(|(_, sessions)| sessions).transpose()?.unwrap_or_default();
    if !forwards {
        sessions.reverse();
    }
    let is_other = |session: &&LiveSession| Some(&session.session_id) != open;
    let mut from_open = sessions.iter().skip_while(is_other).chain(&sessions);
    let next = from_open.find(is_other).context("there is no other session here")?;
    Ok(next.session_id.to_string())
}

async fn choose(
    ui: &Ui,
    daemon: &DaemonAccess,
    everywhere: bool,
    open: Option<&acp::SessionId>,
) -> Result<Option<(Machine, Destination)>> {
    let machines =
        if everywhere { daemon.daemons.machines()? } else { vec![daemon.machine.clone()] };
    let names_machines = machines.len() > 1;
    let mut choices = Vec::new();
    for (machine, listed) in daemons::list_sessions(&*daemon.daemons, machines).await {
        let sessions = match listed {
            Err(error) if names_machines => {
                ui.notify(Severity::Warning, format!("Leaving out {machine}: {error:#}"));
                continue;
            }
            listed => listed?,
        };
        let prefix = if names_machines { format!("{machine} · ") } else { String::new() };
        for session in sessions {
            let title = text::one_line(session.title.as_deref().unwrap_or("(untitled)"), 60);
            let folder = text::one_line(&session.cwd.to_string_lossy(), 200);
            let item = Item::new(
                format!("{prefix}{}  {title}", session.number),
                format!("{} · {folder}", session.state()),
            );
            let item = item.badge_if(Some(&session.session_id) == open, "current");
            choices
                .push((item, (machine.clone(), Destination::Join(session.session_id.to_string()))));
        }
        let start = Item::new(format!("{prefix}Start a new session"), "");
        choices.push((start, (machine.clone(), Destination::New(None))));
    }
    ensure!(!choices.is_empty(), "no daemon can be reached");
    if choices.len() == 1 {
        return Ok(choices.pop().map(|(_, only)| only));
    }
    Ok(ui.pick("Attach to a session", choices, 0).await)
}
