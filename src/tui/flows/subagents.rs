//! Watching and stopping subagents.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::sync::watch;

use crate::base::text;
use crate::protocol::messages::{GetSubagentTranscript, ListSubagents, Subagent};
use crate::tui::dialogs::Page;
use crate::tui::list::Item;
use crate::tui::render::Look;
use crate::tui::session::Link;
use crate::tui::transcript::Transcript;
use crate::tui::ui::{Message, Ui};

const REFRESH: Duration = Duration::from_millis(500);
const NONE_YET: &str = "no subagent has run in this session";

pub async fn inspect_latest(ui: Ui, link: Link, look: Look) -> Result<()> {
    let latest = list(&link).await?.pop().context(NONE_YET)?;
    inspect(ui, link, latest, look).await
}

pub async fn inspect_picked(ui: Ui, link: Link, look: Look) -> Result<()> {
    let subagents = list(&link).await?;
    ensure!(!subagents.is_empty(), NONE_YET);
    match pick("Inspect a subagent", subagents, &ui).await {
        Some(subagent) => inspect(ui, link, subagent, look).await,
        None => Ok(()),
    }
}

pub async fn kill(ui: Ui, link: Link) -> Result<()> {
    let mut subagents = list(&link).await?;
    subagents.retain(|subagent| subagent.running);
    ensure!(!subagents.is_empty(), "no subagent is running");
    if let Some(subagent) = pick("Stop a subagent", subagents, &ui).await {
        ui.send(Message::Submit(format!("/kill-subagent {}", subagent.id).into()));
    }
    Ok(())
}

async fn list(link: &Link) -> Result<Vec<Subagent>> {
    Ok(link.agent.request(ListSubagents { session_id: link.id.clone() }).await?.subagents)
}

async fn pick(title: &str, subagents: Vec<Subagent>, ui: &Ui) -> Option<Subagent> {
    let item = |s: &Subagent| {
        Item::new(text::one_line(&s.task, 200), &s.agent).badge_if(s.running, "running")
    };
    ui.pick(title, subagents.into_iter().rev().map(|s| (item(&s), s)).collect(), 0).await
}

async fn inspect(ui: Ui, link: Link, subagent: Subagent, look: Look) -> Result<()> {
    let (pages, watched) = watch::channel(Vec::new());
    let follow = async {
        loop {
            let is_running = list(&link).await?.iter().any(|s| s.id == subagent.id && s.running);
            pages.send_replace(vec![page(&link, &subagent, &look).await?]);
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

async fn page(link: &Link, subagent: &Subagent, look: &Look) -> Result<Page> {
    let request =
        GetSubagentTranscript { session_id: link.id.clone(), subagent_id: subagent.id.clone() };
    let updates = link.agent.request(request).await?.updates;
    let mut transcript = Transcript::new(link.cwd.clone());
    updates.into_iter().for_each(|update| transcript.apply(update, look));
    Ok(transcript.into_entries(look))
}
