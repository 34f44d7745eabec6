//! `session/list`, a page at a time.

use anyhow::{Context, Result, ensure};

use super::Server;
use super::methods::Invalid;
use crate::journal::{Header, Store};
use crate::protocol::acp;

const FIRST_PAGE: usize = 50;
/// Every page takes a look at every session, so whoever wants them all gets them in few pages.
const LATER_PAGE: usize = 1_000;

impl Server {
    pub(super) fn list_sessions(
        &self,
        request: &acp::ListSessionsRequest,
    ) -> Result<acp::ListSessionsResponse> {
        let cwd = request.cwd.as_deref();
        ensure!(
            cwd.is_none_or(|cwd| cwd.is_absolute()),
            Invalid("cwd is not an absolute path".into())
        );
        let position = |cursor: &str| {
            cursor.split_once(' ').and_then(|(time, id)| Some((time.parse().ok()?, id.to_owned())))
        };
        let after = request
            .cursor
            .as_deref()
            .map(|cursor| {
                position(cursor).context(Invalid("the cursor is not one that kit gave".into()))
            })
            .transpose()?;
        let store = Store::of_user(&self.launch.env);

        let mut sessions = Vec::new();
        for hosted in self.all_hosted().iter().filter(|_| after.is_none()) {
            let header = hosted.session.journal().header.clone();
            if cwd.is_none_or(|cwd| header.cwd == cwd) && store.find(&header.id).is_err() {
                sessions.push(info(header.created, header, hosted.session.title()));
            }
        }
        let length = if after.is_none() { FIRST_PAGE } else { LATER_PAGE };
        let mut stored = store.list(cwd, after)?;
        let page: Vec<_> = stored.by_ref().take(length).collect();
        let cursor = stored
            .next()
            .and(page.last())
            .map(|last| format!("{} {}", last.updated, last.header.id));
        sessions.extend(
            page.into_iter().map(|summary| info(summary.updated, summary.header, summary.title)),
        );
        Ok(acp::ListSessionsResponse::new(sessions).next_cursor(cursor))
    }
}

fn info(updated: jiff::Timestamp, header: Header, title: Option<String>) -> acp::SessionInfo {
    acp::SessionInfo::new(header.id, header.cwd)
        .additional_directories(header.additional_directories)
        .title(title)
        .updated_at(updated.to_string())
}
