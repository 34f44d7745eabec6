//! The clients of one session. They all see the same, and the first to answer a question wins.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::engine::frontend::Frontend;
use crate::engine::{Answer, ClientId, LiveUpdate, Question};
use crate::journal::{Entry, Severity};
use crate::protocol::extension_ui::Panel;
use crate::protocol::messages::Activity;
use crate::tools::{Elicitation, Elicited};
use crate::workspace::Editor;
use crate::workspace::files::EditorFiles;
use crate::workspace::process::EditorTerminals;

/// One client's view of one session. The server implements it, and so decides what goes on the wire.
#[async_trait]
pub trait Subscriber: Editor {
    fn client(&self) -> ClientId;

    fn is_connected(&self) -> bool;

    /// `is_own` says that this client sent the entry.
    fn show(&self, entry: &Entry, is_own: bool);

    fn update(&self, update: LiveUpdate<'_>);

    /// Waits until the client has read most of what it was sent.
    async fn caught_up(&self);

    /// An error leaves the question to the other clients. `None` is an answer that was not offered.
    async fn ask(&self, question: &Question) -> Result<Option<Answer>>;

    fn can_elicit(&self, request: &Elicitation) -> bool;

    async fn elicit(&self, call_id: Option<&str>, request: &Elicitation) -> Result<Elicited>;
}

pub struct Subscribers {
    /// Nobody can answer a question.
    is_unattended: bool,
    state: Mutex<State>,
    /// A client has come or gone.
    changed: Notify,
}

#[derive(Default)]
struct State {
    subscriptions: Vec<Subscription>,
    is_working: bool,
    open_questions: usize,
    /// Kept for clients that subscribe later.
    panel: Panel,
}

#[derive(Clone)]
struct Subscription {
    subscriber: Arc<dyn Subscriber>,
    ended: CancellationToken,
}

impl Subscribers {
    pub fn new(is_unattended: bool) -> Self {
        Self { is_unattended, state: Mutex::default(), changed: Notify::new() }
    }

    /// Replaces any earlier subscription of the same client.
    pub fn add(&self, subscriber: Arc<dyn Subscriber>) {
        self.remove(subscriber.client());
        // The client may have hung up while its session was being read from disk.
        if !subscriber.is_connected() {
            return;
        }
        let subscription =
            Subscription { subscriber: subscriber.clone(), ended: Default::default() };
        self.state.lock().subscriptions.push(subscription);
        self.changed.notify_waiters();
        let panel = self.state.lock().panel.clone();
        if panel != Panel::default() {
            subscriber.update(LiveUpdate::Panel(&panel));
        }
        if self.activity() != Activity::Idle {
            subscriber.update(LiveUpdate::Activity(self.activity()));
        }
    }

    /// False if the client was not subscribed.
    pub fn remove(&self, client: ClientId) -> bool {
        let is_it = |it: &mut Subscription| it.subscriber.client() == client;
        let Some(removed) = self.state.lock().subscriptions.extract_if(.., is_it).next() else {
            return false;
        };
        removed.ended.cancel();
        self.changed.notify_waiters();
        true
    }

    pub fn clients(&self) -> Vec<ClientId> {
        self.connected().map(|subscriber| subscriber.client()).collect()
    }

    /// Shows a warning to only those clients that it `concerns`.
    pub fn warn(&self, text: &str, concerns: impl Fn(ClientId) -> bool) {
        for subscriber in self.connected().filter(|it| concerns(it.client())) {
            subscriber.update(LiveUpdate::Notice(Severity::Warning, text));
        }
    }

    pub fn activity(&self) -> Activity {
        match &*self.state.lock() {
            State { open_questions: 1.., .. } => Activity::Waiting,
            State { is_working: true, .. } => Activity::Working,
            _ => Activity::Idle,
        }
    }

    pub fn set_working(&self, is_working: bool) {
        self.change_activity(|state| state.is_working = is_working);
    }

    fn change_activity(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.lock());
        self.update(LiveUpdate::Activity(self.activity()));
    }

    /// A copy, so that no lock is held while a subscriber is called.
    fn subscriptions(&self) -> impl DoubleEndedIterator<Item = Subscription> + use<> {
        let all = self.state.lock().subscriptions.clone();
        all.into_iter().filter(|it| it.subscriber.is_connected())
    }

    fn connected(&self) -> impl DoubleEndedIterator<Item = Arc<dyn Subscriber>> + use<> {
        self.subscriptions().map(|it| it.subscriber)
    }

    /// Asks every client that `ask` has a question for, and each that subscribes meanwhile, until
    /// one answers. With no client it waits. `None` if the last one that is still here gave none.
    async fn first_answer<T, F: Future<Output = Result<T>>>(
        &self,
        ask: impl Fn(Arc<dyn Subscriber>) -> Option<F>,
    ) -> Option<T> {
        let _waiting = OpenQuestion::new(self);
        let (mut asked, mut replies) = (Vec::new(), FuturesUnordered::new());
        loop {
            let changed = self.changed.notified();
            for subscription in self.subscriptions() {
                if !asked.contains(&subscription.ended) {
                    asked.push(subscription.ended.clone());
                    let reply = ask(subscription.subscriber.clone());
                    replies.extend(reply.map(|reply| subscription.unless_ended(reply)));
                }
            }
            tokio::select! {
                Some(reply) = replies.next() => match reply {
                    Some(Ok(answer)) => return Some(answer),
                    Some(Err(_)) if replies.is_empty() => return None,
                    _ => {}
                },
                () = changed => {}
            }
        }
    }
}

impl Subscription {
    /// `None` if the client left instead of replying, which does not dismiss a question.
    async fn unless_ended<T>(self, reply: impl Future<Output = Result<T>>) -> Option<Result<T>> {
        let reply = self.ended.run_until_cancelled(reply).await?;
        let has_hung_up = reply.is_err() && !self.subscriber.is_connected();
        (!has_hung_up && !self.ended.is_cancelled()).then_some(reply)
    }
}

/// The session is waiting for the user for as long as this lives.
struct OpenQuestion<'a>(&'a Subscribers);

impl<'a> OpenQuestion<'a> {
    fn new(subscribers: &'a Subscribers) -> Self {
        subscribers.change_activity(|state| state.open_questions += 1);
        Self(subscribers)
    }
}

impl Drop for OpenQuestion<'_> {
    fn drop(&mut self) {
        self.0.change_activity(|state| state.open_questions -= 1);
    }
}

#[async_trait]
impl Frontend for Subscribers {
    fn show(&self, entry: &Entry, author: Option<ClientId>) {
        for subscriber in self.connected() {
            subscriber.show(entry, author == Some(subscriber.client()));
        }
    }

    fn update(&self, update: LiveUpdate<'_>) {
        if let LiveUpdate::Panel(panel) = update {
            self.state.lock().panel = panel.clone();
        }
        for subscriber in self.connected() {
            subscriber.update(update);
        }
    }

    /// The quickest client sets the pace, so that a stalled one holds up no other.
    async fn caught_up(&self) {
        loop {
            let changed = self.changed.notified();
            let subscribers: Vec<_> = self.connected().collect();
            let mut waits: FuturesUnordered<_> =
                subscribers.iter().map(|it| it.caught_up()).collect();
            tokio::select! {
                biased;
                _ = waits.next() => return,
                () = changed => {}
            }
        }
    }

    async fn ask(&self, question: &Question) -> Option<Answer> {
        self.first_answer(|it| Some(async move { it.ask(question).await })).await?
    }

    async fn elicit(&self, call_id: Option<&str>, request: Elicitation) -> Elicited {
        let request = &request;
        if self.is_unattended || !self.connected().any(|it| it.can_elicit(request)) {
            return Elicited::Cancelled;
        }
        let ask = |it: Arc<dyn Subscriber>| {
            it.can_elicit(request).then_some(async move { it.elicit(call_id, request).await })
        };
        self.first_answer(ask).await.unwrap_or(Elicited::Cancelled)
    }
}

/// The latest client that offers buffers or terminals provides them.
impl Editor for Subscribers {
    fn files(&self) -> Option<Arc<dyn EditorFiles>> {
        self.connected().rev().find_map(|subscriber| subscriber.files())
    }

    fn terminals(&self) -> Option<Arc<dyn EditorTerminals>> {
        self.connected().rev().find_map(|subscriber| subscriber.terminals())
    }
}
