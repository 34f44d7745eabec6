//! Choosing the session: at the start, and with `/resume`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use jiff::Timestamp;

use crate::base::text;
use crate::client::{Connection, Start};
use crate::protocol::acp;
use crate::tui::conversation::Target;
use crate::tui::list::Item;
use crate::tui::session::Link;
use crate::tui::ui::{Message, Ui};

const MOST_LISTED: usize = 1000;

/// What the command line asked to start with.
#[derive(Clone)]
pub struct First {
    pub start: Start,
    pub cwd: PathBuf,
    pub pick_dir: bool,
    pub pick_session: bool,
}

/// Dismissing a picker here leaves kit.
pub async fn first(ui: Ui, agent: Connection, first: First) -> Result<()> {
    let choose = async {
        let mut target = Target::new(first.start, first.cwd);
        if first.pick_dir {
            let Some(folder) = super::paths::pick_folder(&ui, &agent, target.cwd).await? else {
                return Ok(None);
            };
            target.cwd = folder;
        }
        if first.pick_session {
            let Some(start) = pick(&ui, &agent, &target.cwd, None).await? else { return Ok(None) };
            target.start = start;
        }
        anyhow::Ok(Some(target))
    };
    ui.send(match choose.await {
        Ok(Some(target)) => Message::Open(target),
        Ok(None) => Message::Quit,
        Err(error) => Message::Opened(Err(error)),
    });
    Ok(())
}

pub async fn resume(ui: Ui, link: Link, id: String) -> Result<()> {
    ensure!(*link.id.0 != id, "that session is the open one");
    let start = if id.is_empty() {
        pick(&ui, &link.agent, &link.cwd, Some(&link.id)).await?
    } else {
        Some(Start::Resume(id))
    };
    if let Some(start) = start {
        ui.send(Message::Open(Target::new(start, link.cwd)));
    }
    Ok(())
}

async fn pick(
    ui: &Ui,
    agent: &Connection,
    cwd: &Path,
    open: Option<&acp::SessionId>,
) -> Result<Option<Start>> {
    let able = &agent.agent.agent_capabilities;
    ensure!(
        able.load_session && able.session_capabilities.list.is_some(),
        "this agent cannot list its sessions"
    );
    let (mut choices, mut cursor) = (Vec::new(), None);
    loop {
        let page = agent
            .request(acp::ListSessionsRequest::new().cwd(cwd.to_owned()).cursor(cursor))
            .await?;
        cursor = page.next_cursor.filter(|_| !page.sessions.is_empty());
        for session in page.sessions.into_iter().filter(|session| Some(&session.session_id) != open)
        {
            let id = session.session_id.to_string();
            let title = text::one_line(session.title.as_ref().unwrap_or(&id), 200);
            let updated = session.updated_at.and_then(|time| time.parse().ok());
            choices
                .push((Item::new(title, updated.map(age).unwrap_or_default()), Start::Resume(id)));
        }
        if cursor.is_none() || choices.len() >= MOST_LISTED {
            break;
        }
    }
    let title =
        if choices.is_empty() { "This folder has no earlier session" } else { "Resume a session" };
    choices.push((Item::new("Start a new session", ""), Start::New));
    Ok(ui.pick(title, choices, 0).await)
}

fn age(time: Timestamp) -> String {
    let minutes =
        usize::try_from(Timestamp::now().duration_since(time).as_mins()).unwrap_or_default();
    match minutes {
        0 => "just now".into(),
        1..60 => text::count(minutes, "minute") + " ago",
        60..1440 => text::count(minutes / 60, "hour") + " ago",
        _ => text::count(minutes / 1440, "day") + " ago",
    }
}
