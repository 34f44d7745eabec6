//! What commands may not change or read, wherever it lies. Found afresh for each command.

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::git::Repository;
use super::plan::{Options, Place, Plan, resolved};
use crate::base::files::project_root;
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

pub fn find(workspace: &Workspace, options: &Options, plan: &Plan) -> Vec<Guard> {
    let env = &workspace.env;
    let mut paths = Vec::new();
    let git_settings = [plan.home.join(".gitconfig"), env.config_home().join("git/config")];
    let settings = own_folders(workspace).into_iter().chain(git_settings);
    paths.extend(settings.map(|path| (path, Kind::Settings)));
    for root in &plan.roots {
        for folder in [root.as_path(), project_root(root)] {
            paths.extend(protected::PROJECT_CONFIG.map(|name| (folder.join(name), Kind::Project)));
        }
        let controls = Repository::at(root, &plan.home).map(|repository| repository.controls());
        paths.extend(controls.into_iter().flatten().map(|path| (path, Kind::Git)));
    }
    // A config file may hold a key, but git would take a hidden one in the project for emptied.
    paths.extend(options.config_file.iter().map(|file| {
        let in_project = file.starts_with(project_root(&workspace.cwd));
        (file.clone(), if in_project { Kind::Settings } else { Kind::Secret })
    }));
    paths.extend(protected::secret_stores(env).into_iter().map(|path| (path, Kind::Secret)));

    let mut guards = Vec::new();
    for (path, kind) in paths {
        for guard in through_links(path, kind) {
            if !plan.granted.contains(&guard.place.path) && !guards.contains(&guard) {
                guards.push(guard);
            }
        }
    }
    guards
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
