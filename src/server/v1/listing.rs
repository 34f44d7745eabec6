//! Finding what to open: stored sessions a page at a time, one session by name, and folders.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;

use super::Connection;
use crate::base::Environment;
use crate::engine::Invalid;
use crate::journal::{Header, Store};
use crate::protocol::acp;
use crate::protocol::persistent::{Folders, FoundSession};

const FIRST_PAGE: usize = 50;
/// Every page takes a look at every session, so whoever wants them all gets them in few pages.
const LATER_PAGE: usize = 1_000;

pub fn sessions(
    connection: &Connection,
    request: &acp::ListSessionsRequest,
) -> Result<acp::ListSessionsResponse> {
    let cwd = request.cwd.as_deref();
    ensure!(cwd.is_none_or(|cwd| cwd.is_absolute()), Invalid("cwd is not an absolute path".into()));
    let after = request.cursor.as_deref().map(parse_cursor).transpose()?;
    let (store, is_first_page) = (Store::of_user(&connection.launch().env), after.is_none());

    let mut sessions = Vec::new();
    if is_first_page {
        // Open sessions that are not on disk come first.
        for session in connection.sessions().all() {
            let header = session.read_journal(|journal| journal.header.clone());
            if cwd.is_none_or(|cwd| header.cwd == cwd) && store.find(&header.id).is_err() {
                sessions.push(info(header.created, header, session.title()));
            }
        }
    }
    let mut stored = store.list(cwd, after)?;
    let page: Vec<_> =
        stored.by_ref().take(if is_first_page { FIRST_PAGE } else { LATER_PAGE }).collect();
    let last = page.last().filter(|_| stored.next().is_some());
    let cursor = last.map(|last| format!("{} {}", last.updated, last.header.id));
    sessions.extend(page.into_iter().map(|it| info(it.updated, it.header, it.title)));
    Ok(acp::ListSessionsResponse::new(sessions).next_cursor(cursor))
}

/// `name` is a listed session's number, or any session's id.
pub async fn find_session(connection: &Connection, name: String) -> Result<FoundSession> {
    let number = name.parse::<u32>().ok();
    let mut listed = connection.sessions().list().into_iter();
    if let Some(it) = listed.find(|it| Some(it.number) == number || *it.session_id.0 == name) {
        return Ok(FoundSession { session_id: it.session_id, cwd: it.cwd });
    }
    ensure!(number.is_none(), Invalid(format!("there is no session {name}; `kit ls` lists them")));
    let (store, id) = (Store::of_user(&connection.launch().env), name.clone());
    let stored = tokio::task::spawn_blocking(move || store.read(&id)).await??;
    Ok(FoundSession { session_id: name.into(), cwd: stored.header.cwd })
}

pub async fn folders(env: &Environment, path: PathBuf) -> Result<Folders> {
    let path = env.absolute(path, &env.home());
    let list = move || {
        let no_folder = || Invalid(format!("{} is not a folder on the host", path.display()));
        let path = path.canonicalize().ok().filter(|path| path.is_dir()).with_context(no_folder)?;
        let entries = path.read_dir().into_iter().flatten().flatten();
        let folders = entries.filter(|entry| entry.path().is_dir());
        let mut names: Vec<_> = folders.flat_map(|it| it.file_name().into_string()).collect();
        names.sort_by(|a, b| (a.starts_with('.'), a).cmp(&(b.starts_with('.'), b)));
        Ok(Folders { path, names })
    };
    tokio::task::spawn_blocking(list).await?
}

/// A cursor is the time and the id of the last session of a page.
fn parse_cursor(cursor: &str) -> Result<(Timestamp, String)> {
    let parsed =
        cursor.split_once(' ').and_then(|(time, id)| Some((time.parse().ok()?, id.into())));
    parsed.context(Invalid("the cursor is not one that kit gave".into()))
}

fn info(updated: Timestamp, header: Header, title: Option<String>) -> acp::SessionInfo {
    acp::SessionInfo::new(header.id, header.cwd)
        .additional_directories(header.additional_directories)
        .title(title)
        .updated_at(updated.to_string())
}
