//! Which model a session uses, and the other models that do its side work.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::{Live, Session};
use crate::journal::{Entries, Event, keys};
use crate::model::{Finish, IgnoreUpdates, Message, Model, Part, Request, Usage};
use crate::protocol::Launch;

pub struct Selection {
    /// Absent while the settings decide.
    model: Option<String>,
    thinking: Option<String>,
    ready: Option<Arc<Model>>,
}

impl Selection {
    pub fn stored_in(entries: &Entries, keeps_model: bool, launch: &Launch) -> Self {
        let model = entries.text(keys::MODEL).filter(|_| keeps_model);
        let thinking =
            entries.text(keys::THINKING).filter(|_| !launch.flags.contains_key(keys::THINKING));
        Self { model, thinking, ready: None }
    }
}

impl Session {
    /// The model in use or next to be, as far as that is known without the network.
    pub fn model_id(&self) -> Option<String> {
        let selection = self.selection.lock();
        let chosen = selection
            .ready
            .as_ref()
            .map(|model| model.info.id())
            .or_else(|| selection.model.clone());
        chosen.or_else(|| self.project.models().preferred())
    }

    pub fn ready_model(&self) -> Option<Arc<Model>> {
        self.selection.lock().ready.clone()
    }

    pub fn thinking_level(&self) -> Option<String> {
        let selection = self.selection.lock();
        match &selection.ready {
            Some(model) => Some(model.options.thinking_choice().into()),
            None => selection
                .thinking
                .clone()
                .or_else(|| self.project.config().settings.thinking_level.clone()),
        }
    }

    pub async fn model(&self) -> Result<Arc<Model>> {
        let (id, thinking) = match &*self.selection.lock() {
            Selection { ready: Some(model), .. } => return Ok(model.clone()),
            Selection { model, thinking, .. } => (model.clone(), thinking.clone()),
        };
        let agents_own =
            || self.profile().ok()??.model.filter(|_| !self.project.opening.names_model);
        let (shown, id) = (self.model_id(), id.or_else(agents_own));
        let model = self.resolve(id.as_deref(), thinking.as_deref()).await?;
        self.selection.lock().ready = Some(model.clone());
        if shown != Some(model.info.id()) {
            self.frontend.live(Live::OptionsChanged);
        }
        Ok(model)
    }

    /// Changes the model, the thinking level or both. If that cannot work, nothing changes.
    pub async fn choose(&self, model: Option<&str>, thinking: Option<&str>) -> Result<Arc<Model>> {
        let id = model.map(String::from).or_else(|| self.model_id());
        let level = thinking.map(String::from).or_else(|| self.selection.lock().thinking.clone());
        let ready = self.resolve(id.as_deref(), level.as_deref()).await?;
        self.set(keys::MODEL, ready.info.id())?;
        thinking.map(|level| self.set(keys::THINKING, level)).transpose()?;
        *self.selection.lock() =
            Selection { model: Some(ready.info.id()), thinking: level, ready: Some(ready.clone()) };
        Ok(ready)
    }

    /// Uses this model until the session closes or the user picks another.
    pub(super) fn substitute(&self, model: Arc<Model>) {
        self.selection.lock().ready = Some(model);
        self.frontend.live(Live::OptionsChanged);
    }

    /// The keys or the settings have changed.
    pub fn forget_model(&self) {
        self.selection.lock().ready = None;
    }

    /// A resumed session keeps the model that it was using, but not a fallback.
    pub(super) fn remember_model(&self, model: &Model) -> Result<()> {
        let id = model.info.id();
        let is_chosen = *self.selection.lock().model.get_or_insert_with(|| id.clone()) == id;
        let is_stored = self.journal().entries().text(keys::MODEL).as_ref() == Some(&id);
        if is_chosen && !is_stored { self.set(keys::MODEL, id) } else { Ok(()) }
    }

    pub(super) async fn resolve(
        &self,
        id: Option<&str>,
        thinking: Option<&str>,
    ) -> Result<Arc<Model>> {
        let models = self.project.models();
        let model = models.resolve(id, thinking, &|text| self.inform(&text)).await?;
        // A key may have been stored since the session opened.
        self.journal().redact(&models.secrets().values);
        Ok(Arc::new(model))
    }

    /// Puts a question to the utility model, or else to the session's own.
    pub async fn consult(&self, instruction: &str, material: Vec<Part>) -> Result<String> {
        let model = match &self.project.config().settings.utility_model {
            Some(id) => self.resolve(Some(id), Some("off")).await?,
            None => self.model().await?,
        };
        self.ask_aside(&model, instruction, material).await
    }

    /// One request outside the conversation. Its tokens count towards the turn's.
    pub(super) async fn ask_aside(
        &self,
        model: &Model,
        instruction: &str,
        material: Vec<Part>,
    ) -> Result<String> {
        let (answer, usage) = ask_once(model, instruction, material).await?;
        self.project.tally.lock().usage += usage;
        self.record(Event::Spent(usage))?;
        Ok(answer)
    }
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
