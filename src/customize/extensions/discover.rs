//! Where extensions are found.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::packages::PackageStore;
use crate::config::Config;
use crate::customize::front_matter::{entries, stem};

#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    Project,
    User,
}

#[derive(Clone)]
pub struct Source {
    pub name: String,
    pub path: PathBuf,
    pub scope: Scope,
    /// The address and commit that it was installed from.
    pub origin: Option<String>,
}

impl Source {
    fn new(path: PathBuf, scope: Scope) -> Self {
        Self { name: stem(&path), path, scope, origin: None }
    }

    /// A file that the user asked for by name.
    pub fn given(path: &Path, project: Option<&Path>) -> Result<Self> {
        ensure!(path.is_file(), "there is no extension file {}", path.display());
        // A project's trust covers the content of the `.lua` files that its settings name.
        ensure!(is_lua(path), "an extension's name ends in .lua, unlike {}", path.display());
        let is_projects = project.is_some_and(|root| path.starts_with(root));
        Ok(Self::new(path.into(), if is_projects { Scope::Project } else { Scope::User }))
    }
}

/// The project's come first. None replaces another, or a project could remove the user's guards.
pub fn discover(
    config: &Config,
    project: Option<&Path>,
    warnings: &mut Vec<String>,
) -> Result<Vec<Source>> {
    let (settings, env) = (&config.settings, &config.env);
    if settings.no_extensions || settings.bare {
        return Ok(Vec::new());
    }
    let projects =
        project.map(|root| (Scope::Project, root.join(".kit"), PackageStore::of_project(root)));
    let users = (Scope::User, env.config_dir(), PackageStore::of_user(env));
    let mut found = Vec::new();
    for (scope, folder, store) in projects.into_iter().chain([users]) {
        for package in store.packages() {
            match package {
                Ok(package) => found.extend(package.files().map(|file| Source {
                    origin: Some(package.origin()),
                    ..Source::new(file, scope)
                })),
                Err(error) => warnings.push(format!("Extensions skipped: {error:#}")),
            }
        }
        let files = lua_files(&folder.join("extensions"));
        found.extend(files.map(|file| Source::new(file, scope)));
    }
    for path in &settings.extension {
        found.push(Source::given(path, project)?);
    }
    let mut seen = HashSet::new();
    found.retain(|source| seen.insert(source.path.canonicalize().unwrap_or(source.path.clone())));
    found.sort_by_key(|source| source.scope != Scope::Project);
    Ok(found)
}

pub(super) fn lua_files(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    entries(folder).into_iter().filter(|path| is_lua(path) && !path.is_dir())
}

fn is_lua(path: &Path) -> bool {
    path.extension().is_some_and(|it| it.eq_ignore_ascii_case("lua"))
}
