//! Handles the messages that running tasks send through the `Ui`.

use super::App;
use crate::base::text;
use crate::tui::desktop;
use crate::tui::ui::Message;

impl App {
    pub fn on_message(&mut self, message: Message) {
        match message {
            Message::Connected(agent, inbox, startup) => self.on_connected(agent, inbox, startup),
            Message::Open(target) => self.open(target),
            Message::Opened(result) => self.on_opened(result),
            Message::DaemonConnected(connection) => self.on_daemon_connected(*connection),
            Message::Submit(draft) => self.submit(draft),
            Message::Restore(draft) => self.composer.restore([draft]),
            Message::TurnEnded(id, result) => self.on_turn_ended(&id, result),
            Message::Update(update) => self.on_update(*update),
            Message::Print(entry) => self.print(entry),
            Message::Preview(call, printed) => {
                _ = printed.send(self.transcript.preview(*call, &self.look))
            }
            Message::Decided(id, decision, noted) => {
                self.transcript.decide(&id, decision);
                let _ = noted.send(());
            }
            Message::Dialog(entry) => {
                if entry.is_question {
                    self.ring_if_away();
                }
                self.dialogs.open(entry);
            }
            Message::Completions(query, items) => {
                self.composer.offer(&query, items);
                self.complete();
            }
            Message::Attach(mut image) => {
                self.terminal.send(&std::mem::take(&mut image.upload));
                self.composer.attach(image);
            }
            Message::Copy(text) => {
                self.status_message =
                    Some(format!("Copied {}", text::count(text.chars().count(), "character")));
                self.terminal.copy(&text);
                let env = self.env.clone();
                self.ui.spawn(|_| desktop::copy(text, env));
            }
            Message::Palette(palette) => {
                self.palette = *palette;
                self.restyle();
            }
            Message::Redraw => {}
            Message::Exit(result) => self.exit = Some(result),
        }
    }
}
