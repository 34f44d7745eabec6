//! `kit trust`: the projects whose own configuration takes effect.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::base::Environment;
use crate::client::console::print;
use crate::policy::{project_of, store, trust};
use crate::protocol::Launch;

#[derive(clap::Subcommand)]
pub enum Action {
    /// List the trusted projects
    List,
    /// Show what a project would run or load, and whether it is trusted
    Show(Project),
    /// Trust a project as it is now
    Grant(Project),
    /// Stop trusting a project
    Revoke(Project),
}

#[derive(clap::Args)]
pub struct Project {
    /// A folder of the project
    #[arg(default_value = ".")]
    folder: PathBuf,
}

pub fn run(action: Option<Action>, launch: Launch) -> Result<()> {
    let env = &launch.env;
    let folder = |project: Project| {
        env.absolute(project.folder, &launch.dir).components().collect::<PathBuf>()
    };
    let report = match action.unwrap_or(Action::List) {
        Action::List => list(&launch)?,
        Action::Show(project) => show(&folder(project), env, false)?,
        Action::Grant(project) => show(&folder(project), env, true)?,
        Action::Revoke(project) => revoke(&folder(project), env)?,
    };
    Ok(print(report)?)
}

fn list(launch: &Launch) -> Result<String> {
    let state = |root: &Path| match trust::inspect(root, &launch.env) {
        Ok(Some(found)) if found.trusted => "trusted",
        Ok(None) => "gone",
        _ => "changed",
    };
    let known = store::trusted_projects(&launch.env).all()?;
    let mut lines: Vec<_> =
        known.keys().map(|root| format!("{:8} {}", state(root), root.display())).collect();
    if lines.is_empty() {
        lines.push("No project is trusted.".into());
    }
    if trust::inspect(&launch.dir, &launch.env)?.is_some_and(|found| !found.trusted) {
        lines.push(
            "\nThis project awaits trust: see `kit trust show`, then `kit trust grant`.".into(),
        );
    }
    Ok(lines.join("\n"))
}

/// Describes what a project supplies, after trusting it if `grants` is set.
fn show(folder: &Path, env: &Environment, grants: bool) -> Result<String> {
    let folder =
        folder.canonicalize().with_context(|| format!("cannot open {}", folder.display()))?;
    ensure!(folder.is_dir(), "{} is not a folder", folder.display());
    let Some(found) = trust::inspect(&folder, env)? else {
        let root = project_of(&folder, env);
        return Ok(format!("{} supplies nothing that needs trust.", root.display()));
    };
    if grants {
        found.trust_always(env)?;
    }
    let state = if grants || found.trusted {
        "trusted"
    } else {
        "not trusted; `kit trust grant` trusts it"
    };
    Ok(format!("{}\n\n{} is {state}.", found.summary, found.root.display()))
}

fn revoke(folder: &Path, env: &Environment) -> Result<String> {
    let root = project_of(&folder.canonicalize().unwrap_or_else(|_| folder.into()), env);
    store::trusted_projects(env).change(&root, |entry| {
        let unknown =
            || format!("{} is not trusted; `kit trust` lists those that are", root.display());
        entry.take().map(drop).with_context(unknown)
    })?;
    Ok(format!("{} is no longer trusted.", root.display()))
}
