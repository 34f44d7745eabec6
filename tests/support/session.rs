//! One session of a running `kit acp`.

use super::{Client, Reply, Rig, ScriptedModel, Value, json};

pub struct Session {
    pub client: Client,
    pub id: String,
    /// The reply to `session/new` or `load`.
    pub opened: Value,
    model: ScriptedModel,
}

/// A prompt that has been sent.
pub struct Pending {
    id: u64,
    first_frame: usize,
}

/// A prompt's reply, and what came while it ran.
#[derive(Debug)]
pub struct Turn {
    pub reply: Result<Value, Value>,
    pub frames: Vec<Value>,
}

impl Session {
    /// `params` are added to the usual ones.
    pub fn open(
        rig: &Rig,
        mut client: Client,
        method: &str,
        mut params: Value,
    ) -> Result<Self, Value> {
        let fields = params.as_object_mut().unwrap();
        fields.entry("cwd").or_insert(json!(rig.cwd));
        fields.entry("mcpServers").or_insert(json!([]));
        let opened = client.request(method, params.clone())?;
        let id = opened.get("sessionId").unwrap_or(&params["sessionId"]).as_str().unwrap().into();
        Ok(Self { client, id, opened, model: rig.model.clone() })
    }

    /// A request about this session.
    pub fn request(&mut self, method: &str, mut params: Value) -> Result<Value, Value> {
        params["sessionId"] = json!(self.id);
        self.client.request(method, params)
    }

    pub fn set_option(&mut self, option: &str, value: &str) -> Result<Value, Value> {
        self.request("session/set_config_option", json!({"configId": option, "value": value}))
    }

    pub fn begin_with(&mut self, blocks: Value) -> Pending {
        let first_frame = self.client.frames.len();
        Pending {
            id: self.client.send("session/prompt", json!({"sessionId": self.id, "prompt": blocks})),
            first_frame,
        }
    }

    pub fn begin(&mut self, text: &str) -> Pending {
        self.begin_with(json!([{"type": "text", "text": text}]))
    }

    pub fn finish(&mut self, pending: Pending) -> Turn {
        let reply = self.client.reply_to(pending.id);
        Turn { reply, frames: self.client.frames[pending.first_frame..].to_vec() }
    }

    pub fn prompt(&mut self, text: &str) -> Turn {
        let pending = self.begin(text);
        self.finish(pending)
    }

    /// A turn in which the model gives these replies, and which must end normally.
    #[track_caller]
    pub fn converse(&mut self, text: &str, replies: impl IntoIterator<Item = Reply>) -> Turn {
        self.model.say(replies);
        let turn = self.prompt(text);
        assert_eq!(turn.stop_reason(), "end_turn", "{}", turn.text());
        turn
    }

    /// A turn in which the model makes one call. Returns the result as the model saw it.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> String {
        self.converse("go on", [Reply::call(tool, arguments), Reply::text("Done.")]);
        self.model.last_request().tool_results().pop().unwrap()
    }

    pub fn cancel(&self) {
        self.client.notify("session/cancel", json!({"sessionId": self.id}));
    }

    /// The first update that matches, among those so far or those to come.
    pub fn wait_for_update(&mut self, matches: impl Fn(&Value) -> bool) -> Value {
        self.client.wait_for(|frame| {
            frame["method"] == "session/update" && matches(&frame["params"]["update"])
        })["params"]["update"]
            .take()
    }

    /// Every frame so far.
    pub fn everything(&self) -> Turn {
        Turn { reply: Ok(self.opened.clone()), frames: self.client.frames.clone() }
    }
}

impl Turn {
    #[track_caller]
    pub fn stop_reason(&self) -> &str {
        self.reply.as_ref().expect("the prompt failed")["stopReason"].as_str().unwrap()
    }

    #[track_caller]
    pub fn error(&self) -> &str {
        self.reply.as_ref().expect_err("the prompt succeeded")["message"].as_str().unwrap()
    }

    /// The params of the agent's requests or notifications of one method.
    pub fn sent(&self, method: &str) -> Vec<&Value> {
        self.frames
            .iter()
            .filter(|frame| frame["method"] == method)
            .map(|frame| &frame["params"])
            .collect()
    }

    pub fn questions(&self) -> Vec<&Value> {
        self.sent("session/request_permission")
    }

    pub fn updates(&self, kind: &str) -> Vec<&Value> {
        self.sent("session/update")
            .into_iter()
            .map(|params| &params["update"])
            .filter(|update| update["sessionUpdate"] == kind)
            .collect()
    }

    pub fn chunks(&self, kind: &str) -> String {
        self.updates(kind)
            .into_iter()
            .filter_map(|update| update["content"]["text"].as_str())
            .collect()
    }

    /// What the agent said. Notices are in here, escaped as Markdown, unless the client takes them apart.
    pub fn text(&self) -> String {
        self.chunks("agent_message_chunk")
    }
}
