//! Watching and stopping subagents.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::sync::watch;

use crate::base::text;
use crate::protocol::messages::{GetSubagentTranscript, ListSubagents, Subagent};
use crate::tui::dialogs::Page;
use crate::tui::list::Item;
use crate::tui::render::Look;
use crate::tui::session::SessionHandle;
use crate::tui::transcript::Transcript;
use crate::tui::ui::{Message, Ui};

const REFRESH: Duration = Duration::from_millis(500);
const NONE_YET: &str = "no subagent has run in this session";

pub async fn inspect_latest(ui: Ui, handle: SessionHandle, look: Look) -> Result<()> {
    let latest = list(&handle).await?.pop().context(NONE_YET)?;
    inspect(ui, handle, latest, look).await
}

pub async fn inspect_picked(ui: Ui, handle: SessionHandle, look: Look) -> Result<()> {
    let subagents = list(&handle).await?;
    ensure!(!subagents.is_empty(), NONE_YET);
    match pick("Inspect a subagent", subagents, &ui).await {
        Some(subagent) => inspect(ui, handle, subagent, look).await,
        None => Ok(()),
    }
}

pub async fn kill(ui: Ui, handle: SessionHandle) -> Result<()> {
    let mut subagents = list(&handle).await?;
    subagents.retain(|subagent| subagent.running);
    ensure!(!subagents.is_empty(), "no subagent is running");
    if let Some(subagent) = pick("Stop a subagent", subagents, &ui).await {
        ui.send(Message::Submit(format!("/kill-subagent {}", subagent.id).into()));
    }
    Ok(())
}

async fn list(handle: &SessionHandle) -> Result<Vec<Subagent>> {
    Ok(handle.agent.request(ListSubagents { session_id: handle.id.clone() }).await?.subagents)
}

async fn pick(title: &str, subagents: Vec<Subagent>, ui: &Ui) -> Option<Subagent> {
    let item = |s: &Subagent| {
        Item::new(text::one_line(&s.task, 200), &s.agent).badge_if(s.running, "running")
    };
    ui.pick(title, subagents.into_iter().rev().map(|s| (item(&s), s)).collect(), 0).await
}

async fn inspect(ui: Ui, handle: SessionHandle, subagent: Subagent, look: Look) -> Result<()> {
    let (pages, watched) = watch::channel(Vec::new());
    let follow = async {
        loop {
            let is_running = list(&handle).await?.iter().any(|s| s.id == subagent.id && s.running);
            pages.send_replace(vec![page(&handle, &subagent, &look).await?]);
            ui.send(Message::Redraw);
            if !is_running {
                return std::future::pending().await;
            }
            tokio::time::sleep(REFRESH).await;
        }
    };
    let title = format!("{}: {}", subagent.agent, text::one_line(&subagent.task, 60));
    tokio::select! {
        failed = follow => failed,
        () = ui.view(&title, watched) => Ok(()),
    }
}

async fn page(handle: &SessionHandle, subagent: &Subagent, look: &Look) -> Result<Page> {
    let request =
        GetSubagentTranscript { session_id: handle.id.clone(), subagent_id: subagent.id.clone() };
    let updates = handle.agent.request(request).await?.updates;
    let mut transcript = Transcript::new(handle.cwd.clone());
    for update in updates {
        transcript.apply(update, look);
    }
    Ok(transcript.into_entries(look))
}
