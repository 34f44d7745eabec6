//! What commands may not change or read, wherever it lies. Found afresh for each command.

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Backend;
use super::plan::{Options, Place, Plan};
use crate::base::files::project_root;
use crate::workspace::git::{Controls, WORKTREE_CONFIG};
use crate::workspace::protected::resolved;
use crate::workspace::{Workspace, protected};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Guard {
    pub place: Place,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    /// Hidden. The others are read-only.
    Secret,
    /// The user's settings for kit and git.
    Settings,
    /// A project's settings for kit.
    Project,
    /// What makes git run programs in a project.
    Git,
}

/// kit's cache counts too, for it says where providers are.
pub fn own_folders(workspace: &Workspace) -> Vec<PathBuf> {
    let env = &workspace.env;
    let more = [env.credentials_dir(), env.cache_dir(), workspace.storage.clone()];
    protected::own_folders(env).into_iter().chain(more).collect()
}

pub fn find(workspace: &Workspace, options: &Options, plan: &Plan, backend: Backend) -> Vec<Guard> {
    let env = &workspace.env;
    let mut paths = Vec::new();
    let git_settings = [plan.home.join(".gitconfig"), env.config_home().join("git/config")];
    let settings = own_folders(workspace).into_iter().chain(git_settings);
    paths.extend(settings.map(|path| (path, Kind::Settings)));
    for root in &plan.roots {
        for folder in [root.as_path(), project_root(root)] {
            paths.extend(protected::PROJECT_CONFIG.map(|name| (folder.join(name), Kind::Project)));
        }
    }
    // A command may have made one, or one that hides the first.
    let newer =
        plan.repositories_now().filter(|repository| !plan.repositories.contains(repository));
    for repository in newer.chain(plan.repositories.iter().cloned()) {
        let controls = repository.controls();
        if backend.needs_placeholders() {
            add_placeholders(&controls, plan);
        }
        paths.extend(controls.into_paths().map(|path| (path, Kind::Git)));
    }
    // A config file may hold a key, but git would take a hidden one in the project for emptied.
    paths.extend(options.config_file.iter().map(|file| {
        let in_project = file.starts_with(project_root(&workspace.cwd));
        (file.clone(), if in_project { Kind::Settings } else { Kind::Secret })
    }));
    paths.extend(protected::secret_stores(env).into_iter().map(|path| (path, Kind::Secret)));

    paths.sort_by(|a, b| a.0.as_os_str().cmp(b.0.as_os_str()));
    paths.dedup();
    let guards = paths.into_iter().flat_map(|(path, kind)| through_links(path, kind));
    guards.filter(|guard| !plan.granted.contains(&guard.place.path)).collect()
}

/// Makes those of the missing controls that mean nothing to git, or to `git status`, while empty.
fn add_placeholders(controls: &Controls, plan: &Plan) {
    let is_exposed =
        |path: &&PathBuf| fs::symlink_metadata(path).is_err() && plan.is_writable(&resolved(path));
    for folder in controls.hooks.iter().filter(is_exposed) {
        _ = fs::create_dir_all(folder);
    }
    for file in controls.files.iter().filter(|it| it.ends_with(WORKTREE_CONFIG)).filter(is_exposed)
    {
        _ = fs::File::create_new(file);
    }
}

/// A link is held in its place, and what it leads to is guarded.
fn through_links(path: PathBuf, kind: Kind) -> Vec<Guard> {
    let place = Place::new(path);
    if !place.exists() {
        return vec![Guard { place, kind }];
    }
    let path = place.path;
    let (Ok(next), Some(folder), Some(name)) =
        (fs::read_link(&path), path.parent(), path.file_name())
    else {
        return vec![Guard { place: Place::new(resolved(&path)), kind }];
    };
    let link_kind = if kind == Kind::Secret { Kind::Settings } else { kind };
    vec![
        Guard { place: Place::new(resolved(folder).join(name)), kind: link_kind },
        Guard { place: Place::new(resolved(&folder.join(next))), kind },
    ]
}
