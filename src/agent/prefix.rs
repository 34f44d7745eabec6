//! The system prompt and the tools: fixed at a session's first request, so that caches hit.

use std::sync::Arc;

use anyhow::{Result, anyhow};

use super::extensions::spec_of;
use super::history::View;
use super::subagents::SubagentTool;
use super::{Session, Turn};
use crate::base::files;
use crate::config::Approval;
use crate::customize::AgentProfile;
use crate::journal::{Event, Prefix, keys};
use crate::model::{Model, Part};
use crate::tools::{self, Tool};

const SYSTEM_PROMPT: &str = include_str!("system_prompt.md");
const PLANNING: &str =
    "Plan mode is on: explore, change nothing, and end with a plan for the user to approve.";
const PLANNING_FOR_PARENT: &str = "Plan mode is on: do your task, but change nothing.";
const DONE_PLANNING: &str = "Plan mode is off: you may make changes now.";

impl Session {
    pub(super) fn is_told_to_plan(&self) -> bool {
        let latest =
            View::of(self.journal().entries()).contexts().rev().find_map(|part| match part {
                Part::Text(text) if text == PLANNING || text == PLANNING_FOR_PARENT => Some(true),
                Part::Text(text) if text == DONE_PLANNING => Some(false),
                _ => None,
            });
        latest.unwrap_or(false)
    }

    /// The named agent that this session runs as.
    pub(super) fn profile(&self) -> Result<Option<AgentProfile>> {
        let Some(setup) = self.project.loaded_setup().filter(|_| self.delegate.is_none()) else {
            return Ok(self.delegate.clone());
        };
        let name = setup
            .config
            .settings
            .agent
            .clone()
            .or_else(|| self.journal().entries().text(keys::AGENT));
        name.map(|name| find_agent(&setup.custom.agents, &name).cloned()).transpose()
    }
}

pub fn find_agent<'a>(agents: &'a [AgentProfile], name: &str) -> Result<&'a AgentProfile> {
    agents.iter().find(|agent| agent.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
        let names: Vec<_> = agents.iter().map(|agent| agent.name.as_str()).collect();
        anyhow!("there is no agent named {name:?}; the agents are {}", names.join(", "))
    })
}

impl Turn {
    /// Every tool that is not an MCP server's, whether or not this session may use it.
    fn own_tools(&self) -> impl Iterator<Item = Arc<dyn Tool>> {
        let built_in =
            tools::built_in().into_iter().filter(|tool| self.setup.mcp.keeps_built_in(tool.name()));
        let subagent = self.session.delegate.is_none().then(|| SubagentTool::of(self));
        let clients = self.session.project.opening.client_tools.clone();
        let kits = built_in.chain(subagent).chain(self.setup.custom.tools());
        let added = self.extension_tools().filter(|added| {
            self.session.project.opening.client_tools.iter().all(|it| it.name() != added.name())
        });
        kits.chain(clients).chain(added)
    }

    fn may_use(&self, tool: &dyn Tool) -> bool {
        let allowed = self.profile.as_ref().and_then(|profile| profile.tools.as_ref());
        allowed.is_none_or(|names| names.iter().any(|name| name == tool.name()))
    }

    pub(super) fn tool(&self, name: &str) -> Option<Arc<dyn Tool>> {
        let tool =
            self.own_tools().find(|tool| tool.name() == name).or_else(|| self.setup.mcp.tool(name));
        tool.filter(|tool| self.may_use(&**tool))
    }

    /// The tools that a new prefix would declare.
    pub fn tools(&self, context_window: u64) -> Vec<Arc<dyn Tool>> {
        let all = self.own_tools().chain(self.setup.mcp.declared_tools(context_window));
        all.filter(|tool| self.may_use(&**tool)).collect()
    }

    /// The prefix in force, which is made anew only for another model, agent, system prompt or trust.
    pub fn prefix(&self, model: &Model) -> Result<Arc<Prefix>> {
        let current = View::of(self.session.journal().entries()).prefix;
        current
            .filter(|prefix| prefix.recipe == self.recipe(model))
            .map_or_else(|| self.renew_prefix(model), Ok)
    }

    pub fn renew_prefix(&self, model: &Model) -> Result<Arc<Prefix>> {
        let workspace = &self.session.project.workspace;
        let mut sections =
            vec![model.options.system_prompt.as_deref().unwrap_or(SYSTEM_PROMPT).trim().to_owned()];
        sections.extend(self.profile.iter().map(|profile| profile.prompt.clone()));
        let others = workspace
            .additional_directories
            .iter()
            .map(|folder| format!("Also in the workspace: {}\n", folder.display()));
        sections.push(format!(
            "Working directory: {}\n{}System: {}. Date: {}.",
            workspace.cwd.display(),
            others.collect::<String>(),
            std::env::consts::OS,
            jiff::Timestamp::now().strftime("%F"),
        ));
        sections.extend(self.setup.custom.system_sections());
        let tools: Vec<_> = self.tools(model.info.context).iter().map(|tool| tool.spec()).collect();
        sections.extend(self.setup.mcp.instructions(&tools));
        sections.retain(|section| !section.trim().is_empty());

        let prefix =
            Arc::new(Prefix { recipe: self.recipe(model), system: sections.join("\n\n"), tools });
        self.session.record(Event::Prefix(prefix.clone()))?;
        Ok(prefix)
    }

    fn recipe(&self, model: &Model) -> String {
        let workspace = &self.session.project.workspace;
        let agent = self.profile.as_ref().map(|profile| &profile.name);
        let clients = self.session.project.opening.client_tools.iter().map(|tool| tool.spec());
        let extensions = self.setup.extensions.tools().map(|(_, tool)| spec_of(tool));
        let added_tools: Vec<_> = clients.chain(extensions).collect();
        let places = (&workspace.cwd, &workspace.additional_directories);
        let choices = (
            model.info.id(),
            &model.options.system_prompt,
            agent,
            self.setup.config.settings.bare,
            self.setup.trusted.is_some(),
            places,
            added_tools,
        );
        files::digest(format!("{choices:?}").as_bytes())
    }

    /// Tells the model of plan mode in the conversation, which leaves the prefix as it is.
    pub(super) fn announce_mode(&self) -> Result<()> {
        let is_planning = self.session.project.mode().approval == Approval::Plan;
        if is_planning == self.session.is_told_to_plan() {
            return Ok(());
        }
        self.session.record(Event::context(match (is_planning, &self.session.delegate) {
            (true, None) => PLANNING,
            (true, Some(_)) => PLANNING_FOR_PARENT,
            (false, _) => DONE_PLANNING,
        }))
    }
}
