//! The conversation's side of parting from a daemon's session, and of going back to it.

use tokio_util::sync::DropGuard;

use super::Conversation;
use crate::client::Connection;
use crate::client::daemons::Place;
use crate::protocol::lasting::{Bookmark, Detach};
use crate::protocol::{self, acp};
use crate::tui::session::{Link, Session};
use crate::tui::setting::Role;
use crate::tui::ui::Message;

/// From the loss of the connection until the UI has caught up.
pub struct Lost {
    pub was_working: bool,
    _retrying: DropGuard,
}

impl Conversation {
    /// Hands the queue to the daemon, and leaves. The future ends once the daemon knows. Whatever
    /// the UI drops after this call cancels nothing.
    pub fn detach(&mut self) -> Option<impl Future<Output = ()> + use<>> {
        let link = self.link.clone().filter(|_| self.lost.is_none())?;
        let hand_over = |draft| {
            link.agent.request(acp::PromptRequest::new(link.id.clone(), self.blocks(draft, &link)))
        };
        let queued: Vec<_> = self.queue.iter().map(hand_over).collect();
        self.queue.clear();
        let detached = link.agent.request(Detach { session_id: link.id.clone() });
        Some(async move { drop((detached.await, queued, link)) })
    }

    /// Leaves the open session running, for another connection.
    pub fn move_to(&mut self, place: Place, agent: Connection) {
        self.detach().map(tokio::spawn);
        self.end_turn();
        (self.link, self.lost, self.agent) = (None, None, Some(agent));
        self.session = Session::default();
        if let Some(venue) = &mut self.venue {
            venue.place = place;
        }
    }

    pub fn lose(&mut self, retrying: DropGuard) {
        let was_working =
            self.turn.is_some() || self.lost.as_ref().is_some_and(|it| it.was_working);
        self.lost = Some(Lost { was_working, _retrying: retrying });
        self.end_turn();
    }

    pub fn catch_up(&mut self, agent: Connection) {
        let Some(link) = &mut self.link else { return };
        (link.agent, self.agent) = (agent.clone(), Some(agent));
        let (Link { agent, id, cwd }, seen) = (link.clone(), self.session.position);
        // A daemon that has restarted must not come back with looser guards than the user chose.
        let mut launch = self.launch_to_send().unwrap_or_default();
        for (flag, role) in [("approval", Role::Mode), ("sandbox", Role::Sandbox)] {
            launch.flags.extend(
                self.session.setting(role).map(|it| (flag.into(), it.current.clone().into())),
            );
        }
        self.ui.spawn(async move |ui| {
            match agent.catch_up(id, &cwd, Some(&launch), seen).await {
                Err(refusal) if refusal.is_lost_connection() => {}
                result => ui.send(Message::CaughtUp(result)),
            }
            Ok(())
        });
    }
}

impl Session {
    /// Notes how far the UI has got. False for the echo of a message that it has printed itself.
    pub fn is_news(&mut self, sent: &acp::SessionNotification) -> bool {
        let Ok(Bookmark { position: Some(position) }) = protocol::from_meta(&sent.meta) else {
            return true;
        };
        let has_moved_on = std::mem::replace(&mut self.position, position).entry < position.entry;
        match (self.unheard.take_if(|_| has_moved_on), &sent.update) {
            (Some(own), acp::SessionUpdate::UserMessageChunk(echo)) => {
                !matches!(&echo.content, acp::ContentBlock::Text(echo) if echo.text.trim() == own.text.trim())
            }
            _ => true,
        }
    }
}
