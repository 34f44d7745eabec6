//! The system prompt and the tools. They are recorded at a session's first request and then
//! reused byte for byte, so that the provider's cache hits.

use std::sync::Arc;

use anyhow::Result;

use super::view::View;
use crate::base::files;
use crate::customize::AgentProfile;
use crate::engine::agent::Agent;
use crate::engine::setup::Setup;
use crate::engine::tool_set::ToolSet;
use crate::journal::{Event, Prefix};
use crate::model::Model;

const SYSTEM_PROMPT: &str = include_str!("system_prompt.md");

pub struct PrefixBuilder<'a> {
    pub agent: &'a Agent,
    pub setup: &'a Setup,
    pub tools: &'a ToolSet,
}

impl PrefixBuilder<'_> {
    /// The recorded prefix, or a new one if that was made for other choices.
    pub fn current(&self, model: &Model) -> Result<Arc<Prefix>> {
        let recorded = View::of(self.agent.conversation.journal().entries()).prefix;
        match recorded {
            Some(prefix) if prefix.made_for == self.digest_of_choices(model) => Ok(prefix),
            _ => self.renew(model),
        }
    }

    pub fn renew(&self, model: &Model) -> Result<Arc<Prefix>> {
        let tools = self.tools.declared(model.info.context);
        let own = model.options.generation.system_prompt.as_deref().unwrap_or(SYSTEM_PROMPT);
        let mut sections = vec![own.trim().to_owned()];
        sections.extend(self.profile().map(|profile| profile.prompt));
        sections.push(self.describe_workspace());
        sections.extend(self.setup.custom.system_sections());
        sections.extend(self.setup.mcp.instructions(&tools));
        sections.retain(|section| !section.trim().is_empty());

        let (made_for, system) = (self.digest_of_choices(model), sections.join("\n\n"));
        tracing::debug!(system_bytes = system.len(), tools = tools.len(), "made a new prefix");
        let prefix = Arc::new(Prefix { made_for, system, tools });
        self.agent.conversation.record(Event::Prefix(prefix.clone()))?;
        Ok(prefix)
    }

    fn describe_workspace(&self) -> String {
        let workspace = &self.agent.project.workspace;
        let mut text = format!("Working directory: {}\n", workspace.cwd.display());
        for folder in &workspace.additional_directories {
            text += &format!("Also in the workspace: {}\n", folder.display());
        }
        let date = jiff::Timestamp::now().strftime("%F");
        text + &format!("System: {}. Date: {date}.", std::env::consts::OS)
    }

    /// Covers all that calls for a new prefix when it changes. An edited instruction file does not.
    fn digest_of_choices(&self, model: &Model) -> String {
        let workspace = &self.agent.project.workspace;
        let choices = (
            model.info.id(),
            &model.options.generation.system_prompt,
            self.profile().map(|profile| profile.name),
            self.setup.config.settings.bare,
            self.setup.trusted.is_some(),
            (&workspace.cwd, &workspace.additional_directories),
            self.tools.added(),
        );
        files::digest(format!("{choices:?}").as_bytes())
    }

    fn profile(&self) -> Option<AgentProfile> {
        self.agent.profile(self.setup).ok().flatten()
    }
}
