//! Where skills are found.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{Skill, own_folder};
use crate::config::Config;
use crate::customize::front_matter::{entries, is_definition};

/// How many levels of folders may group skills.
const MAX_DEPTH: usize = 3;

/// The skills in effect, by name. A project's replaces the user's of the same name.
pub fn discover(
    config: &Config,
    project: Option<&Path>,
    warnings: &mut Vec<String>,
) -> Result<Vec<Skill>> {
    let (settings, env) = (&config.settings, &config.env);
    if settings.no_skills || settings.bare {
        return Ok(Vec::new());
    }
    let given: Vec<_> = settings.skills_dir.iter().chain(&settings.skill).collect();
    let mut found = Vec::new();
    for path in &given {
        found.extend(find(path)?.into_iter().map(|file| (file, "given")));
    }
    if given.is_empty() {
        let users = [env.home().join(".agents"), env.config_dir()].map(|it| (it, "user"));
        let projects = project.into_iter().flat_map(|it| [it.join(".agents"), it.join(".kit")]);
        for (folder, scope) in users.into_iter().chain(projects.map(|it| (it, "project"))) {
            found.extend(scan(&folder.join("skills"), 0).into_iter().map(|file| (file, scope)));
        }
    }

    let mut skills = BTreeMap::new();
    for (file, scope) in found {
        match Skill::read(&file, scope) {
            Ok(mut skill) => {
                skill.hidden |= settings.skill_disable.contains(&skill.name);
                skills.insert(skill.name.clone(), skill);
            }
            Err(error) if given.iter().any(|it| **it == file || own_folder(&file) == Some(it)) => {
                return Err(error).context("cannot load the skill");
            }
            Err(error) => warnings.push(format!("Skill skipped: {error:#}")),
        }
    }
    Ok(skills.into_values().collect())
}

/// The skill files at a path that the user named: a file, a skill's folder or a folder of skills.
pub fn find(path: &Path) -> Result<Vec<PathBuf>> {
    ensure!(path.exists(), "there is no skill file or folder {}", path.display());
    Ok(if path.is_dir() { scan(path, 0) } else { vec![path.into()] })
}

fn scan(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let usual = folder.join("SKILL.md");
    if usual.is_file() {
        return vec![usual];
    }
    let paths = entries(folder);
    if let Some(own) = paths.iter().find(|path| own_folder(path).is_some()) {
        return vec![own.clone()];
    }
    let within = |path: PathBuf| match depth {
        0 if is_definition(&path) && path.is_file() => vec![path],
        ..MAX_DEPTH if !path.ends_with("node_modules") => scan(&path, depth + 1),
        _ => Vec::new(),
    };
    paths.into_iter().flat_map(within).collect()
}
