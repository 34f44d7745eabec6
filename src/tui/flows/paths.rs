//! Finding things on disk: completions for `@`, and the folder for `--pick-dir`.

use std::path::PathBuf;

use anyhow::Result;

use crate::client::Connection;
use crate::protocol::messages::FindMentions;
use crate::protocol::persistent::{Folders, ListFolders};
use crate::tui::composer::Query;
use crate::tui::list::Item;
use crate::tui::session::{self, SessionHandle};
use crate::tui::ui::{Message, Ui};

/// Sends completions even after an error, since the menu starts no search until it has them.
pub async fn mentions(ui: Ui, handle: SessionHandle, query: String) -> Result<()> {
    let found = search(handle, &query).await;
    let item = |path: &String| Item::new(path, "").badge_if(path.starts_with("mcp:"), "mcp");
    let items = found.iter().flatten().map(item).collect();
    ui.send(Message::Completions(Query::Mention(query), items));
    found.map(drop)
}

/// kit searches its whole workspace; for another agent, a path is completed a folder at a time.
async fn search(handle: SessionHandle, query: &str) -> Result<Vec<String>> {
    if session::is_kit(&handle.agent) {
        let request = FindMentions { session_id: handle.id, query: query.into() };
        return Ok(handle.agent.request(request).await?.mentions);
    }
    let (folder, start) = query.split_at(query.rfind('/').map_or(0, |at| at + 1));
    let names = names_in(handle.cwd.join(folder)).await?.into_iter();
    let matching = names.filter(|name| name.to_lowercase().starts_with(&start.to_lowercase()));
    Ok(matching.map(|name| format!("{folder}{name}")).collect())
}

/// kit lists its own folders, since it may be on another machine.
pub async fn pick_folder(
    ui: &Ui,
    agent: &Connection,
    mut path: PathBuf,
) -> Result<Option<PathBuf>> {
    loop {
        let Folders { path: folder, names } = if session::is_kit(agent) {
            agent.request(ListFolders { path }).await?
        } else {
            let names = names_in(path.clone()).await?;
            let names = names.iter().filter_map(|name| Some(name.strip_suffix('/')?.into()));
            Folders { path, names: names.collect() }
        };
        let mut choices = vec![(Item::new("Start here", ""), None)];
        if let Some(parent) = folder.parent() {
            choices.push((Item::new("../", ""), Some(parent.to_owned())));
        }
        let inside = |name: &String| (Item::new(format!("{name}/"), ""), Some(folder.join(name)));
        choices.extend(names.iter().map(inside));
        match ui.pick(&folder.display().to_string(), choices, 0).await {
            Some(Some(next)) => path = next,
            Some(None) => return Ok(Some(folder)),
            None => return Ok(None),
        }
    }
}

/// Sorted, hidden ones last, with a slash after each folder.
async fn names_in(folder: PathBuf) -> Result<Vec<String>> {
    let list = move || {
        let name = |entry: std::fs::DirEntry| {
            let slash = if entry.path().is_dir() { "/" } else { "" };
            Some(entry.file_name().into_string().ok()? + slash)
        };
        let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        let mut names: Vec<_> = entries.filter_map(name).collect();
        names.sort_by_cached_key(|name| (name.starts_with('.'), name.clone()));
        names
    };
    Ok(tokio::task::spawn_blocking(list).await?)
}
