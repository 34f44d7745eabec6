//! Whether a repository's own configuration may take effect.
//!
//! Trust is tied to a digest of what can run or redirect. Prose, such as a skill's, may change
//! freely once a project is trusted, as `AGENTS.md` may.

mod scripts;
mod survey;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use survey::Survey;

use super::paths::{followed, project_of};
use super::store;
use crate::base::Environment;
use crate::base::text::{code_span, printable};
use crate::config::Settings;
use crate::workspace::protected::PROJECT_CONFIG;

/// Whether a session, or a subcommand, may use the project's own files.
pub enum Trust {
    /// The project supplies nothing that needs trust, or nothing of it is to be loaded.
    NotNeeded,
    Granted(Inspection),
    Missing(Inspection),
}

impl Trust {
    /// Asks nobody. `user` are the settings without any project's.
    pub fn resolve(cwd: &Path, env: &Environment, user: &Settings) -> Result<Self> {
        if user.bare {
            return Ok(Self::NotNeeded);
        }
        Ok(match inspect(cwd, env)? {
            None => Self::NotNeeded,
            Some(found) if found.trusted || user.trust_project => Self::Granted(found),
            Some(found) => Self::Missing(found),
        })
    }

    /// The project's root, if its files may be used.
    pub fn trusted_root(&self) -> Option<&Path> {
        match self {
            Self::Granted(inspection) => Some(&inspection.root),
            Self::NotNeeded | Self::Missing(_) => None,
        }
    }
}

/// The configuration that a project supplies.
pub struct Inspection {
    pub root: PathBuf,
    /// The user has trusted exactly this content.
    pub trusted: bool,
    /// What would run, redirect or load, as Markdown.
    pub summary: String,
    /// `None` if the content could not be read.
    digest: Option<String>,
}

/// `None` if the project that holds `cwd` supplies nothing that needs trust.
pub fn inspect(cwd: &Path, env: &Environment) -> Result<Option<Inspection>> {
    let root = project_of(cwd, env);
    if !PROJECT_CONFIG.iter().any(|name| root.join(name).exists()) || root == followed(&env.home())
    {
        return Ok(None);
    }
    let survey = match Survey::of(&root, &followed(cwd), env) {
        Ok(survey) => survey,
        // The user can still skip it and get on with their work.
        Err(error) => {
            let cause = code_span(&printable(&format!("{error:#}")));
            let summary = format!("kit cannot tell what this project would run: {cause}");
            return Ok(Some(Inspection { root, trusted: false, summary, digest: None }));
        }
    };
    let Some(mut summary) = survey.summary() else { return Ok(None) };
    let (digest, known) = (survey.digest(), store::trusted_projects(env).get(&root)?);
    let trusted = known.as_ref() == Some(&digest);
    if known.is_some() && !trusted {
        summary.insert_str(0, "This has changed since you trusted it.\n\n");
    }
    Ok(Some(Inspection { root, trusted, summary, digest: Some(digest) }))
}

impl Inspection {
    /// Whether what can run or redirect is still what it was.
    pub fn still_holds(&self, cwd: &Path, env: &Environment) -> bool {
        inspect(cwd, env).ok().flatten().is_some_and(|now| now.digest == self.digest)
    }

    pub fn trust_always(&self, env: &Environment) -> Result<()> {
        let digest = self.digest.clone().with_context(|| self.summary.clone())?;
        store::trusted_projects(env).change(&self.root, |entry| {
            *entry = Some(digest);
            Ok(())
        })
    }
}
