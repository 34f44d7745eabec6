//! What users and projects add: instructions, skills, templates, agents, hooks and extensions.

mod agents;
pub mod extensions;
pub mod front_matter;
pub mod hooks;
mod instructions;
pub mod placeholders;
pub mod skills;
mod templates;

#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;

pub use agents::AgentProfile;
use anyhow::{Result, anyhow};
use instructions::Instructions;
use skills::{ActivateSkill, Skill};
use templates::Template;

use crate::config::Config;
use crate::tools::Tool;

pub struct Customizations {
    pub hooks: hooks::Hooks,
    /// The extensions that were found. The session starts them.
    pub extensions: Vec<extensions::Source>,
    /// `general` and `explore`, then the user's and the project's.
    pub agents: Vec<AgentProfile>,
    /// Each file that could not be loaded, with its cause.
    pub warnings: Vec<String>,
    instructions: Option<Instructions>,
    templates: Vec<Template>,
    skills_for_model: Arc<[Skill]>,
    skills_for_user: Vec<Skill>,
}

#[derive(Clone, Debug)]
pub struct CommandInfo {
    pub name: String,
    pub description: String,
    pub hint: Option<String>,
    /// `prompt`, `skill`, `mcp` or `ext`.
    pub badge: &'static str,
}

/// The prompt that a command stands for.
pub struct Expansion {
    pub text: String,
    /// It holds a skill, which compaction must keep.
    pub pinned: bool,
}

impl Customizations {
    /// Reads the disk. A broken file becomes a warning, and the rest load; only a file that the
    /// user asked for by name is an error. `taken` are the built-in commands' names.
    pub fn load(
        config: &Config,
        cwd: &Path,
        trusted_project: Option<&Path>,
        taken: &[&str],
    ) -> Result<Self> {
        let mut warnings = Vec::new();
        let instructions = (!config.settings.bare).then(|| Instructions::new(&config.env, cwd));
        let unread = instructions.iter().flat_map(Instructions::at_start).filter_map(Result::err);
        warnings.extend(unread.map(|error| format!("Instructions skipped: {error:#}")));

        let hooks = hooks::Hooks::load(config, cwd, trusted_project, &mut warnings);
        let extensions = extensions::discover(config, trusted_project, &mut warnings)?;
        let agents = agents::discover(config, trusted_project, &mut warnings);
        let mut templates = templates::discover(config, trusted_project, &mut warnings)?;
        let mut skills = skills::discover(config, trusted_project, &mut warnings)?;
        let skills_for_model = skills.iter().filter(|skill| !skill.hidden).cloned().collect();

        let mut is_free = |kind: &str, name: &str, is_template: bool| {
            let is_taken = is_template || taken.contains(&name);
            if is_taken {
                warnings
                    .push(format!("/{name} is already a command; rename the {kind} to run it."));
            }
            !is_taken
        };
        templates.retain(|template| is_free("template", &template.name, false));
        let is_template = |name: &str| templates.iter().any(|template| template.name == name);
        skills.retain(|skill| is_free("skill", &skill.name, is_template(&skill.name)));

        let init = Template::init();
        let is_skill = skills.iter().any(|skill| skill.name == init.name);
        if !is_skill && !is_template(&init.name) && !taken.contains(&init.name.as_str()) {
            templates.push(init);
        }
        Ok(Self {
            hooks,
            extensions,
            agents,
            warnings,
            instructions,
            templates,
            skills_for_model,
            skills_for_user: skills,
        })
    }

    /// What joins the system prompt: the instruction files, read afresh, and the skill catalogue.
    pub fn system_sections(&self) -> Vec<String> {
        let skills = &self.skills_for_model;
        let catalogue = (!skills.is_empty()).then(|| skills::catalogue(skills));
        let instructions = self.instructions.iter().flat_map(Instructions::at_start);
        instructions.flatten().chain(catalogue).collect()
    }

    /// The instructions of each folder below the session's, down to the resolved `path`, outermost
    /// first. The caller leaves out the ones that the model already has.
    pub fn instructions_for(&self, path: &Path) -> Vec<String> {
        self.instructions.as_ref().map(|found| found.down_to(path)).unwrap_or_default()
    }

    /// `activate_skill`, if the model can see any skill.
    pub fn tools(&self) -> Vec<Arc<dyn Tool>> {
        if self.skills_for_model.is_empty() {
            return Vec::new();
        }
        vec![Arc::new(ActivateSkill(self.skills_for_model.clone()))]
    }

    /// The slash commands of the templates and skills, without those whose name is taken.
    pub fn commands(&self) -> Vec<CommandInfo> {
        let templates = self.templates.iter().map(|template| CommandInfo {
            name: template.name.clone(),
            description: template.description.clone(),
            hint: template.hint.clone().or_else(|| Some("arguments".into())),
            badge: "prompt",
        });
        let skills = self.skills_for_user.iter().map(|skill| CommandInfo {
            name: skill.name.clone(),
            description: skill.description.clone(),
            hint: skill.hint.clone().or_else(|| Some("request".into())),
            badge: "skill",
        });
        templates.chain(skills).collect()
    }

    /// The prompt for a template or skill command. `None` if there is no such command.
    pub fn expand(&self, command: &str, arguments: &str) -> Option<Result<Expansion>> {
        if let Some(template) = self.templates.iter().find(|template| template.name == command) {
            let text = placeholders::fill(&template.body, arguments);
            let text = text.map_err(|error| anyhow!("/{command} {error}."));
            return Some(text.map(|text| Expansion { text, pinned: false }));
        }
        let skill = self.skills_for_user.iter().find(|skill| skill.name == command)?;
        let text = skill.content().map(|content| placeholders::followed_by(content, arguments));
        Some(text.map(|text| Expansion { text, pinned: true }))
    }
}
