//! `kit doctor`: whether kit can work here, and the first thing to fix.

mod machine;
mod model;

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;

use super::project::{Project, workspace};
use super::update::Origin;
use crate::client::console::print;
use crate::config::Config;
use crate::policy::Policy;
use crate::protocol::Launch;

#[derive(clap::Args)]
pub struct Args {
    /// Reach no model, and start no MCP server
    #[arg(long)]
    offline: bool,
}

/// The text of a warning or a failure names its fix.
enum Finding {
    Good(String),
    Note(String),
    /// kit works, but not as the user would expect.
    Warning(String),
    /// kit cannot work.
    Failure(String),
}

/// Prints findings as they come, since some take seconds.
#[derive(Default)]
struct Checklist {
    first_failure: Option<String>,
    first_warning: Option<String>,
}

pub async fn run(Args { offline }: Args, launch: Launch) -> Result<ExitCode> {
    let mut list = Checklist::default();
    list.add("install", [check_install(&launch)])?;
    match check_config(&launch) {
        Err(error) => list.add("config", [Finding::failure(error)])?,
        Ok((config, findings)) => {
            list.add("config", findings)?;
            list.add("model", model::check(&config, offline).await)?;
            list.add("commands", machine::commands(&config, &launch).await?)?;
            list.add("mcp", machine::mcp_servers(&launch, offline).await?)?;
        }
    }
    list.add("editors", machine::editors(&launch))?;
    if !offline {
        list.add("update", check_for_update(&launch).await)?;
    }

    match (&list.first_failure, &list.first_warning) {
        (Some(fix), _) => print(format!("\nkit cannot work yet. Fix this first: {fix}")),
        (None, Some(fix)) => print(format!("\nkit can work. Look at this first: {fix}")),
        (None, None) => print("\nNothing to fix."),
    }?;
    Ok(if list.first_failure.is_some() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn check_install(launch: &Launch) -> Finding {
    let kit = concat!("kit ", env!("CARGO_PKG_VERSION"));
    match Origin::of_this_program(&launch.env) {
        Ok(Some(origin)) => Finding::Good(format!("{kit}, {origin}")),
        Ok(None) => Finding::Good(kit.into()),
        Err(error) => Finding::Warning(format!("{error:#}")),
    }
}

/// An old kit still works, so this is never more than a note.
async fn check_for_update(launch: &Launch) -> Option<Finding> {
    let origin = Origin::of_this_program(&launch.env).ok()??;
    Some(Finding::Note(match origin.available_update(launch).await.transpose()? {
        Ok(newer) => format!("`kit update` would bring {newer}"),
        Err(error) => format!("{error:#}"),
    }))
}

fn check_config(launch: &Launch) -> Result<(Arc<Config>, Vec<Finding>)> {
    let project = Project::here(launch)?;
    let config = project.config()?;
    let unread = project.unread_config(&launch.env);
    let warnings = config.warnings.iter().cloned().chain(unread).map(Finding::Warning);
    let mut findings: Vec<_> = warnings.collect();
    if let Err(error) = Policy::new(workspace(launch, launch.env.data_dir()), &config) {
        findings.push(Finding::failure(error));
    }
    if findings.is_empty() {
        findings.push(Finding::Good("the settings are valid; `kit settings` shows them".into()));
    }
    Ok((config, findings))
}

impl Finding {
    fn failure(error: anyhow::Error) -> Self {
        Self::Failure(format!("{error:#}"))
    }
}

impl Checklist {
    fn add(&mut self, topic: &str, findings: impl IntoIterator<Item = Finding>) -> Result<()> {
        for finding in findings {
            let (mark, text) = match &finding {
                Finding::Good(text) => ('✓', text),
                Finding::Note(text) => ('•', text),
                Finding::Warning(text) => {
                    self.first_warning.get_or_insert_with(|| text.clone());
                    ('!', text)
                }
                Finding::Failure(text) => {
                    self.first_failure.get_or_insert_with(|| text.clone());
                    ('✗', text)
                }
            };
            print(format!("{mark} {topic:9}{}", text.replace('\n', &format!("\n{:11}", ""))))?;
        }
        Ok(())
    }
}
