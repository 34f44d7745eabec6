//! Which model an agent uses, and the other models that do its side work.

use std::sync::Arc;

use anyhow::{Result, ensure};
use parking_lot::Mutex;

use super::LiveUpdate;
use super::conversation::Conversation;
use super::project::Project;
use crate::base::files;
use crate::config::{Config, masked_url};
use crate::journal::{Address, Choices, Event, Property};
use crate::model::providers::Models;
use crate::model::{
    Finish, IgnoreUpdates, Message, Model, ModelInfo, NO_THINKING, Part, Request, Usage,
};

pub struct ModelSelection {
    project: Arc<Project>,
    conversation: Arc<Conversation>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Each is absent while the settings decide.
    chosen: Option<String>,
    thinking_level: Option<String>,
    /// The model in use, which after a fallback is not the chosen one.
    ready: Option<Arc<Model>>,
    /// The journal has had the chosen model, with its address, in this run.
    is_recorded: bool,
    /// The models of running local servers, once they have been looked for.
    discovered: Vec<ModelInfo>,
}

impl ModelSelection {
    pub fn new(project: Arc<Project>, conversation: Arc<Conversation>, choices: Choices) -> Self {
        let Choices { model: chosen, thinking_level, .. } = choices;
        let state = Mutex::new(State { chosen, thinking_level, ..State::default() });
        Self { project, conversation, state }
    }

    /// `others`, with this selection's model and thinking level.
    pub fn choices(&self, others: Choices) -> Choices {
        let state = self.state.lock();
        Choices {
            model: state.chosen.clone(),
            thinking_level: state.thinking_level.clone(),
            ..others
        }
    }

    /// The model in use or next to be, as far as that is known without the network.
    pub fn id(&self) -> Option<String> {
        let chosen = || self.state.lock().chosen.clone();
        let ready = self.ready().map(|model| model.info.id());
        ready.or_else(chosen).or_else(|| self.project.models().preferred())
    }

    /// What is known of that model without the network.
    pub fn info(&self) -> Option<ModelInfo> {
        let described = || self.project.models().describe(&self.id()?).ok();
        let discovered = || self.state.lock().discovered.first().cloned();
        self.ready().map(|model| model.info.clone()).or_else(described).or_else(discovered)
    }

    pub fn thinking_level(&self) -> Option<String> {
        let chosen = || self.state.lock().thinking_level.clone();
        let ready = self.ready().map(|model| model.options.thinking_choice().into());
        ready.or_else(chosen).or_else(|| self.project.config().settings.thinking_level.clone())
    }

    /// The models that the user can switch to. The current one is always among them.
    pub fn usable(&self) -> Vec<ModelInfo> {
        let mut models = self.project.models().usable();
        let discovered = self.state.lock().discovered.clone();
        for model in discovered.into_iter().chain(self.info()) {
            if !models.iter().any(|it| it.provider == model.provider && it.name == model.name) {
                models.push(model);
            }
        }
        models
    }

    pub async fn discover_local_servers(&self) {
        let discovered = self.project.models().discover().await;
        self.state.lock().discovered = discovered;
    }

    /// The model in use, if it has been resolved.
    pub fn ready(&self) -> Option<Arc<Model>> {
        self.state.lock().ready.clone()
    }

    /// The model in use, which the first call resolves.
    pub async fn current(&self) -> Result<Arc<Model>> {
        let (chosen, level) = match &*self.state.lock() {
            State { ready: Some(model), .. } => return Ok(model.clone()),
            State { chosen, thinking_level, .. } => (chosen.clone(), thinking_level.clone()),
        };
        let shown = self.id();
        let id = chosen.or_else(|| self.named_agents_model());
        let model = self.resolve(id.as_deref(), level.as_deref()).await?;
        self.state.lock().ready = Some(model.clone());
        if shown != Some(model.info.id()) {
            self.conversation.frontend.update(LiveUpdate::OptionsChanged);
        }
        Ok(model)
    }

    fn named_agents_model(&self) -> Option<String> {
        let setup = self.project.loaded_setup().filter(|_| !self.project.params.names_model)?;
        self.project.main_profile(&setup).ok()??.model
    }

    /// Changes the model, the thinking level or both. If that cannot work, nothing changes.
    pub async fn choose(&self, id: Option<&str>, level: Option<&str>) -> Result<Arc<Model>> {
        let id = id.map(String::from).or_else(|| self.id());
        let thinking_level =
            level.map(String::from).or_else(|| self.state.lock().thinking_level.clone());
        let model = self.resolve(id.as_deref(), thinking_level.as_deref()).await?;
        self.record_choice(model.info.id())?;
        if let Some(level) = level {
            self.conversation.set(Property::ThinkingLevel(level.into()))?;
        }
        let mut state = self.state.lock();
        state.chosen = Some(model.info.id());
        state.thinking_level = thinking_level;
        state.ready = Some(model.clone());
        Ok(model)
    }

    /// Uses this model until the session closes or the user picks another. It is not recorded.
    pub fn substitute(&self, model: Arc<Model>) {
        self.state.lock().ready = Some(model);
        self.conversation.frontend.update(LiveUpdate::OptionsChanged);
    }

    /// Has the model resolved again, for when the keys or the settings have changed.
    pub fn invalidate(&self) {
        self.state.lock().ready = None;
    }

    /// Records the model of a turn, so that a resumed session keeps it.
    pub fn record_unless_fallback(&self, model: &Model) -> Result<()> {
        let id = model.info.id();
        let mut state = self.state.lock();
        let is_due = *state.chosen.get_or_insert_with(|| id.clone()) == id && !state.is_recorded;
        drop(state);
        if is_due { self.record_choice(id) } else { Ok(()) }
    }

    fn record_choice(&self, id: String) -> Result<()> {
        let address = address_to_store(&self.project.config(), &self.project.models(), &id);
        let stored = self.conversation.journal().entries().choices().clone();
        if stored.model.as_ref() != Some(&id) {
            // Otherwise a kill between the next two entries would pair the model with an old address.
            if stored.address.is_some() {
                self.conversation.set(Property::Address(None))?;
            }
            self.conversation.set(Property::Model(id))?;
        }
        if self.conversation.journal().entries().choices().address != address {
            self.conversation.set(Property::Address(address))?;
        }
        self.state.lock().is_recorded = true;
        Ok(())
    }

    pub async fn resolve(&self, id: Option<&str>, level: Option<&str>) -> Result<Arc<Model>> {
        let notify = |text: String| self.conversation.inform(&text);
        let model = self.project.models().resolve(id, level, &notify).await?;
        // A key may have been stored since the session opened.
        let secrets = self.project.secrets();
        self.conversation.journal().redact(&secrets);
        Ok(Arc::new(model))
    }

    /// Puts a question to the model `id`, without thinking, or else to the current one.
    pub async fn consult(
        &self,
        id: Option<&str>,
        instruction: &str,
        material: Vec<Part>,
    ) -> Result<String> {
        let model = match id {
            Some(id) => self.resolve(Some(id), Some(NO_THINKING)).await?,
            None => self.current().await?,
        };
        self.ask(&model, instruction, material).await
    }

    /// Makes one request outside the conversation. Its tokens count towards the turn's.
    pub async fn ask(
        &self,
        model: &Model,
        instruction: &str,
        material: Vec<Part>,
    ) -> Result<String> {
        let (answer, usage) = ask_once(model, instruction, material).await?;
        self.project.totals.add(usage);
        self.conversation.record(Event::Spent(usage))?;
        Ok(answer)
    }
}

/// The address that only this run has for the model `id`, unless it may hold a secret.
pub fn address_to_store(config: &Config, models: &Models, id: &str) -> Option<Address> {
    let url = config.settings.provider_url.clone().filter(|_| config.has_temporary_address())?;
    if masked_url(&url) != url || models.preferred()? != id {
        return None;
    }
    let key_digest = files::digest(format!("{url} {}", models.key_for(id)?).as_bytes());
    Some(Address { url, wire: config.settings.wire_api, key_digest })
}

pub async fn ask_once(
    model: &Model,
    instruction: &str,
    material: Vec<Part>,
) -> Result<(String, Usage)> {
    let request = Request {
        system: instruction,
        tools: &[],
        messages: &[Message::User(material.into())],
        cache_key: "aside",
    };
    let reply = model.complete(&request, &mut IgnoreUpdates).await?;
    ensure!(reply.finish == Finish::Complete, "{} did not finish its answer", model.info.id());
    let answer = reply.message.text().trim().to_owned();
    ensure!(!answer.is_empty(), "{} gave an empty answer", model.info.id());
    Ok((answer, reply.usage))
}
