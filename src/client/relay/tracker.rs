//! Follows what the client and the daemon have open with each other, so that a new link can go on
//! where a lost one ended. It does no I/O: frames go in, and the frames to send come out.

use std::collections::{BTreeMap, HashSet};

use serde_json::{Value, json};

use super::frames::{
    OWN_ID_PREFIX, is_reply, is_request, notification, object_at, own_request, prompt_reply,
    session_of,
};
use super::session::Session;
use super::{ClientKind, LinkEvent, Reload};
use crate::protocol::persistent::Position;

const NOT_FOUND: i32 = -32002;
const LINK_LOST: &str = "the link to the daemon was lost, perhaps before this arrived";
const TURN_OVER: &str =
    "the link to the daemon was lost, and the turn is over; if it was cut short, say to go on";
const SESSION_GONE: &str =
    "the link to the daemon was lost before anything was said here; start a new thread";

#[derive(Default)]
pub struct Tracker {
    pub client: ClientKind,
    /// The client offered `_meta.kit` itself, and so understands `_kit/` notifications.
    client_is_kit: bool,
    initialize_params: Option<Value>,
    sessions: BTreeMap<String, Session>,
    client_requests: Vec<Pending>,
    daemon_requests: Vec<Pending>,
    /// The session and id of each terminal that the client has open.
    terminals: Vec<Value>,
    /// What the client has sent since the link was lost.
    held: Vec<Value>,
    /// The sessions that are being loaded again.
    reloading: HashSet<String>,
    /// The sessions that the daemon no longer had, because nothing was said in them.
    gone: HashSet<String>,
}

/// A request that awaits its reply.
struct Pending {
    id: Value,
    method: String,
    session: String,
    /// Its params, if it opens a session.
    open_params: Option<Value>,
}

impl Tracker {
    pub fn new(client: ClientKind) -> Self {
        Self { client, ..Self::default() }
    }

    /// Returns the frame to pass on to the daemon, if any.
    pub fn on_client_frame(&mut self, mut frame: Value) -> Option<Value> {
        if is_reply(&frame) {
            // A reply to an unknown request belongs to a lost link, and is dropped.
            let request = Pending::take(&mut self.daemon_requests, &frame["id"])?;
            if request.method == "terminal/create"
                && let Some(id) = frame["result"].get("terminalId")
            {
                self.terminals.push(json!({"sessionId": request.session, "terminalId": id}));
            }
            return Some(frame);
        }
        if frame["method"] == "initialize" && frame["params"].is_object() {
            // The daemon sends positions and `_kit/activity` only to those who offer `_meta.kit`.
            let meta = object_at(&mut frame["params"], &["clientCapabilities", "_meta"]);
            self.client_is_kit = meta["kit"].is_object();
            object_at(meta, &["kit"])["relay"] = (!self.client_is_kit).into();
            self.initialize_params = Some(frame["params"].clone());
        }
        if let Some(session) = self.sessions.get_mut(session_of(&frame)) {
            match frame["method"].as_str() {
                Some("session/prompt") => session.on_prompt(&frame["params"]),
                Some("session/cancel" | "session/close") => session.is_cancelled = true,
                _ => {}
            }
        }
        self.client_requests.extend(Pending::of(&frame));
        Some(frame)
    }

    /// Returns whether to pass the frame on. What the client gets after it is added to `extra`.
    pub fn on_daemon_frame(&mut self, frame: &Value, extra: &mut Vec<Value>) -> bool {
        if is_reply(frame) {
            return self.on_daemon_reply(frame, extra);
        }
        self.daemon_requests.extend(Pending::of(frame));
        let method = frame["method"].as_str().unwrap_or_default();
        let (id, params) = (session_of(frame), &frame["params"]);
        match method {
            // A terminal that is created in spite of the cancel must still be released.
            "$/cancel_request" => self
                .daemon_requests
                .retain(|it| it.id != params["requestId"] || it.method == "terminal/create"),
            "terminal/release" => {
                self.terminals.retain(|it| it["terminalId"] != params["terminalId"])
            }
            "session/update" => {
                let is_echo = self.sessions.entry(id.into()).or_default().on_update(params);
                return !(is_echo && self.reloading.contains(id));
            }
            "_kit/activity" => {
                let session = self.sessions.entry(id.into()).or_default();
                session.is_working = params["activity"] != "idle";
                if !session.is_working {
                    extra.extend(session.answer_interrupted_prompt());
                }
            }
            _ => {}
        }
        self.client_is_kit || !method.starts_with("_kit/") || is_request(frame)
    }

    fn on_daemon_reply(&mut self, reply: &Value, extra: &mut Vec<Value>) -> bool {
        if let Some(id) = reply["id"].as_str().and_then(|id| id.strip_prefix(OWN_ID_PREFIX)) {
            self.on_reloaded(id, reply, extra);
            return false;
        }
        let Some(request) = Pending::take(&mut self.client_requests, &reply["id"]) else {
            return true;
        };
        if reply["error"]["code"] == NOT_FOUND && self.gone.contains(&request.session) {
            extra.push(self.client.error_reply(request.id, SESSION_GONE));
            return false;
        }
        let Some(result) = reply.get("result") else { return true };
        if ["session/close", "session/delete", "_kit/detach"].contains(&&*request.method) {
            self.sessions.remove(&request.session);
        } else if request.open_params.is_some() {
            let id = result["sessionId"].as_str().map_or(request.session, String::from);
            let session = self.sessions.entry(id).or_default();
            session.open_params = request.open_params;
            session.keep_options(result);
            if request.method == "session/new" && session.position.is_null() {
                session.position = json!(Position::default());
            }
        } else if let Some(session) = self.sessions.get_mut(&request.session) {
            session.keep_options(result);
        }
        true
    }

    fn on_reloaded(&mut self, id: &str, reply: &Value, extra: &mut Vec<Value>) {
        self.reloading.remove(id);
        let Some(session) = self.sessions.get_mut(id) else { return };
        if session.keep_options(&reply["result"]) {
            let options = &reply["result"]["configOptions"];
            let update = json!({"sessionUpdate": "config_option_update", "configOptions": options});
            extra.push(notification("session/update", json!({"sessionId": id, "update": update})));
        }
        let (outcome, prompt_error) = match reply["error"]["message"].as_str() {
            Some(_) if reply["error"]["code"] == NOT_FOUND => {
                self.gone.insert(id.into());
                (Reload::Gone, Some(SESSION_GONE))
            }
            Some(reason) => (Reload::Failed(reason.into()), Some(reason)),
            None if session.is_working => (Reload::Working, None),
            None if session.is_prompt_unconfirmed && session.interrupted_prompt.is_some() => {
                (Reload::PromptLost, Some(TURN_OVER))
            }
            None => (Reload::Idle, Some(TURN_OVER)),
        };
        if let Some(reason) = prompt_error
            && let Some(prompt) = session.interrupted_prompt.take()
        {
            extra.push(self.client.error_reply(prompt, reason));
        }
        if matches!(outcome, Reload::Gone | Reload::Failed(_)) {
            self.sessions.remove(id);
        }
        extra.extend(self.client.report(LinkEvent::Reloaded(id.to_owned().into(), outcome)));
    }

    /// Ends everything that was in flight, and returns what to tell the client.
    pub fn on_link_lost(&mut self) -> Vec<Value> {
        let mut frames = Vec::from_iter(self.client.report(LinkEvent::Lost));
        frames.extend(self.refuse_held(LINK_LOST));
        frames.extend(self.interrupt_client_requests());
        // A cancel that the daemon has not acted on may have been lost, so it is sent again.
        for (id, session) in &mut self.sessions {
            if session.is_cancelled && session.interrupted_prompt.is_some() {
                frames.extend(session.answer_interrupted_prompt());
                self.held.push(notification("session/cancel", json!({"sessionId": id})));
            }
        }
        for Pending { id, .. } in self.daemon_requests.drain(..) {
            frames.push(notification("$/cancel_request", json!({"requestId": id})));
        }
        for terminal in self.terminals.drain(..) {
            let name = terminal["terminalId"].to_string();
            frames.push(own_request(&name, "terminal/release", terminal));
        }
        frames
    }

    /// Fails the client's requests, but for each session's prompt, whose turn may still be running.
    fn interrupt_client_requests(&mut self) -> Vec<Value> {
        let mut replies = Vec::new();
        for Pending { id, method, session, .. } in self.client_requests.drain(..) {
            if method == "session/prompt"
                && let Some(session) = self.sessions.get_mut(&session)
                && session.interrupted_prompt.is_none()
            {
                session.interrupted_prompt = Some(id);
            } else {
                replies.push(self.client.error_reply(id, LINK_LOST));
            }
        }
        replies
    }

    /// Keeps a client's frame for the next link, and returns the replies that cannot wait for it.
    pub fn hold(&mut self, frame: Value) -> Vec<Value> {
        if self.client == ClientKind::Tui && is_request(&frame) {
            // The TUI may have sent it just before hearing of the loss, so it counts as in flight.
            self.on_client_frame(frame);
            return self.interrupt_client_requests();
        }
        let mut replies = Vec::new();
        if frame["method"] == "session/cancel" {
            let id = session_of(&frame);
            let is_cancelled =
                |held: &mut Value| held["method"] == "session/prompt" && session_of(held) == id;
            let waiting = self.held.extract_if(.., is_cancelled).map(|prompt| prompt["id"].clone());
            let running = self.sessions.get_mut(id).and_then(|it| it.interrupted_prompt.take());
            let prompts = running.into_iter().chain(waiting);
            replies = prompts.map(|prompt| prompt_reply(prompt, "cancelled")).collect();
        }
        self.held.push(frame);
        replies
    }

    pub fn holds_request(&self) -> bool {
        self.held.iter().any(is_request)
    }

    /// Whether an editor waits for a reply that only a daemon can give.
    pub fn needs_daemon(&self) -> bool {
        let has_prompt = self.sessions.values().any(|it| it.interrupted_prompt.is_some());
        self.client == ClientKind::Editor && (has_prompt || self.holds_request())
    }

    pub fn refuse_held(&mut self, reason: &str) -> Vec<Value> {
        let requests = self.held.extract_if(.., |frame| is_request(frame));
        requests.map(|request| self.client.error_reply(request["id"].clone(), reason)).collect()
    }

    /// Returns the requests that bring a new link to where the last one was.
    pub fn start_reload(&mut self) -> Vec<Value> {
        let mut requests = Vec::new();
        if let Some(params) = &self.initialize_params {
            requests.push(own_request("", "initialize", params.clone()));
        }
        self.sessions.retain(|_, session| session.open_params.is_some());
        self.reloading = self.sessions.keys().cloned().collect();
        for (id, session) in &mut self.sessions {
            // The daemon says so again, before its reply, if a turn still runs.
            session.is_working = false;
            requests.extend(session.reload_request(id));
        }
        requests
    }

    pub fn is_reloading(&self) -> bool {
        !self.reloading.is_empty()
    }

    pub fn release_held(&mut self) -> Vec<Value> {
        let held = std::mem::take(&mut self.held);
        held.into_iter().filter_map(|frame| self.on_client_frame(frame)).collect()
    }
}

impl Pending {
    fn of(frame: &Value) -> Option<Self> {
        let (id, method) = (frame.get("id")?.clone(), frame["method"].as_str()?);
        let opens =
            ["session/new", "session/load", "session/resume", "session/fork"].contains(&method);
        let open_params = frame.get("params").filter(|params| opens && params.is_object()).cloned();
        Some(Self { id, method: method.into(), session: session_of(frame).into(), open_params })
    }

    fn take(requests: &mut Vec<Self>, id: &Value) -> Option<Self> {
        requests.extract_if(.., |request| request.id == *id).next()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prompt_that_crosses_the_news_of_a_loss_is_reported_as_lost() {
        let mut tracker = Tracker::new(ClientKind::Tui);
        let mut told = Vec::new();
        tracker.on_client_frame(json!({"id": 1, "method": "session/new", "params": {}}));
        tracker.on_daemon_frame(&json!({"id": 1, "result": {"sessionId": "s"}}), &mut told);
        tracker.on_link_lost();
        tracker.hold(json!({"id": 2, "method": "session/prompt", "params": {"sessionId": "s"}}));
        assert!(!tracker.needs_daemon());

        let load = tracker.start_reload().pop().unwrap();
        tracker.on_daemon_frame(&json!({"id": load["id"], "result": {}}), &mut told);
        assert_eq!(told.pop().unwrap()["params"]["detail"], json!(["s", "PromptLost"]));
        assert!(tracker.release_held().is_empty());
    }
}
