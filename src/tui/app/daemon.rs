//! With a daemon, the session and the UI can part: by choice, or when the connection is lost.

use anyhow::{Context, Result, anyhow};
use tokio_util::sync::CancellationToken;

use super::App;
use crate::client::{Opened, Refused, Start};
use crate::tui::conversation::Target;
use crate::tui::flows;
use crate::tui::flows::daemons::{self, Arrival, Errand, Purpose, Venue};
use crate::tui::keys::Trip;
use crate::tui::transcript::Severity;

impl App {
    fn venue(&self) -> Result<Venue> {
        const HOW: &str =
            "this session lives in this terminal; `kit attach` starts one that can be left";
        self.conversation.venue.clone().context(HOW)
    }

    pub(super) fn go(&self, errand: Errand) -> Result<()> {
        let (venue, open) =
            (self.venue()?, self.conversation.link.as_ref().map(|link| link.id.clone()));
        self.ui.spawn(|ui| daemons::go(ui, venue, errand, open));
        Ok(())
    }

    pub(super) fn set_out(&mut self, wanted: Trip) -> Result<()> {
        self.venue()?;
        let errand = match wanted {
            Trip::Detach => {
                (self.is_detaching, self.exit) = (true, Some(Ok(0)));
                return Ok(());
            }
            Trip::Switch => Errand::Choose { everywhere: false },
            Trip::SwitchHost => Errand::Choose { everywhere: true },
            Trip::Next => Errand::Next,
            Trip::Previous => Errand::Previous,
            Trip::New => Errand::New(Some(self.transcript.cwd.clone())),
        };
        self.conversation.link.as_ref().context("the session is still opening")?;
        self.go(errand)
    }

    pub(super) fn on_arrival(&mut self, Arrival { place, agent, inbox, purpose }: Arrival) {
        if matches!(purpose, Purpose::Return) {
            if self.conversation.lost.is_some() {
                self.inbox = Some(inbox);
                self.conversation.catch_up(agent);
            }
            return;
        }
        let (had_session, name) = (self.conversation.link.is_some(), place.clone());
        self.conversation.move_to(place, agent.clone());
        if had_session {
            self.end_turn();
            self.hand_back(None);
        }
        self.inbox = Some(inbox);
        match purpose {
            Purpose::Open(target) => self.enter(target, had_session, name),
            Purpose::Begin(first) => self.ui.spawn(|ui| flows::sessions::first(ui, agent, first)),
            Purpose::Return => {}
        }
    }

    /// The agent's messages have ended.
    pub fn on_lost(&mut self) {
        self.inbox = None;
        let Some(venue) = self.venue().ok().filter(|_| self.conversation.link.is_some()) else {
            return self.exit = Some(Err(anyhow!("the agent has stopped")));
        };
        let give_up = CancellationToken::new();
        self.conversation.lose(give_up.clone().drop_guard());
        self.ui.spawn(async move |ui| {
            give_up.run_until_cancelled(daemons::reconnect(ui, venue)).await;
            Ok(())
        });
    }

    pub(super) fn on_caught_up(&mut self, result: Result<Opened, Refused>) {
        let was_working = self.conversation.lost.take().is_some_and(|lost| lost.was_working);
        match result {
            Ok(opened) => self.conversation.session.opened(opened),
            // A session in which nothing was said is not kept.
            Err(refusal) if refusal.is_not_found() => {
                self.composer.restore(self.conversation.session.unheard.take());
                return self.open(Target::new(Start::New, self.transcript.cwd.clone()));
            }
            Err(refusal) => return self.exit = Some(Err(refusal.into())),
        }
        if self.conversation.turn.is_none() {
            self.end_turn();
            let unheard = self.conversation.session.unheard.take();
            let news = match (&unheard, was_working) {
                (Some(_), _) => "Reconnected. Your last message did not arrive, and is back below.",
                (None, true) => "Reconnected. The turn is over; if it was cut short, say to go on.",
                (None, false) => "Reconnected.",
            };
            self.tell(Severity::Info, news);
            if was_working || unheard.is_some() {
                self.hand_back(unheard);
            }
        }
        self.submit_queued();
    }
}
