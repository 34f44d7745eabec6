//! How work that takes time reaches the screen. It runs as a task that holds a [`Ui`], asks its
//! questions in plain sequence, and sends back [`Message`]s; only the app changes any state.

use std::sync::Arc;

use anyhow::Result;
use tokio::sync::{Mutex, MutexGuard, mpsc, oneshot, watch};

use super::composer::images::Image;
use super::composer::{Draft, Query};
use super::conversation::Target;
use super::dialogs::{self, Answer, Dialog, Page, Picker, Viewer};
use super::flows::daemons::DaemonConnection;
use super::flows::sessions::Startup;
use super::list::Item;
use super::session::SessionHandle;
use super::theme::Palette;
use super::transcript::{Decision, Entry, Severity};
use crate::client::{AgentError, Connection, Inbox, Opened};
use crate::protocol::acp;

pub enum Message {
    Connected(Connection, Inbox, Startup),
    Open(Target),
    Opened(Result<(SessionHandle, Opened)>),
    /// The UI is to move to this connection.
    DaemonConnected(Box<DaemonConnection>),
    /// As if the user had sent it.
    Submit(Draft),
    /// Back into the composer.
    Restore(Draft),
    TurnEnded(acp::SessionId, Result<acp::StopReason, AgentError>),
    /// As if the agent had sent it.
    Update(Box<acp::SessionUpdate>),
    Print(Entry),
    /// Prints a call for approval, and answers with how many rows that took.
    Preview(Box<acp::ToolCallUpdate>, oneshot::Sender<usize>),
    /// Puts the user's decision on a call's card, and answers once it is there.
    Decided(acp::ToolCallId, Decision, oneshot::Sender<()>),
    Dialog(dialogs::OpenDialog),
    Completions(Query, Vec<Item>),
    Attach(Image),
    Copy(String),
    Palette(Box<Palette>),
    Redraw,
    /// Ends the UI with this exit code or error.
    Exit(Result<u8>),
}

#[derive(Clone)]
pub struct Ui {
    messages: mpsc::UnboundedSender<Message>,
    question_lock: Arc<Mutex<()>>,
}

impl Ui {
    pub fn channel() -> (Self, mpsc::UnboundedReceiver<Message>) {
        let (sender, receiver) = mpsc::unbounded_channel();
        (Self { messages: sender, question_lock: Arc::default() }, receiver)
    }

    pub fn send(&self, message: Message) {
        let _ = self.messages.send(message);
    }

    /// Sends a message, and waits for the app's answer to it.
    pub async fn call<T>(&self, make: impl FnOnce(oneshot::Sender<T>) -> Message) -> Option<T> {
        let (answer, answered) = oneshot::channel();
        self.send(make(answer));
        answered.await.ok()
    }

    pub fn notify(&self, severity: Severity, text: impl Into<String>) {
        self.send(Message::Print(Entry::Notice(severity, text.into())));
    }

    pub fn report(&self, error: &anyhow::Error) {
        self.notify(Severity::Error, format!("{error:#}"));
    }

    /// Runs a task, and shows its error if it has one.
    pub fn spawn<F>(&self, task: impl FnOnce(Self) -> F)
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        self.spawn_boxed(Box::pin(task(self.clone())));
    }

    /// Not generic, so that the runtime's task code is in the binary once.
    fn spawn_boxed(&self, task: futures::future::BoxFuture<'static, Result<()>>) {
        let ui = self.clone();
        tokio::spawn(async move {
            match task.await {
                Ok(()) => ui.send(Message::Redraw),
                Err(error) => ui.report(&error),
            }
        });
    }

    /// Waits until no other question is being asked, so that each stands right above its choices.
    pub async fn lock_questions(&self) -> MutexGuard<'_, ()> {
        self.question_lock.lock().await
    }

    /// Opens a dialog that the user asked for. `None` if they dismiss it.
    pub async fn show<T, D: Dialog>(&self, make: impl FnOnce(Answer<T>) -> D) -> Option<T> {
        self.open(make, false).await
    }

    /// Opens a dialog, which `is_question` if it comes unasked. Dropping the future closes it.
    pub async fn open<T, D: Dialog>(
        &self,
        make: impl FnOnce(Answer<T>) -> D,
        is_question: bool,
    ) -> Option<T> {
        let (answer, answered) = Answer::channel();
        let dialog = Box::new(make(answer));
        self.send(Message::Dialog(dialogs::OpenDialog { dialog, is_question }));
        answered.await.ok()
    }

    /// Shows pages to read, and copies the one that the user asks for.
    pub async fn view(&self, title: &str, pages: watch::Receiver<Vec<Page>>) {
        if let Some(text) = self.show(|answer| Viewer::new(title, pages, answer)).await {
            self.send(Message::Copy(text));
        }
    }

    /// Has the user pick one of `choices`, starting from the one at `selected`.
    pub async fn pick<T>(
        &self,
        title: &str,
        choices: Vec<(Item, T)>,
        selected: usize,
    ) -> Option<T> {
        let (items, values): (_, Vec<T>) = choices.into_iter().unzip();
        let index = self.show(|answer| Picker::new(title, items, selected, answer)).await?;
        values.into_iter().nth(index)
    }
}
