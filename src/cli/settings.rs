//! `kit settings`: each setting in effect, and where it comes from.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;

use crate::base::text;
use crate::config::{self, Config, Explanation};
use crate::model::providers::{KeySource, Models, ProviderStatus};
use crate::policy::{project_of, trust};
use crate::protocol::Launch;

#[derive(clap::Args)]
pub struct Args {
    /// Print the JSON Schema of a config file, for completion in editors
    #[arg(long)]
    schema: bool,
}

pub async fn run(args: Args, launch: Launch) -> Result<ExitCode> {
    if args.schema {
        write!(io::stdout(), "{}", include_str!("../../schema/config.json"))?;
        return Ok(ExitCode::SUCCESS);
    }
    let project = Project::here(&launch)?;
    let config = Arc::new(Config::load(&launch, project.trusted())?);
    let models = Models::new(config.clone());

    let mut rows = config.explain();
    rows.extend(models.providers().into_iter().filter_map(key_row));
    let width = rows.iter().map(|row| row.setting.chars().count()).filter(|it| *it <= 60).max();
    for row in &rows {
        say(format!("{:1$}  # {2}", row.setting, width.unwrap_or(0), row.origin))?;
    }
    if rows.is_empty() {
        say("Every setting has its default. Set one in ~/.kit.yml; `kit --help` lists them.")?;
    }

    let mut warnings = config.warnings.clone();
    warnings.extend(models.check_store().err().map(|error| format!("{error:#}")));
    for entry in config.mcp_servers() {
        warnings.extend(entry.warnings);
        warnings.extend(entry.server.err().map(|error| format!("{error:#}")));
    }
    let unread = config::project_file(&project.root, &launch.env).filter(|_| !project.is_trusted);
    warnings.extend(unread.map(|path| format!("{}{}", path.display(), Project::UNTRUSTED)));
    warnings.iter().try_for_each(|warning| say(format!("warning: {warning}")))?;
    Ok(ExitCode::SUCCESS)
}

fn key_row(provider: ProviderStatus) -> Option<Explanation> {
    let origin = match provider.key? {
        KeySource::Variable(name) => name,
        KeySource::Stored | KeySource::SignedIn => "stored; see `kit auth status`".into(),
    };
    Some(Explanation { setting: format!("key for {}: set", provider.id), origin })
}

/// The project that a subcommand was run in.
pub(super) struct Project {
    pub root: PathBuf,
    pub is_trusted: bool,
}

impl Project {
    pub const UNTRUSTED: &str = " is unused until you trust this project: see `kit trust`";

    /// Asks nothing.
    pub fn here(launch: &Launch) -> Result<Self> {
        let Some(offer) = trust::inspect(&launch.dir, &launch.env)? else {
            return Ok(Self { root: project_of(&launch.dir, &launch.env), is_trusted: false });
        };
        let is_trusted = offer.trusted || Config::load(launch, None)?.settings.trust_project;
        Ok(Self { root: offer.root, is_trusted })
    }

    pub fn trusted(&self) -> Option<&Path> {
        self.is_trusted.then_some(&self.root)
    }
}

/// Prints a line that may hold text from a project's files.
pub(super) fn say(line: impl AsRef<str>) -> io::Result<()> {
    writeln!(io::stdout(), "{}", text::printable(line.as_ref()))
}
