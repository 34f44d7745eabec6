//! `kit settings`: each setting in effect, and where it comes from.

use anyhow::Result;

use super::project::Project;
use crate::client::console::print;
use crate::config::Explanation;
use crate::model::providers::{KeySource, Models, ProviderStatus};
use crate::protocol::Launch;

#[derive(clap::Args)]
pub struct Args {
    /// Print the JSON Schema of a config file, for completion in editors
    #[arg(long)]
    schema: bool,
}

pub fn run(args: Args, launch: Launch) -> Result<()> {
    if args.schema {
        return Ok(print(include_str!("../../schema/config.json").trim_end())?);
    }
    let project = Project::here(&launch)?;
    let config = project.config()?;
    let models = Models::new(config.clone());

    let mut rows = config.explain();
    rows.extend(models.accounts().providers().into_iter().filter_map(key_row));
    let width = rows.iter().map(|row| row.setting.chars().count()).filter(|it| *it <= 60).max();
    for row in &rows {
        print(format!("{:1$}  # {2}", row.setting, width.unwrap_or(0), row.origin))?;
    }
    if rows.is_empty() {
        print("Every setting has its default. Set one in ~/.kit.yml; `kit --help` lists them.")?;
    }

    let mut warnings = config.warnings.clone();
    warnings.extend(models.accounts().check_store().err().map(|error| format!("{error:#}")));
    for entry in config.mcp_servers() {
        warnings.extend(entry.warnings);
        warnings.extend(entry.server.err().map(|error| format!("{error:#}")));
    }
    warnings.extend(project.unread_config(&launch.env));
    warnings.iter().try_for_each(|warning| print(format!("warning: {warning}")))?;
    Ok(())
}

fn key_row(provider: ProviderStatus) -> Option<Explanation> {
    let origin = match provider.key? {
        KeySource::Variable(name) => name,
        KeySource::Stored | KeySource::SignedIn => "stored; see `kit auth status`".into(),
    };
    Some(Explanation { setting: format!("key for {}: set", provider.id), origin })
}
