//! What commands may not change or read, even inside a folder that they can write to.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Backend;
use super::layout::{Layout, Options, TrackedPath};
use crate::base::files::project_root;
use crate::workspace::git::{HooksAndConfig, WORKTREE_CONFIG};
use crate::workspace::protected::resolved;
use crate::workspace::{Workspace, protected};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ProtectedPath {
    pub target: TrackedPath,
    pub reason: Reason,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Reason {
    /// It holds keys.
    Secret,
    /// It holds the user's settings for kit or git.
    Settings,
    /// It holds a project's settings for kit.
    Project,
    /// It can make git run programs in a project.
    Git,
}

impl ProtectedPath {
    fn new(path: PathBuf, reason: Reason) -> Self {
        Self { target: TrackedPath::new(path), reason }
    }

    /// Those that are not hidden are read-only.
    pub fn is_hidden(&self) -> bool {
        self.reason == Reason::Secret
    }

    /// Where the file is, or would be if it were created.
    pub fn real_path(&self) -> PathBuf {
        if self.target.exists() { self.target.path.clone() } else { resolved(&self.target.path) }
    }
}

/// All that kit keeps for the user. Its cache counts too, since that says where providers are.
pub fn kit_folders(workspace: &Workspace) -> Vec<PathBuf> {
    let env = &workspace.env;
    let more = [env.credentials_dir(), env.cache_dir(), workspace.storage.clone()];
    protected::own_folders(env).into_iter().chain(more).collect()
}

/// The paths to protect just now, including those where nothing exists yet.
pub fn find(
    workspace: &Workspace,
    options: &Options,
    layout: &Layout,
    backend: Backend,
) -> Vec<ProtectedPath> {
    let env = &workspace.env;
    let mut paths = Vec::new();
    let git_settings = [layout.home.join(".gitconfig"), env.config_home().join("git/config")];
    let settings = kit_folders(workspace).into_iter().chain(git_settings);
    paths.extend(settings.map(|path| (path, Reason::Settings)));
    for root in &layout.roots {
        for folder in [root.as_path(), project_root(root)] {
            paths.extend(protected::PROJECT_CONFIG.map(|it| (folder.join(it), Reason::Project)));
        }
    }
    // A command may have made a repository, perhaps one that hides the first. Both are protected.
    let newer = layout.repositories_now().filter(|it| !layout.repositories.contains(it));
    for repository in newer.chain(layout.repositories.iter().cloned()) {
        let git = repository.hooks_and_config();
        if backend.needs_placeholders() {
            add_placeholders(&git, layout);
        }
        paths.extend(git.into_paths().map(|path| (path, Reason::Git)));
    }
    if let Some(file) = &options.config_file {
        // It may hold a key. But if it were hidden in the project, git would see it as emptied.
        let in_project = file.starts_with(project_root(&workspace.cwd));
        paths.push((file.clone(), if in_project { Reason::Settings } else { Reason::Secret }));
    }
    paths.extend(protected::secret_stores(env).into_iter().map(|path| (path, Reason::Secret)));

    paths.sort_by(|a, b| a.0.as_os_str().cmp(b.0.as_os_str()));
    paths.dedup();
    let all = paths.into_iter().flat_map(|(path, reason)| through_links(path, reason));
    all.filter(|it| !layout.granted.contains(&it.target.path)).collect()
}

/// Creates those of git's missing paths that, while empty, change nothing in how git behaves.
fn add_placeholders(git: &HooksAndConfig, layout: &Layout) {
    let can_be_created =
        |path: &Path| fs::symlink_metadata(path).is_err() && layout.is_writable(&resolved(path));
    for folder in &git.hooks {
        if can_be_created(folder) {
            _ = fs::create_dir_all(folder);
        }
    }
    for file in &git.files {
        if file.ends_with(WORKTREE_CONFIG) && can_be_created(file) {
            _ = fs::File::create_new(file);
        }
    }
}

/// If `path` is a link, the link is made read-only, and what it leads to gets the protection.
fn through_links(path: PathBuf, reason: Reason) -> Vec<ProtectedPath> {
    let given = ProtectedPath::new(path, reason);
    if !given.target.exists() {
        return vec![given];
    }
    let path = given.target.path;
    let (Ok(next), Some(folder), Some(name)) =
        (fs::read_link(&path), path.parent(), path.file_name())
    else {
        return vec![ProtectedPath::new(resolved(&path), reason)];
    };
    let link_reason = if reason == Reason::Secret { Reason::Settings } else { reason };
    vec![
        ProtectedPath::new(resolved(folder).join(name), link_reason),
        ProtectedPath::new(resolved(&folder.join(next)), reason),
    ]
}
