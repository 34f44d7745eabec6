//! Named agents: a prompt, with the model and tools that it may use.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::SignedDuration;
use serde::Deserialize;

use super::front_matter::{self, command_name, entries, is_definition, stem};
use crate::base::text;
use crate::config::Config;
use crate::tool_registry;

/// Other agents' words for "the session's model" and for sizes of their own.
const NOT_MODELS: [&str; 4] = ["inherit", "haiku", "sonnet", "opus"];

#[derive(Clone, Debug)]
pub struct AgentProfile {
    pub name: String,
    pub description: String,
    pub prompt: String,
    pub model: Option<String>,
    /// kit's names for the only tools that it may use.
    pub tools: Option<Vec<String>>,
    pub timeout: Option<Duration>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Header {
    name: Option<String>,
    description: Option<String>,
    model: Option<String>,
    #[serde(alias = "allowed-tools")]
    tools: Option<Vec<String>>,
    disallowed_tools: Vec<String>,
    timeout: Option<String>,
}

/// The built-in agents, then the user's and the project's. A later one replaces an earlier
/// one of the same name.
pub fn discover(
    config: &Config,
    project: Option<&Path>,
    warnings: &mut Vec<String>,
) -> Vec<AgentProfile> {
    let mut agents = built_in();
    let projects = project.into_iter().flat_map(|root| [root.join(".agents"), root.join(".kit")]);
    let folders = [config.env.config_dir()].into_iter().chain(projects);
    let files =
        folders.filter(|_| !config.settings.bare).flat_map(|it| entries(&it.join("agents")));
    for path in files.filter(|path| is_definition(path)) {
        match read(&path) {
            Ok(agent) => match agents.iter_mut().find(|known| known.name == agent.name) {
                Some(known) => *known = agent,
                None => agents.push(agent),
            },
            Err(error) => warnings.push(format!("Agent skipped: {error:#}")),
        }
    }
    agents
}

fn built_in() -> Vec<AgentProfile> {
    let general = AgentProfile {
        name: "general".into(),
        description: "Does any task, with every tool".into(),
        prompt: String::new(),
        model: None,
        tools: None,
        timeout: None,
    };
    let explore = AgentProfile {
        name: "explore".into(),
        description: "Searches and reads the code to answer a question; changes nothing".into(),
        prompt: "Answer by searching and reading. Give the paths and line numbers behind each \
                 finding, and say what you looked for and did not find."
            .into(),
        tools: Some(["read", "grep", "find", "ls"].map(String::from).into()),
        ..general.clone()
    };
    vec![general, explore]
}

fn read(path: &Path) -> Result<AgentProfile> {
    let (header, prompt): (Header, _) = front_matter::read(path)?;
    let description = header.description.with_context(|| {
        format!("{}: an agent needs a `description` in its front matter", path.display())
    })?;
    ensure!(
        header.disallowed_tools.is_empty(),
        "{}: kit has no `disallowedTools`; list the ones that it may use under `tools`",
        path.display()
    );
    let timeout = header.timeout.map(|written| {
        duration(&written).with_context(|| {
            format!("{}: timeout: expected seconds, or a time such as 10m", path.display())
        })
    });
    Ok(AgentProfile {
        name: command_name(&header.name.unwrap_or_else(|| stem(path))),
        description: text::one_line(&description, 1024),
        prompt,
        model: header.model.filter(|model| !NOT_MODELS.contains(&&*model.to_lowercase())),
        tools: header.tools.and_then(|written| tools(&written)),
        timeout: timeout.transpose()?.filter(|timeout| !timeout.is_zero()),
    })
}

/// kit's names for the tools in an agent's header. `None` if it has `*`, which means every tool.
fn tools(written: &[String]) -> Option<Vec<String>> {
    let names = written.iter().flat_map(|list| list.split([',', ' '])).filter(|it| !it.is_empty());
    let mut tools: Vec<String> = names.map(|name| tool_registry::canonical(name).into()).collect();
    if tools.iter().any(|tool| tool == "shell") {
        tools.push("job".into());
    }
    (!tools.iter().any(|tool| tool == "*")).then_some(tools)
}

fn duration(written: &str) -> Option<Duration> {
    match written.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => written.parse::<SignedDuration>().ok()?.try_into().ok(),
    }
}
