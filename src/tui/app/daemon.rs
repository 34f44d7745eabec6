//! What only a daemon's sessions need: moving among them, and showing the state of the link.

use anyhow::{Context, Result, anyhow};

use super::App;
use crate::client::Start;
use crate::client::relay::{LinkEvent, Reload};
use crate::tui::conversation::Target;
use crate::tui::flows;
use crate::tui::flows::daemons::{self, DaemonAccess, DaemonConnection, Destination, NextStep};
use crate::tui::keys::Navigation;
use crate::tui::transcript::Severity;

impl App {
    fn daemon(&self) -> Result<DaemonAccess> {
        const HOW: &str =
            "this session lives in this terminal; `kit attach` starts one that can be left";
        self.conversation.daemon.clone().context(HOW)
    }

    pub(super) fn go_to(&self, destination: Destination) -> Result<()> {
        let daemon = self.daemon()?;
        let open = self.conversation.handle.as_ref().map(|handle| handle.id.clone());
        self.ui.spawn(|ui| daemons::go_to(ui, daemon, destination, open));
        Ok(())
    }

    pub(super) fn navigate(&mut self, navigation: Navigation) -> Result<()> {
        self.daemon()?;
        let destination = match navigation {
            Navigation::Detach => {
                self.is_detaching = true;
                self.exit = Some(Ok(0));
                return Ok(());
            }
            Navigation::Switch => Destination::Choose { everywhere: false },
            Navigation::SwitchHost => Destination::Choose { everywhere: true },
            Navigation::Next => Destination::Next,
            Navigation::Previous => Destination::Previous,
            Navigation::New => Destination::New(Some(self.transcript.cwd.clone())),
        };
        self.conversation.handle.as_ref().context("the session is still opening")?;
        self.go_to(destination)
    }

    pub(super) fn on_daemon_connected(&mut self, connection: DaemonConnection) {
        let DaemonConnection { machine, agent, inbox, next } = connection;
        let had_session = self.conversation.handle.is_some();
        self.conversation.switch_connection(machine.clone(), agent.clone());
        if had_session {
            self.end_turn();
            self.restore_drafts(None);
        }
        self.inbox = Some(inbox);
        match next {
            NextStep::Open(target) => self.enter(target, had_session, machine),
            NextStep::Begin(startup) => {
                self.ui.spawn(|ui| flows::sessions::choose_first(ui, agent, startup))
            }
        }
    }

    pub(super) fn on_link_event(&mut self, event: LinkEvent) {
        // Before a session is open, there is nothing to wait for.
        let Some(handle) = &self.conversation.handle else { return self.on_agent_gone() };
        match event {
            LinkEvent::Lost => self.conversation.is_reconnecting = true,
            LinkEvent::Unreachable(reason) => {
                self.notify(Severity::Warning, format!("The connection is lost: {reason}"))
            }
            LinkEvent::Refused(reason) => self.exit = Some(Err(anyhow!(reason))),
            LinkEvent::Reloaded(id, outcome) if id == handle.id => self.on_reloaded(outcome),
            LinkEvent::Reloaded(..) => {}
        }
    }

    fn on_reloaded(&mut self, outcome: Reload) {
        self.conversation.is_reconnecting = false;
        let had_turn = self.conversation.turn.is_some();
        let is_cancelled = self.conversation.turn.as_ref().is_some_and(|turn| turn.is_cancelled);
        let (notice, unsent) = match outcome {
            // The relay repeats a lost cancel only for a turn that this client began.
            Reload::Working if is_cancelled => return self.conversation.cancel(),
            Reload::Working => return,
            Reload::Failed(reason) => return self.exit = Some(Err(anyhow!(reason))),
            Reload::Gone => {
                self.composer.restore(self.conversation.end_turn());
                return self.open(Target::new(Start::New, self.transcript.cwd.clone()));
            }
            Reload::PromptLost => (
                "Reconnected. Your last message did not arrive, and is back below.",
                self.conversation.end_turn(),
            ),
            Reload::Idle if had_turn => {
                self.conversation.end_turn();
                ("Reconnected. The turn is over; if it was cut short, say to go on.", None)
            }
            Reload::Idle => ("Reconnected.", None),
        };
        self.end_turn();
        self.notify(Severity::Info, notice);
        if had_turn {
            self.restore_drafts(unsent);
        }
        self.submit_queued();
    }
}
