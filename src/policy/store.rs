//! The user's answers, kept by project in the user's own files.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::{Environment, files};

/// A JSON file that maps a project's folder to a `T`.
pub struct Store<T> {
    pub path: PathBuf,
    entry: PhantomData<T>,
}

/// The rules that "always" recorded.
pub fn remembered_rules(env: &Environment) -> Store<Vec<String>> {
    Store { path: env.config_dir().join("permissions.json"), entry: PhantomData }
}

/// The digest of the content that was trusted.
pub fn trusted_projects(env: &Environment) -> Store<String> {
    Store { path: env.config_dir().join("trust.json"), entry: PhantomData }
}

pub fn remember(env: &Environment, project: &Path, rules: &[String]) -> Result<()> {
    remembered_rules(env).change(project, |entry| {
        let known = entry.get_or_insert_default();
        for rule in rules {
            if !known.contains(rule) {
                known.push(rule.clone());
            }
        }
        Ok(())
    })
}

impl<T: Serialize + DeserializeOwned> Store<T> {
    pub fn all(&self) -> Result<BTreeMap<PathBuf, T>> {
        self.parse(files::read_text(&self.path)?)
    }

    pub fn get(&self, project: &Path) -> Result<Option<T>> {
        Ok(self.all()?.remove(project))
    }

    /// If `change` fails, the file stays as it was.
    pub fn change(
        &self,
        project: &Path,
        change: impl FnOnce(&mut Option<T>) -> Result<()>,
    ) -> Result<()> {
        files::update(&self.path, |text| {
            let mut all = self.parse(text)?;
            let mut entry = all.remove(project);
            change(&mut entry)?;
            if let Some(entry) = entry {
                all.insert(project.into(), entry);
            }
            Ok(serde_json::to_string_pretty(&all)? + "\n")
        })
    }

    fn parse(&self, text: Option<String>) -> Result<BTreeMap<PathBuf, T>> {
        let Some(text) = text.filter(|text| !text.trim().is_empty()) else {
            return Ok(BTreeMap::new());
        };
        serde_json::from_str(&text)
            .with_context(|| format!("{} is damaged; mend or delete it", self.path.display()))
    }
}
