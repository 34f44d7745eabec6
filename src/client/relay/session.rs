//! What the relay remembers of one session, in order to load it again on a new link.

use serde_json::{Value, json};

use super::frames::{object_at, own_request, prompt_reply};

#[derive(Default)]
pub struct Session {
    /// The params of the request that opened it.
    pub open_params: Option<Value>,
    /// How much of it the client has been shown.
    pub position: Value,
    /// Its config options, as the client last saw them.
    options: Value,
    pub is_working: bool,
    pub is_cancelled: bool,
    /// The id of a prompt whose link was lost. The relay answers it when its turn ends.
    pub interrupted_prompt: Option<Value>,
    /// The journal has not grown since the client's last prompt, which may thus not have arrived.
    pub is_prompt_unconfirmed: bool,
    /// The start of that prompt, until the agent answers. A replay would show it a second time.
    unanswered_text: Option<String>,
}

impl Session {
    pub fn on_prompt(&mut self, params: &Value) {
        if !self.is_working {
            let text = params["prompt"][0]["text"].as_str().unwrap_or_default();
            self.unanswered_text = Some(text.trim().into());
            self.is_prompt_unconfirmed = true;
        }
        self.is_cancelled &= self.interrupted_prompt.is_some();
    }

    /// Takes in a `session/update`, and returns whether it repeats the client's own prompt.
    pub fn on_update(&mut self, params: &Value) -> bool {
        if let Some(position) = params.pointer("/_meta/kit/position") {
            if position["entry"].as_u64() > self.position["entry"].as_u64() {
                self.is_prompt_unconfirmed = false;
            }
            self.position = position.clone();
        }
        let update = &params["update"];
        self.keep_options(update);
        let kind = update["sessionUpdate"].as_str().unwrap_or_default();
        if kind.starts_with("agent_") || kind == "tool_call" {
            self.unanswered_text = None;
        }
        // Chunks without text are the prompt's images, or the gap before it.
        let text = update["content"]["text"].as_str().unwrap_or_default().trim();
        kind == "user_message_chunk"
            && self
                .unanswered_text
                .as_ref()
                .is_some_and(|own| text.is_empty() || text.contains(own))
    }

    /// Keeps the config options of a reply or an update, and returns whether they have changed.
    pub fn keep_options(&mut self, holder: &Value) -> bool {
        let options = &holder["configOptions"];
        let have_changed = options.is_array() && *options != self.options;
        if have_changed {
            self.options = options.clone();
        }
        have_changed
    }

    pub fn answer_interrupted_prompt(&mut self) -> Option<Value> {
        let stop_reason = if self.is_cancelled { "cancelled" } else { "end_turn" };
        Some(prompt_reply(self.interrupted_prompt.take()?, stop_reason))
    }

    /// The request that opens it again, and replays only what the client has missed.
    pub fn reload_request(&self, id: &str) -> Option<Value> {
        let mut params = self.open_params.clone()?;
        params["sessionId"] = id.into();
        if !params["mcpServers"].is_array() {
            params["mcpServers"] = json!([]);
        }
        let launch = object_at(&mut params, &["_meta", "kit"]);
        launch["position"] = self.position.clone();
        // A daemon that has restarted must not come back with looser guards than the user chose.
        for option in self.options.as_array().into_iter().flatten() {
            if let Some(guard @ ("approval" | "sandbox")) = option["id"].as_str() {
                object_at(launch, &["flags"])[guard] = option["currentValue"].clone();
            }
        }
        let method = if self.position.is_null() { "session/resume" } else { "session/load" };
        Some(own_request(id, method, params))
    }
}
