//! What holds for a whole session, on every branch: its title, and the choices made in it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::config::{Approval, Sandbox, Wire};

/// The last one of each kind wins.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "key", content = "value", rename_all = "kebab-case")]
pub enum Property {
    Title(String),
    Model(String),
    /// Where the model is reached, if the config files do not say.
    Address(Option<Address>),
    ThinkingLevel(String),
    Agent(String),
    Approval(Approval),
    Sandbox(Sandbox),
    /// Tokens and cost count from here. The value is always true.
    UsageReset(bool),
    /// A record that subagents or extensions keep, under a key with their own prefix.
    #[serde(untagged)]
    Data {
        key: String,
        value: Value,
    },
}

/// A model's address, as a flag or a variable gave it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Address {
    pub url: String,
    pub wire: Option<Wire>,
    /// Tells whether a later run would send it the same key. No other may go there unasked.
    pub key_digest: String,
}

/// What was chosen for a session. The settings decide whatever is `None`.
#[derive(Clone, Debug, Default)]
pub struct Choices {
    pub model: Option<String>,
    pub address: Option<Address>,
    pub thinking_level: Option<String>,
    pub agent: Option<String>,
    /// Never plan mode, which comes and goes on top of this.
    pub approval: Option<Approval>,
    pub plan_mode: bool,
    pub sandbox: Option<Sandbox>,
}

impl Choices {
    pub fn apply(&mut self, property: &Property) {
        match property.clone() {
            Property::Model(id) => self.model = Some(id),
            Property::Address(address) => self.address = address,
            Property::ThinkingLevel(level) => self.thinking_level = Some(level),
            Property::Agent(name) => self.agent = Some(name),
            Property::Approval(Approval::Plan) => self.plan_mode = true,
            Property::Approval(approval) => {
                self.approval = Some(approval);
                self.plan_mode = false;
            }
            Property::Sandbox(sandbox) => self.sandbox = Some(sandbox),
            Property::Title(_) | Property::UsageReset(_) | Property::Data { .. } => {}
        }
    }

    /// The properties that give another session the same choices.
    pub fn into_properties(self) -> impl Iterator<Item = Property> {
        let properties = [
            self.model.map(Property::Model),
            self.address.map(|address| Property::Address(Some(address))),
            self.thinking_level.map(Property::ThinkingLevel),
            self.agent.map(Property::Agent),
            self.approval.map(Property::Approval),
            self.plan_mode.then_some(Property::Approval(Approval::Plan)),
            self.sandbox.map(Property::Sandbox),
        ];
        properties.into_iter().flatten()
    }
}
