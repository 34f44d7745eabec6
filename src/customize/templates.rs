//! Prompt templates: Markdown files that run as slash commands.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, bail};
use serde::Deserialize;
use serde_json::Value;

use super::front_matter::{self, command_name, entries, is_definition, stem};
use crate::base::text;
use crate::config::Config;

pub struct Template {
    pub name: String,
    pub description: String,
    pub hint: Option<String>,
    pub body: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Header {
    description: Option<String>,
    argument_hint: Value,
}

const INIT: &str = "\
Draft an AGENTS.md at the root of this project, for coding agents that will work here.

First read the README, the build files, the CI setup, any instructions written for other agents, \
and enough of the code to learn its habits. Then write, in about 40 lines:
- the commands that build, lint and test it, and that run a single test
- how the code is laid out, as far as a listing does not show it
- conventions and traps that a newcomer would miss

State only what you saw. If the file exists, improve it and keep what is still true.";

impl Template {
    /// `/init`, which a template of the user's may replace.
    pub fn init() -> Self {
        let description = "Draft an AGENTS.md for this project".into();
        Self { name: "init".into(), description, hint: None, body: INIT.into() }
    }

    fn read(path: &Path) -> Result<Self> {
        let (header, body): (Header, _) = front_matter::read(path)?;
        let Some(first_line) = body.lines().find(|line| !line.trim().is_empty()) else {
            bail!("{} holds no prompt", path.display());
        };
        let description = header.description.as_deref();
        let description = description.unwrap_or_else(|| first_line.trim_start_matches('#'));
        Ok(Self {
            name: command_name(&stem(path)),
            description: text::one_line(description, 200),
            hint: front_matter::hint(&header.argument_hint),
            body,
        })
    }
}

/// The templates in effect, by name. A project's replaces the user's of the same name.
pub fn discover(
    config: &Config,
    project: Option<&Path>,
    warnings: &mut Vec<String>,
) -> Result<Vec<Template>> {
    let (settings, env) = (&config.settings, &config.env);
    if settings.bare || settings.no_prompt_templates || !settings.prompt_templates {
        return Ok(Vec::new());
    }
    let folders = [env.home().join(".kit"), env.config_dir()].into_iter();
    let files: BTreeMap<_, _> = folders
        .chain(project.map(|root| root.join(".kit")))
        .flat_map(|folder| entries(&folder.join("prompts")))
        .filter(|path| is_definition(path))
        .map(|path| (command_name(&stem(&path)), path))
        .collect();

    if let Some(wanted) = &settings.prompt_template {
        let path = files.get(wanted).map_or(Path::new(wanted), |path| path);
        if !path.is_absolute() || !path.exists() {
            bail!(
                "there is no prompt template {wanted}; give its path, or put it in ~/.kit/prompts"
            );
        }
        return Ok(vec![Template::read(path)?]);
    }
    let mut templates = Vec::new();
    for path in files.values() {
        match Template::read(path) {
            Ok(template) => templates.push(template),
            Err(error) => warnings.push(format!("Template skipped: {error:#}")),
        }
    }
    Ok(templates)
}
