//! `AGENTS.md`, from the user's config folder and from the folders of the project.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use html_escape::encode_double_quoted_attribute;
use parking_lot::Mutex;

use crate::base::{Environment, files};
use crate::policy::project_of;

/// In each folder, the first of these files that exists is read.
const NAMES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
/// The names read at start. Below the session's folder, a file named in lower case is more likely
/// a page of documentation.
const NAMES_AT_START: [&str; 5] = ["AGENTS.md", "CLAUDE.md", "agents.md", "Agents.md", "claude.md"];

pub struct Instructions {
    users_folder: PathBuf,
    root: PathBuf,
    cwd: PathBuf,
    /// What each folder held when the model first worked there.
    visited: Mutex<HashMap<PathBuf, Option<String>>>,
}

impl Instructions {
    pub fn new(env: &Environment, cwd: &Path) -> Self {
        let cwd = fs::canonicalize(cwd).unwrap_or_else(|_| cwd.into());
        let (users_folder, root) = (env.config_dir(), project_of(&cwd, env));
        Self { users_folder, root, cwd, visited: Mutex::default() }
    }

    /// Reads the user's instructions, then those from the project's root down to the session's
    /// folder. It also forgets the other folders', so that they are read again.
    pub fn at_start(&self) -> Vec<Result<String>> {
        self.visited.lock().clear();
        let mut found: Vec<_> = self
            .in_project(&self.cwd)
            .filter(|folder| *folder != self.users_folder)
            .map(|folder| find(folder, &NAMES_AT_START).map(|path| read_in_project(&path)))
            .chain([find(&self.users_folder, &NAMES_AT_START).map(|path| read(&path))])
            .filter_map(|section| section?.transpose())
            .collect();
        found.reverse();
        found
    }

    /// The instructions of the folders that lead to `path` and were not read at start.
    pub fn down_to(&self, path: &Path) -> Vec<String> {
        let mut visited = self.visited.lock();
        let Some(parent) = path.parent() else { return Vec::new() };
        if NAMES.iter().any(|name| path.ends_with(name)) {
            visited.remove(parent);
        }
        let innermost = if visited.contains_key(path) || path.is_dir() { path } else { parent };
        let section_of = |folder: &Path| {
            let section = read_in_project(&find(folder, &NAMES)?);
            section.unwrap_or_else(|error| Some(format!("Instructions skipped: {error:#}")))
        };
        let mut found: Vec<_> = self
            .in_project(innermost)
            .take_while(|folder| !self.cwd.starts_with(folder))
            .filter_map(|it| visited.entry(it.into()).or_insert_with(|| section_of(it)).clone())
            .collect();
        found.reverse();
        found
    }

    fn in_project<'a>(&self, path: &'a Path) -> impl Iterator<Item = &'a Path> {
        path.ancestors().take_while(|folder| folder.starts_with(&self.root))
    }
}

fn find(folder: &Path, names: &[&str]) -> Option<PathBuf> {
    names.iter().map(|name| folder.join(name)).find(|path| path.is_file())
}

/// A project's instructions load without trust, so a link must not lead to a private file.
fn read_in_project(path: &Path) -> Result<Option<String>> {
    let target = fs::canonicalize(path)?;
    ensure!(
        target.extension().is_some_and(|it| it == "md" || it == "mdc" || it == "markdown"),
        "{} links to {}, which is not a Markdown file",
        path.display(),
        target.display()
    );
    read(path)
}

fn read(path: &Path) -> Result<Option<String>> {
    let text = files::read_text(path)?.filter(|text| !text.trim().is_empty());
    let path = path.to_string_lossy();
    let path = encode_double_quoted_attribute(&path);
    Ok(text.map(|text| format!("<instructions from=\"{path}\">\n{}\n</instructions>", text.trim())))
}
