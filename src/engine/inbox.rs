//! What waits to join a conversation. It joins between steps, so that nothing comes between a call
//! and its result.

use std::collections::VecDeque;

use anyhow::{Result, ensure};
use parking_lot::Mutex;

use super::ClientId;
use crate::journal::{Event, Prompt};
use crate::model::Part;

/// An extension that never lets the turn end must not spend the user's money for ever.
const MAX_EXTENSION_MESSAGES: u32 = 8;

#[derive(Default)]
pub struct Inbox(Mutex<State>);

#[derive(Default)]
struct State {
    /// Each with the client that sent it, if one did.
    waiting: VecDeque<(Event, Option<ClientId>)>,
    takes_steering: bool,
    extension_messages: u32,
}

impl Inbox {
    /// Adds a note for the model.
    pub fn post(&self, text: impl Into<String>) {
        self.0.lock().waiting.push_back((Event::context(text), None));
    }

    /// Adds a note that compaction must keep, unless the same one is waiting.
    pub fn post_pinned(&self, part: Part) {
        let waiting = &mut self.0.lock().waiting;
        let holds_it =
            |event: &Event| matches!(event, Event::Context { parts, .. } if parts.contains(&part));
        if !waiting.iter().any(|(event, _)| holds_it(event)) {
            let note = Event::Context { parts: [part].into(), pinned: true, plan_mode: None };
            waiting.push_back((note, None));
        }
    }

    /// Adds a message to the running turn. False if there is none to add it to.
    pub fn steer(&self, prompt: Prompt, author: Option<ClientId>) -> bool {
        let mut state = self.0.lock();
        if state.takes_steering {
            state.waiting.push_back((Event::Prompt(Prompt { steering: true, ..prompt }), author));
        }
        state.takes_steering
    }

    pub fn steer_for_extension(&self, prompt: Prompt) -> Result<()> {
        ensure!(
            self.0.lock().extension_messages < MAX_EXTENSION_MESSAGES,
            "extensions may send {MAX_EXTENSION_MESSAGES} messages in one turn"
        );
        ensure!(self.steer(prompt, None), "no turn is running; kit.context can wait for the next");
        self.0.lock().extension_messages += 1;
        Ok(())
    }

    pub fn open_to_steering(&self) {
        let mut state = self.0.lock();
        state.takes_steering = true;
        state.extension_messages = 0;
    }

    pub fn close_to_steering(&self) {
        self.0.lock().takes_steering = false;
    }

    /// Closes to steering and returns true, unless a message is waiting. Doing both under one lock
    /// means that a turn never ends just after it has accepted a message.
    pub fn close_unless_steered(&self) -> bool {
        let mut state = self.0.lock();
        state.takes_steering = state.waiting.iter().any(|it| matches!(it.0, Event::Prompt(_)));
        !state.takes_steering
    }

    /// Hands over each event in turn. One that `take` fails on stays, with all those behind it.
    pub fn drain(&self, take: impl Fn(Event, Option<ClientId>) -> Result<()>) -> Result<()> {
        loop {
            let Some((event, author)) = self.0.lock().waiting.front().cloned() else {
                return Ok(());
            };
            take(event, author)?;
            self.0.lock().waiting.pop_front();
        }
    }
}
