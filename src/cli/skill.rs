//! `kit skill`: install kit's own skills, list skills, and check them against the format.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};

use super::project::{Project, UNTRUSTED};
use crate::base::text;
use crate::client::console::print;
use crate::customize::skills::{self, Skill};
use crate::protocol::Launch;

const UNNAMED: &str = "its front matter has no `name`";

#[derive(Default, clap::Subcommand)]
pub enum Action {
    /// Install kit's own skills, on extensions and on the SDK
    #[default]
    Install,
    /// Show the skills found from here, each with its scope and path
    List,
    /// Check skills, and fail if one lacks a name or description
    Validate {
        /// A skill's file or folder, or a folder of skills
        path: PathBuf,
    },
}

pub fn run(action: Option<Action>, launch: Launch) -> Result<ExitCode> {
    match action.unwrap_or_default() {
        Action::Install => install(&launch),
        Action::List => list(&launch),
        Action::Validate { path } => validate(&launch.env.absolute(path, &launch.dir)),
    }
}

fn install(launch: &Launch) -> Result<ExitCode> {
    for skill in &skills::BUNDLED {
        print(format!("Wrote {}", skill.install(&launch.env)?.display()))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn list(launch: &Launch) -> Result<ExitCode> {
    let project = Project::here(launch)?;
    let config = project.config()?;
    let root = project.own_root(&launch.env);
    let mut warnings = Vec::new();
    let found = skills::discover(&config, root, &mut warnings)?;
    for skill in &found {
        let hidden = if skill.hidden { ", hidden from the model" } else { "" };
        let is_active = skill.scope != "project" || project.is_trusted();
        let inactive = if is_active { "" } else { UNTRUSTED };
        print(format!("{} ({}{hidden}){inactive}", skill.name, skill.scope))?;
        let description = text::one_line(&skill.description, 100);
        print(format!("  {description}\n  {}", skill.path.display()))?;
        for remark in skill.remarks.iter().copied().chain(skill.unnamed.then_some(UNNAMED)) {
            print(format!("  warning: {remark}"))?;
        }
    }
    warnings.iter().try_for_each(print)?;
    print(text::count(found.len(), "skill"))?;
    Ok(ExitCode::SUCCESS)
}

fn validate(path: &Path) -> Result<ExitCode> {
    let files = skills::find(path)?;
    ensure!(!files.is_empty(), "{} holds no SKILL.md", path.display());
    let mut errors = 0;
    for file in &files {
        let checked = Skill::read(file, "given").and_then(|skill| {
            ensure!(!skill.unnamed, "{}: {UNNAMED}", file.display());
            Ok(skill)
        });
        match checked {
            Ok(skill) => {
                print(format!("ok: {} ({})", skill.name, file.display()))?;
                for remark in &skill.remarks {
                    print(format!("  warning: {remark}"))?;
                }
            }
            Err(error) => {
                errors += 1;
                print(format!("error: {error:#}"))?;
            }
        }
    }
    print(format!("{}, {}", text::count(files.len(), "skill"), text::count(errors, "error")))?;
    Ok(u8::from(errors > 0).into())
}
