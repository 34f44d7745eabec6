//! Moving among the daemons' sessions, and finding the way back after a lost connection.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::paths;
use super::sessions::First;
use crate::base::text;
use crate::client::daemons::{self, Daemons, Place, TurnedAway, Wake};
use crate::client::{Connection, Inbox, Start};
use crate::protocol::acp;
use crate::protocol::lasting::{FindSession, ListFolders, LiveSession};
use crate::tui::conversation::Target;
use crate::tui::list::Item;
use crate::tui::transcript::Severity;
use crate::tui::ui::{Message, Ui};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// The daemon that the UI is with, and the way to the others.
#[derive(Clone)]
pub struct Venue {
    pub daemons: Arc<dyn Daemons>,
    pub place: Place,
    /// Where kit was started on this machine.
    pub here: PathBuf,
}

/// What to do at a daemon.
#[derive(Clone)]
pub enum Errand {
    /// As with an agent of the UI's own.
    Begin(First),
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

/// A fresh connection. Every change of session gets one, so nothing of the last can follow it.
pub struct Arrival {
    pub place: Place,
    pub agent: Connection,
    pub inbox: Inbox,
    pub purpose: Purpose,
}

pub enum Purpose {
    Begin(First),
    Open(Target),
    /// To go on with the session whose connection was lost.
    Return,
}

/// With no session `open` yet, there is nothing to stay for if this fails or is dismissed.
pub async fn go(ui: Ui, venue: Venue, errand: Errand, open: Option<acp::SessionId>) -> Result<()> {
    match (travel(&ui, venue, errand, open.as_ref()).await, open) {
        (Ok(Some(arrival)), _) => ui.send(Message::Arrived(arrival.into())),
        (Ok(None), None) => ui.send(Message::Quit),
        (Err(error), None) => ui.send(Message::Failed(error)),
        (stayed, Some(_)) => _ = stayed?,
    }
    Ok(())
}

/// Tries for as long as it takes, unless the host says no.
pub async fn reconnect(ui: Ui, venue: Venue) {
    let mut pause = FIRST_PAUSE;
    let outcome = loop {
        tokio::time::sleep(pause).await;
        match connect(&venue, Wake::AfterCrash).await {
            Ok(arrival) => break Message::Arrived(arrival.into()),
            Err(error) if error.is::<TurnedAway>() => break Message::Failed(error),
            Err(error) => {
                if pause == FIRST_PAUSE {
                    ui.tell(Severity::Warning, format!("The connection is lost: {error:#}"));
                }
                pause = LONGEST_PAUSE.min(pause * 2);
            }
        }
    };
    ui.send(outcome);
}

async fn connect(Venue { daemons, place, .. }: &Venue, wake: Wake) -> Result<Arrival> {
    let pipe = daemons.dial(place, wake).await?;
    let (agent, inbox) = Connection::open(pipe, crate::tui::capabilities()).await?;
    Ok(Arrival { place: place.clone(), agent, inbox, purpose: Purpose::Return })
}

async fn travel(
    ui: &Ui,
    mut venue: Venue,
    mut errand: Errand,
    open: Option<&acp::SessionId>,
) -> Result<Option<Arrival>> {
    if let Errand::Choose { everywhere } = errand {
        let Some(chosen) = choose(ui, &venue, everywhere, open).await? else { return Ok(None) };
        (venue.place, errand) = chosen;
    }
    if let Errand::Next | Errand::Previous = errand {
        errand = Errand::Join(neighbour(&venue, matches!(errand, Errand::Next), open).await?);
    }
    let arrival = connect(&venue, Wake::Always).await?;
    let (agent, is_here) = (&arrival.agent, venue.place.is_none());
    let open_in = |start, cwd| Purpose::Open(Target::new(start, cwd));
    let purpose = match errand {
        Errand::Begin(first) => Purpose::Begin(first),
        Errand::Join(name) => {
            let found = agent.request(FindSession { name }).await?;
            if Some(&found.session_id) == open {
                return Ok(None);
            }
            open_in(Start::Resume(found.session_id.to_string()), found.cwd)
        }
        Errand::New(Some(path)) => {
            open_in(Start::New, agent.request(ListFolders { path }).await?.path)
        }
        _ => {
            let from = if is_here { venue.here } else { PathBuf::new() };
            let Some(folder) = paths::pick_folder(ui, agent, from).await? else { return Ok(None) };
            open_in(Start::New, folder)
        }
    };
    Ok(Some(Arrival { purpose, ..arrival }))
}

async fn neighbour(venue: &Venue, forwards: bool, open: Option<&acp::SessionId>) -> Result<String> {
    let listed = daemons::survey(&*venue.daemons, vec![venue.place.clone()]).await.pop();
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
    venue: &Venue,
    everywhere: bool,
    open: Option<&acp::SessionId>,
) -> Result<Option<(Place, Errand)>> {
    let places = if everywhere { venue.daemons.places()? } else { vec![venue.place.clone()] };
    let names_places = places.len() > 1;
    let mut choices = Vec::new();
    for (place, listed) in daemons::survey(&*venue.daemons, places).await {
        let name = daemons::name_of(&place);
        let sessions = match listed {
            Err(error) if names_places => {
                ui.tell(Severity::Warning, format!("Leaving out {name}: {error:#}"));
                continue;
            }
            listed => listed?,
        };
        let prefix = if names_places { format!("{name} · ") } else { String::new() };
        for session in sessions {
            let title = text::one_line(session.title.as_deref().unwrap_or("(untitled)"), 60);
            let folder = text::one_line(&session.cwd.to_string_lossy(), 200);
            let item = Item::new(
                format!("{prefix}{}  {title}", session.number),
                format!("{} · {folder}", session.state()),
            );
            let item = item.badge_if(Some(&session.session_id) == open, "current");
            choices.push((item, (place.clone(), Errand::Join(session.session_id.to_string()))));
        }
        let start = Item::new(format!("{prefix}Start a new session"), "");
        choices.push((start, (place.clone(), Errand::New(None))));
    }
    ensure!(!choices.is_empty(), "no daemon can be reached");
    if choices.len() == 1 {
        return Ok(choices.pop().map(|(_, only)| only));
    }
    Ok(ui.pick("Attach to a session", choices, 0).await)
}
