//! Choosing the session: at the start, and with `/resume`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use jiff::Timestamp;

use crate::base::files::ensure_utf8_folder;
use crate::base::text;
use crate::client::{Connection, Start};
use crate::protocol::acp;
use crate::tui::conversation::Target;
use crate::tui::dialogs::Picker;
use crate::tui::list::Item;
use crate::tui::session::SessionHandle;
use crate::tui::ui::{Message, Ui};

const MAX_LISTED: usize = 1000;

/// What the command line asked to start with.
#[derive(Clone)]
pub struct Startup {
    pub start: Start,
    pub cwd: PathBuf,
    pub pick_dir: bool,
    pub pick_session: bool,
}

/// Dismissing a picker here leaves kit.
pub async fn choose_first(ui: Ui, agent: Connection, startup: Startup) -> Result<()> {
    let choose = async {
        let mut target = Target::new(startup.start, startup.cwd);
        if startup.pick_dir {
            let Some(folder) = super::paths::pick_folder(&ui, &agent, target.cwd).await? else {
                return Ok(None);
            };
            target.cwd = folder;
        }
        if startup.pick_session {
            let Some(start) = pick(&ui, &agent, &target.cwd, None).await? else { return Ok(None) };
            target.start = start;
        }
        anyhow::Ok(Some(target))
    };
    ui.send(match choose.await {
        Ok(Some(target)) => Message::Open(target),
        Ok(None) => Message::Exit(Ok(0)),
        Err(error) => Message::Opened(Err(error)),
    });
    Ok(())
}

pub async fn resume(ui: Ui, handle: SessionHandle, id: String) -> Result<()> {
    ensure!(*handle.id.0 != id, "that session is the open one");
    let start = if id.is_empty() {
        pick(&ui, &handle.agent, &handle.cwd, Some(&handle.id)).await?
    } else {
        Some(Start::Resume(id))
    };
    if let Some(start) = start {
        ui.send(Message::Open(Target::new(start, handle.cwd)));
    }
    Ok(())
}

async fn pick(
    ui: &Ui,
    agent: &Connection,
    cwd: &Path,
    open: Option<&acp::SessionId>,
) -> Result<Option<Start>> {
    let able = &agent.info.agent_capabilities;
    ensure!(
        able.load_session && able.session_capabilities.list.is_some(),
        "this agent cannot list its sessions"
    );
    let mut listing = Listing { agent, cwd, open, cursor: None, starts: Vec::new() };
    let first = listing.next_page().await?;
    let is_empty = matches!(listing.starts[..], [Start::New]);
    let title = if is_empty { "This folder has no earlier session" } else { "Resume a session" };
    let (later, more) = std::sync::mpsc::channel();
    let list_the_rest = async {
        while listing.cursor.is_some() {
            let _ = later.send(listing.next_page().await?);
            ui.send(Message::Redraw);
        }
        std::future::pending::<Result<_>>().await
    };
    let chosen = tokio::select! {
        chosen = ui.show(|answer| Picker::new(title, first, 0, answer).growing(more)) => chosen,
        failed = list_the_rest => failed?,
    };
    Ok(chosen.and_then(|index| listing.starts.into_iter().nth(index)))
}

/// A folder's sessions, but for the open one.
struct Listing<'a> {
    agent: &'a Connection,
    cwd: &'a Path,
    open: Option<&'a acp::SessionId>,
    cursor: Option<String>,
    /// What each item so far opens.
    starts: Vec<Start>,
}

impl Listing<'_> {
    /// The last page ends with the way to a new session.
    async fn next_page(&mut self) -> Result<Vec<Item>> {
        ensure_utf8_folder(self.cwd)?;
        let request = acp::ListSessionsRequest::new().cwd(self.cwd.to_owned());
        let page = self.agent.request(request.cursor(self.cursor.take())).await?;
        let mut items = Vec::new();
        for session in page.sessions.iter().filter(|it| Some(&it.session_id) != self.open) {
            let id = session.session_id.to_string();
            let title = text::one_line(session.title.as_ref().unwrap_or(&id), 200);
            let updated = session.updated_at.as_ref().and_then(|time| time.parse().ok());
            items.push(Item::new(title, updated.map(age).unwrap_or_default()));
            self.starts.push(Start::Resume(id));
        }
        let goes_on = !page.sessions.is_empty() && self.starts.len() < MAX_LISTED;
        self.cursor = page.next_cursor.filter(|_| goes_on);
        if self.cursor.is_none() {
            items.push(Item::new("Start a new session", ""));
            self.starts.push(Start::New);
        }
        Ok(items)
    }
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
