//! A busy session, and all that must hold however it is interrupted.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::documents::{Documents, NAMES, SMALL, version_of};
use super::scale::Dice;
use super::shown::Shown;
use super::{Faults, WIRES};
use crate::mcp::mock::Mock;
use crate::support::*;

/// Small, so that the session is compacted again and again.
const WINDOW: u64 = 12_000;

pub struct Work {
    pub rig: Rig,
    pub shown: Shown,
    pub documents: Documents,
    /// How many the model was asked for.
    pub summaries: usize,
    flags: [&'static str; 4],
    servers: Value,
    session_id: Option<String>,
    /// The model answers at once, with no call.
    is_brief: Arc<AtomicBool>,
}

/// The `number` picks the wire, and whether commands run in the sandbox.
pub fn rig(number: usize) -> Rig {
    rig_with_window(WINDOW)
        .with_env("KIT_WIRE_API", WIRES[number % WIRES.len()])
        .offering(json!({"_meta": {"terminal_output": true}}))
}

/// The list of one MCP server, `mock`, which is a process with a child.
pub fn mcp_servers() -> Value {
    json!([{"name": "mock", "command": "bash", "args": Mock::echo().stdio()["args"], "env": []}])
}

impl Work {
    pub fn new(rig: Rig, number: usize, large_bytes: usize) -> Self {
        let documents = Documents::create(&rig, large_bytes);
        let is_brief = Arc::<AtomicBool>::default();
        let (files, brief, mut dice, mut step) =
            (documents.clone(), is_brief.clone(), Dice::new(1 + number), 0);
        rig.model.otherwise(move |request| {
            step += 1;
            if request.body.to_string().len() as u64 / 4 > WINDOW {
                Reply::error(400, "the request is larger than the window")
            } else if request.tools().is_empty() {
                Reply::text("Notes so far.").bytewise()
            } else if brief.load(Ordering::SeqCst) {
                Reply::text(format!("mark-{step}-0;"))
            } else {
                next_step(step, &files, &mut dice)
            }
        });
        let sandbox = if number.is_multiple_of(2) { "offline" } else { "off" };
        Self {
            rig,
            shown: Shown::default(),
            documents,
            summaries: 0,
            flags: ["--approval", "auto", "--sandbox", sandbox],
            servers: mcp_servers(),
            session_id: None,
            is_brief,
        }
    }

    /// A new kit, and the request that has it open the session.
    pub fn start_kit(&self) -> (Client, &'static str, Value) {
        let mut params = json!({"cwd": self.rig.cwd, "mcpServers": self.servers});
        let stored = self.session_id.as_ref().filter(|id| self.rig.journal(id).exists());
        stored.inspect(|id| params["sessionId"] = json!(id));
        let method = if stored.is_some() { "session/load" } else { "session/new" };
        (self.rig.client(&self.flags), method, params)
    }

    /// Opens the session in a new kit, which must replay all that was shown.
    pub fn open(&mut self, faults: &mut Faults) -> Session {
        let (client, method, params) = self.start_kit();
        let mut session = Session::open(&self.rig, client, method, params).unwrap();
        let replay = std::mem::take(&mut session.client.frames);
        faults.note("a wrong replay", self.shown.replace_with(&replay));
        self.session_id = Some(session.id.clone());
        session
    }

    /// A prompt must work. By then every file is whole, and every request so far was valid.
    pub fn check_recovery(&mut self, session: &mut Session, faults: &mut Faults) {
        self.is_brief.store(true, Ordering::SeqCst);
        let turn = session.prompt("are you there?");
        self.is_brief.store(false, Ordering::SeqCst);
        let is_answered = turn.reply.is_ok() && turn.text().contains("mark-");
        faults.note("a failed prompt", (!is_answered).then(|| format!("{:?}", turn.reply)));
        self.take_frames(session);

        faults.note("a broken file", self.documents.broken());
        faults.note("a stray file", self.documents.take_strays(&self.rig));
        for request in self.rig.model.take_requests() {
            faults.note("an invalid request", request.fault());
            self.summaries += usize::from(request.tools().is_empty());
        }
    }

    /// The frames so far, which count as shown from now on.
    pub fn take_frames(&mut self, session: &mut Session) -> Turn {
        let frames = std::mem::take(&mut session.client.frames);
        self.shown.add(&frames);
        Turn { reply: Ok(Value::Null), frames }
    }

    /// Each change that `turn` showed as completed must be on disk, unless a later one is.
    pub fn check_changes(&self, turn: &Turn, faults: &mut Faults) {
        let lost =
            cards(turn).filter(|(_, status)| *status == "completed").filter_map(|(card, _)| {
                let input = &card["rawInput"];
                let new = input["content"].as_str().or(input["edits"][0]["new_text"].as_str())?;
                let is_lost = self.documents.version(input["path"].as_str()?) < version_of(new);
                is_lost.then(|| card["title"].to_string())
            });
        faults.note("a completed change that is not on disk", lost);
    }
}

/// Each card of a turn, with its last status.
pub fn cards(turn: &Turn) -> impl Iterator<Item = (&Value, &str)> {
    let updates = turn.updates("tool_call_update");
    turn.updates("tool_call").into_iter().map(move |card| {
        let own = updates.iter().filter(|update| update["toolCallId"] == card["toolCallId"]);
        (card, own.filter_map(|update| update["status"].as_str()).next_back().unwrap_or("pending"))
    })
}

fn next_step(step: usize, documents: &Documents, dice: &mut Dice) -> Reply {
    let words = (1..2 + dice.below(8)).map(|word| format!("mark-{step}-{word}; {:.<200}", ""));
    let talk = Reply::chunks(words).thinking(&format!("mark-{step}-0;"));
    let talk = if dice.one_in(3) { talk.bytewise() } else { talk };
    // The card shows the command, so the command must not spell the marks out.
    let print = format!("printf 'mark-%s-%s;\\n' {step}");
    let shell = |command: String| json!({"command": command});
    match dice.below(14) {
        0..3 => talk,
        3..7 => talk.and_call("edit", documents.editing(NAMES[dice.below(NAMES.len())], step)),
        7 => talk.and_call("write", documents.creation(step)),
        8 => talk
            .and_call("read", json!({"path": SMALL}))
            .and_call("write", documents.writing(SMALL, step)),
        9 => talk.and_call("mcp__mock__echo", json!({"text": format!("mark-{step}-100;")})),
        10 => talk.and_call("shell", shell(format!("{print} 100; seq 500"))),
        11 => talk.and_call(
            "shell",
            shell(format!("for n in 100 101 102; do ({print} $n; sleep 0.03) | cat; done")),
        ),
        12 => talk.and_call("shell", shell(format!("(setsid sleep 600 &); {print} 100"))),
        _ => talk.and_call("shell", json!({"command": "sleep 600 | cat", "background": true})),
    }
}
