//! What the editor and the daemon have open with each other, so that another link can take it up.
//!
//! The bridge tells the daemon that it is a relay. It then gets positions,
//! from which a load replays just what was missed, and is told when a turn ends.

use std::collections::{BTreeMap, HashSet};

use serde_json::{Map, Value, json};

use super::frames::{
    OWN, ending, failure, is_reply, is_request, notification, object_at, own_request, session_of,
};

const LAPSED: &str =
    "the link to the daemon was lost before anything was said here; start a new thread";
const NOT_FOUND: i32 = -32002;
const LOST: &str = "the link to the daemon was lost, perhaps before this arrived";
const OVER: &str =
    "the link to the daemon was lost, and the turn is over; if it was cut short, say to go on";

#[derive(Default)]
pub struct Ledger {
    /// The params of `initialize`.
    hello: Option<Value>,
    editor_is_kit: bool,
    sessions: BTreeMap<String, Session>,
    /// The requests that await a reply: the editor's, and the daemon's.
    asked: Vec<Request>,
    questions: Vec<Request>,
    /// The session and id of each terminal that the editor has open.
    terminals: Vec<Value>,
    /// What the editor has sent since the link was lost.
    held: Vec<Value>,
    /// The sessions that are being loaded again.
    rejoining: HashSet<String>,
    /// Those that the daemon no longer had.
    lapsed: HashSet<String>,
}

#[derive(Default)]
struct Session {
    /// The params that opened it.
    opening: Option<Value>,
    position: Option<Value>,
    /// A daemon that has restarted must not come back with looser ones than the user chose.
    guards: Map<String, Value>,
    is_working: bool,
    is_cancelled: bool,
    /// Nothing has followed the editor's prompt yet, so a replay would repeat it.
    awaits_answer: bool,
    /// The id of a prompt whose link is gone. The bridge answers it when its turn ends.
    orphan: Option<Value>,
}

struct Request {
    id: Value,
    method: String,
    session: String,
    /// The params, if it opens a session.
    opening: Option<Value>,
}

impl Ledger {
    /// The frame to send on, if any.
    pub fn note_inward(&mut self, mut frame: Value) -> Option<Value> {
        if is_reply(&frame) {
            // Any other answers a link that is gone.
            let question = take(&mut self.questions, &frame["id"])?;
            if let ("terminal/create", Some(id)) =
                (&*question.method, frame["result"].get("terminalId"))
            {
                self.terminals.push(json!({"sessionId": question.session, "terminalId": id}));
            }
            return Some(frame);
        }
        if frame["method"] == "initialize" && frame["params"].is_object() {
            let extras = object_at(&mut frame["params"], &["clientCapabilities", "_meta"]);
            self.editor_is_kit = extras["kit"].is_object();
            object_at(extras, &["kit"])["relay"] = (!self.editor_is_kit).into();
            self.hello = Some(frame["params"].clone());
        }
        match (frame["method"].as_str(), self.sessions.get_mut(session_of(&frame))) {
            (Some("session/prompt"), Some(session)) => {
                session.awaits_answer |= !session.is_working;
                session.is_cancelled &= session.orphan.is_some();
            }
            (Some("session/cancel" | "session/close"), Some(session)) => {
                session.is_cancelled = true
            }
            _ => {}
        }
        self.asked.extend(Request::of(&frame));
        Some(frame)
    }

    /// Whether the editor gets the frame, and any reply that it gets after that.
    pub fn note_outward(&mut self, frame: &Value) -> (bool, Option<Value>) {
        if is_reply(frame) {
            let Some(name) = frame["id"].as_str().and_then(|id| id.strip_prefix(OWN)) else {
                if let Some(asked) = take(&mut self.asked, &frame["id"]) {
                    if frame["error"]["code"] == NOT_FOUND && self.lapsed.contains(&asked.session) {
                        return (false, Some(failure(asked.id, LAPSED)));
                    }
                    self.note_reply(asked, frame);
                }
                return (true, None);
            };
            return (false, self.note_rejoined(name, frame));
        }
        self.questions.extend(Request::of(frame));
        let (method, params) = (frame["method"].as_str().unwrap_or_default(), &frame["params"]);
        let (name, mut reply) = (session_of(frame), None);
        match method {
            "$/cancel_request" => {
                // A terminal that is created after all must still be released.
                self.questions
                    .retain(|it| it.id != params["requestId"] || it.method == "terminal/create");
            }
            "terminal/release" => {
                self.terminals.retain(|it| it["terminalId"] != params["terminalId"])
            }
            "session/update" => {
                let is_echo = self.sessions.entry(name.into()).or_default().note_update(params);
                return (!(is_echo && self.rejoining.contains(name)), None);
            }
            "_kit/activity" => {
                let session = self.sessions.entry(name.into()).or_default();
                session.is_working = params["activity"] != "idle";
                if !session.is_working {
                    reply = session.answer_orphan();
                }
            }
            _ => {}
        }
        (self.editor_is_kit || !method.starts_with("_kit/") || frame.get("id").is_some(), reply)
    }

    fn note_reply(
        &mut self,
        Request { method, session: name, opening, .. }: Request,
        reply: &Value,
    ) {
        let Some(result) = reply.get("result") else { return };
        if ["session/close", "session/delete", "_kit/detach"].contains(&&*method) {
            self.sessions.remove(&name);
        } else if opening.is_some() {
            let name = result["sessionId"].as_str().map_or(name, String::from);
            let session = self.sessions.entry(name).or_default();
            session.opening = opening;
            session.note_options(result);
        } else if let Some(session) = self.sessions.get_mut(&name) {
            session.note_options(result);
        }
    }

    fn note_rejoined(&mut self, name: &str, reply: &Value) -> Option<Value> {
        self.rejoining.remove(name);
        if let Some(mut why) = reply["error"]["message"].as_str() {
            if reply["error"]["code"] == NOT_FOUND {
                self.lapsed.insert(name.into());
                why = LAPSED;
            }
            return Some(failure(self.sessions.remove(name)?.orphan?, why));
        }
        let session = self.sessions.get_mut(name).filter(|session| !session.is_working)?;
        Some(failure(session.orphan.take()?, OVER))
    }

    /// What to tell the editor once the link is lost.
    pub fn lose(&mut self) -> Vec<Value> {
        let mut frames = self.refuse_held(LOST);
        for Request { id, method, session, .. } in self.asked.drain(..) {
            match self.sessions.get_mut(&session).filter(|_| method == "session/prompt") {
                Some(Session { orphan: orphan @ None, .. }) => *orphan = Some(id),
                _ => frames.push(failure(id, LOST)),
            }
        }
        // The link may have swallowed a cancel.
        let unconfirmed =
            self.sessions.iter().filter(|(_, it)| it.is_cancelled && it.orphan.is_some());
        let cancel = |(name, _)| notification("session/cancel", json!({"sessionId": name}));
        for cancel in unconfirmed.map(cancel).collect::<Vec<_>>() {
            frames.extend(self.hold(cancel));
        }
        frames.extend(
            self.questions.drain(..).map(|Request { id, .. }| {
                notification("$/cancel_request", json!({"requestId": id}))
            }),
        );
        frames.extend(self.terminals.drain(..).map(|terminal| {
            own_request(&terminal["terminalId"].to_string(), "terminal/release", terminal.clone())
        }));
        frames
    }

    /// Keeps a frame of the editor's for the next link. A cancel is answered at once all the same.
    pub fn hold(&mut self, frame: Value) -> Vec<Value> {
        let mut replies = Vec::new();
        if frame["method"] == "session/cancel" {
            let name = session_of(&frame);
            let is_its =
                |it: &mut Value| it["method"] == "session/prompt" && session_of(it) == name;
            let waiting = self.held.extract_if(.., is_its).map(|prompt| prompt["id"].clone());
            let running = self.sessions.get_mut(name).and_then(|session| session.orphan.take());
            replies.extend(running.into_iter().chain(waiting).map(|id| ending(id, "cancelled")));
        }
        self.held.push(frame);
        replies
    }

    pub fn holds_request(&self) -> bool {
        self.held.iter().any(is_request)
    }

    pub fn has_orphan(&self) -> bool {
        self.sessions.values().any(|session| session.orphan.is_some())
    }

    pub fn refuse_held(&mut self, why: &str) -> Vec<Value> {
        let requests = self.held.extract_if(.., |frame| is_request(frame));
        requests.map(|request| failure(request["id"].clone(), why)).collect()
    }

    /// The requests that bring a new link to where the last one was.
    pub fn rejoin(&mut self) -> Vec<Value> {
        let hello = self.hello.clone().map(|hello| own_request("", "initialize", hello));
        self.sessions.retain(|_, session| session.opening.is_some());
        self.rejoining = self.sessions.keys().cloned().collect();
        let loads = self.sessions.iter_mut().filter_map(|(name, session)| session.rejoin(name));
        hello.into_iter().chain(loads).collect()
    }

    pub fn is_rejoining(&self) -> bool {
        !self.rejoining.is_empty()
    }

    pub fn release_held(&mut self) -> Vec<Value> {
        std::mem::take(&mut self.held).into_iter().filter_map(|it| self.note_inward(it)).collect()
    }
}

impl Session {
    /// True for what would be the editor's own prompt.
    fn note_update(&mut self, params: &Value) -> bool {
        if let Some(position) = params.pointer("/_meta/kit/position") {
            self.position = Some(position.clone());
        }
        let update = &params["update"];
        self.note_options(update);
        let kind = update["sessionUpdate"].as_str().unwrap_or_default();
        self.awaits_answer &= !(kind.starts_with("agent_") || kind == "tool_call");
        self.awaits_answer && kind == "user_message_chunk"
    }

    fn note_options(&mut self, holder: &Value) {
        for option in holder["configOptions"].as_array().into_iter().flatten() {
            if let Some(guard @ ("approval" | "sandbox")) = option["id"].as_str() {
                self.guards.insert(guard.into(), option["currentValue"].clone());
            }
        }
    }

    fn answer_orphan(&mut self) -> Option<Value> {
        Some(ending(self.orphan.take()?, if self.is_cancelled { "cancelled" } else { "end_turn" }))
    }

    fn rejoin(&mut self, name: &str) -> Option<Value> {
        self.is_working = false;
        let mut params = self.opening.clone()?;
        params["sessionId"] = name.into();
        if !params["mcpServers"].is_array() {
            params["mcpServers"] = json!([]);
        }
        let own = object_at(&mut params, &["_meta", "kit"]);
        object_at(own, &["flags"]).as_object_mut()?.extend(self.guards.clone());
        own["position"] = json!(self.position);
        let method = if self.position.is_some() { "session/load" } else { "session/resume" };
        Some(own_request(name, method, params))
    }
}

impl Request {
    fn of(frame: &Value) -> Option<Self> {
        let (id, method) = (frame.get("id")?.clone(), frame["method"].as_str()?);
        let opens =
            ["session/new", "session/load", "session/resume", "session/fork"].contains(&method);
        let opening = frame.get("params").filter(|params| opens && params.is_object()).cloned();
        Some(Self { id, method: method.into(), session: session_of(frame).into(), opening })
    }
}

fn take(requests: &mut Vec<Request>, id: &Value) -> Option<Request> {
    Some(requests.remove(requests.iter().position(|request| request.id == *id)?))
}
