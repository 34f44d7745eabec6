//! The places that tools and sandboxed commands must leave alone.

use std::fs;
use std::path::{Path, PathBuf};

use super::Workspace;
use super::git::Repository;
use crate::base::Environment;

/// What a project configures kit with, at its root. It needs trust, and the model cannot change it.
pub const PROJECT_CONFIG: [&str; 6] =
    [".kit.yml", ".kit.yaml", ".kit.json", ".mcp.json", ".kit", ".agents"];

const STORES_IN_HOME: &[&str] = &[
    // These may hold `provider-api-key`, and the tokens of MCP servers.
    ".kit.yml",
    ".kit.yaml",
    ".kit.json",
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".oci",
    ".kube",
    ".docker/config.json",
    ".terraform.d/credentials.tfrc.json",
    ".vault-token",
    ".netrc",
    ".git-credentials",
    ".pgpass",
    ".pypirc",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".gem/credentials",
    ".cache/huggingface/token",
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".gemini/oauth_creds.json",
    ".password-store",
    ".local/share/keyrings",
    ".mozilla",
    "Library/Keychains",
];

const STORES_IN_CONFIG: &[&str] = &[
    "gcloud",
    "gh/hosts.yml",
    "git/credentials",
    "github-copilot",
    "glab-cli",
    "op",
    "sops",
    "chromium",
    "google-chrome",
];

/// The user's files and folders that hold keys. They need not exist, and may be links.
pub fn secret_stores(env: &Environment) -> Vec<PathBuf> {
    let (home, config) = (env.home(), env.config_home());
    let in_home = STORES_IN_HOME.iter().map(|store| home.join(store));
    let in_config = STORES_IN_CONFIG.iter().map(|store| config.join(store));
    in_home.chain(in_config).chain([env.credentials_dir(), env.daemon_dir()]).collect()
}

/// Where kit keeps the user's hooks, rules and trust. They stay read-only, even where they lie in
/// a folder that may be written.
pub fn own_folders(env: &Environment) -> [PathBuf; 4] {
    [env.config_dir(), env.data_dir(), env.home().join(".kit"), env.home().join(".agents")]
}

/// The folders that count as the workspace, with links resolved. The home folder and those above
/// it never do: they hold the files that every login runs.
pub fn roots(workspace: &Workspace) -> Vec<PathBuf> {
    let home = workspace.env.home();
    let home = fs::canonicalize(&home).unwrap_or(home);
    let given = std::iter::once(&workspace.cwd).chain(&workspace.additional_directories);
    let resolved = given.filter_map(|folder| fs::canonicalize(folder).ok());
    resolved.filter(|folder| !home.starts_with(folder)).collect()
}

/// What makes git run programs in the checkout that holds `folder`: its config, the files which
/// that includes, and its hooks wherever they are.
pub fn git_hooks_and_config(folder: &Path, home: &Path) -> Vec<PathBuf> {
    Repository::at(folder, home).iter().flat_map(|it| it.hooks_and_config().into_paths()).collect()
}

/// `path` without links, as far as it exists.
pub(super) fn resolved(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => resolved(parent).join(name),
        _ => path.into(),
    })
}
