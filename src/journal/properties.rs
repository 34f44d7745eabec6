//! What holds for a whole session, on every branch: its title, and the choices made in it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::config::{Address, Approval, Sandbox};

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
    /// `None` leaves it to the settings again.
    Approval(Option<Approval>),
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

/// What was chosen for a session. The settings decide whatever is `None`.
#[derive(Clone, Debug, Default)]
pub struct Choices {
    pub model: Option<String>,
    pub address: Option<Address>,
    pub thinking_level: Option<String>,
    pub agent: Option<String>,
    pub approval: Option<Approval>,
    pub sandbox: Option<Sandbox>,
}

impl Choices {
    pub fn apply(&mut self, property: &Property) {
        match property.clone() {
            Property::Model(id) => self.model = Some(id),
            Property::Address(address) => self.address = address,
            Property::ThinkingLevel(level) => self.thinking_level = Some(level),
            Property::Agent(name) => self.agent = Some(name),
            Property::Approval(approval) => self.approval = approval,
            Property::Sandbox(sandbox) => self.sandbox = Some(sandbox),
            Property::Title(_) | Property::UsageReset(_) | Property::Data { .. } => {}
        }
    }

    /// The properties that give another session the same choices.
    pub fn into_properties(self) -> impl Iterator<Item = Property> {
        let properties = [
            self.model.map(Property::Model),
            Some(Property::Address(self.address)),
            self.thinking_level.map(Property::ThinkingLevel),
            self.agent.map(Property::Agent),
            Some(Property::Approval(self.approval)),
            self.sandbox.map(Property::Sandbox),
        ];
        properties.into_iter().flatten()
    }
}
