//! What kind of place a resolved path is in. Each list is resolved when it is first needed.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::paths::{Anchors, followed, is_within, project_of};
use crate::config::{Config, McpTransport};
use crate::workspace::{Workspace, protected};

/// A `.env` file with one of these endings is a template, which is meant to be shared.
const TEMPLATE_SUFFIXES: [&str; 5] = [".example", ".sample", ".template", ".dist", ".defaults"];

/// Why a path is secret or protected, which is what a rule must name to open it.
pub(super) enum Protection<'a> {
    Name(&'static str),
    Place(&'a Path),
}

pub(super) struct Places {
    pub workspace: Arc<Workspace>,
    pub anchors: Anchors,
    config_file: Option<PathBuf>,
    sandbox_write: Vec<PathBuf>,
    restriction: Option<Restriction>,
    roots: OnceLock<Vec<PathBuf>>,
    storage: OnceLock<PathBuf>,
    secrets: OnceLock<Vec<PathBuf>>,
    protected: OnceLock<Vec<PathBuf>>,
}

/// What the built-in `fs` entries of the config confine the file tools to.
struct Restriction {
    folders: Vec<PathBuf>,
    skills: Vec<PathBuf>,
}

impl Places {
    pub fn new(workspace: Arc<Workspace>, config: &Config) -> Self {
        let anchors = Anchors {
            project: project_of(&workspace.cwd, &workspace.env),
            cwd: followed(&workspace.cwd),
            home: followed(&workspace.env.home()),
        };
        Self {
            restriction: Restriction::of(config, &anchors),
            config_file: config.settings.config.clone(),
            sandbox_write: config.settings.sandbox_write.iter().map(|it| followed(it)).collect(),
            workspace,
            anchors,
            roots: OnceLock::new(),
            storage: OnceLock::new(),
            secrets: OnceLock::new(),
            protected: OnceLock::new(),
        }
    }

    pub fn has_workspace(&self) -> bool {
        !self.roots().is_empty()
    }

    pub fn is_in_workspace(&self, path: &Path) -> bool {
        is_in_any(path, self.roots())
    }

    pub fn is_sandbox_writable(&self, path: &Path) -> bool {
        is_in_any(path, &self.sandbox_write)
    }

    pub fn is_in_allowed_directories(&self, path: &Path) -> bool {
        self.restriction.as_ref().is_none_or(|only| is_in_any(path, &only.folders))
    }

    /// Long output and skills can be read whatever the file tools are confined to.
    pub fn is_readable(&self, path: &Path) -> bool {
        self.is_in_allowed_directories(path)
            || self.is_in_storage(path)
            || self.restriction.as_ref().is_some_and(|only| is_in_any(path, &only.skills))
    }

    pub fn secret(&self, path: &Path) -> Option<Protection<'_>> {
        if is_dotenv(path) {
            return Some(Protection::Name(".env"));
        }
        // A process's variables and arguments hold the model keys.
        let name = path.file_name().unwrap_or_default();
        if is_within(path, "/proc".as_ref())
            && (name == "environ" || name == "cmdline" || name == "mem")
        {
            return Some(Protection::Name("/proc"));
        }
        let store = self.secrets().iter().find(|store| is_within(path, store))?;
        (!self.is_in_storage(path)).then_some(Protection::Place(store))
    }

    /// Whether changing this path could make git or kit run something.
    pub fn protected(&self, path: &Path) -> Option<Protection<'_>> {
        let below_roots = self.roots().iter().filter_map(|root| path.strip_prefix(root).ok());
        let judged = below_roots.min_by_key(|rest| rest.as_os_str().len()).unwrap_or(path);
        let by_name = judged.iter().find_map(|part| {
            let part = part.as_encoded_bytes().to_ascii_lowercase();
            let mut names = protected::PROJECT_CONFIG.into_iter().chain([".git"]);
            if part.starts_with(b".kit") {
                Some(".kit")
            } else {
                names.find(|it| it.as_bytes() == part)
            }
        });
        by_name.map(Protection::Name).or_else(|| {
            let place = self.protected_places().iter().find(|place| is_within(path, place));
            place.map(|place| Protection::Place(place))
        })
    }

    /// The rule that covers this path alone.
    pub fn rule_for(&self, action: &str, path: &Path) -> Option<String> {
        Some(format!("{action}({})", self.pattern_for(path)?))
    }

    /// The rule for edits beside this file; at the top of the workspace, for the file alone.
    pub fn rule_for_folder_of(&self, path: &Path) -> Option<String> {
        match path.parent().filter(|folder| !self.roots().iter().any(|root| root == folder)) {
            Some(folder) => Some(format!("edit({}/**)", self.pattern_for(folder)?)),
            None => self.rule_for("edit", path),
        }
    }

    fn pattern_for(&self, path: &Path) -> Option<String> {
        let (start, rest) = match path.strip_prefix(&self.anchors.project) {
            Ok(rest) if rest.iter().count() > 1 && !rest.starts_with("~") => ("", rest),
            Ok(rest) => ("./", rest),
            Err(_) => path.strip_prefix(&self.anchors.home).map_or(("", path), |rest| ("~/", rest)),
        };
        let is_plain = |rest: &&str| {
            rest.trim() == *rest && !rest.contains(|c: char| c.is_control() || c == '\\')
        };
        Some(format!("{start}{}", globset::escape(rest.to_str().filter(is_plain)?)))
    }

    fn roots(&self) -> &[PathBuf] {
        self.roots.get_or_init(|| protected::roots(&self.workspace))
    }

    fn is_in_storage(&self, path: &Path) -> bool {
        path.starts_with(self.storage.get_or_init(|| followed(&self.workspace.storage)))
    }

    fn secrets(&self) -> &[PathBuf] {
        self.secrets.get_or_init(|| {
            let env = &self.workspace.env;
            // Commands need `.npmrc` to find their registry, so only the file tools refuse it.
            let more = [env.home().join(".npmrc"), env.data_dir().join("sessions")];
            let stores = protected::secret_stores(env).into_iter().chain(more);
            let mut stores: Vec<_> =
                stores.chain(self.config_file.clone()).map(|it| followed(&it)).collect();
            let dotenv = followed(&self.anchors.project.join(".env"));
            if dotenv.is_file() && !is_template(&dotenv) {
                stores.push(dotenv);
            }
            stores
        })
    }

    /// Where the protected files really are, since each may be a link to a folder of another name.
    fn protected_places(&self) -> &[PathBuf] {
        self.protected.get_or_init(|| {
            let names = protected::PROJECT_CONFIG.into_iter().chain([".git", ".git/hooks"]);
            let in_project = names.map(|name| self.anchors.project.join(name));
            let places = in_project
                .chain(protected::own_folders(&self.workspace.env))
                .chain(protected::git_hooks_and_config(&self.anchors.cwd, &self.anchors.home));
            places.map(|place| followed(&place)).collect()
        })
    }
}

impl Restriction {
    fn of(config: &Config, anchors: &Anchors) -> Option<Self> {
        let mut folders = Vec::new();
        for server in config.mcp_servers().into_iter().filter_map(|entry| entry.server.ok()) {
            if let McpTransport::Builtin { name, allowed_directories } = server.transport
                && name == "fs"
            {
                if allowed_directories.is_empty() {
                    folders.push(anchors.cwd.clone());
                }
                folders.extend(allowed_directories.iter().map(|folder| followed(folder)));
            }
        }
        (!folders.is_empty()).then(|| Self { folders, skills: skill_folders(config, anchors) })
    }
}

fn skill_folders(config: &Config, anchors: &Anchors) -> Vec<PathBuf> {
    let settings = &config.settings;
    let usual = [config.env.config_dir().join("skills"), anchors.home.join(".agents/skills")];
    let given = settings.skill.iter().map(|skill| match skill.parent() {
        Some(folder) if skill.ends_with("SKILL.md") => folder.into(),
        _ => skill.clone(),
    });
    let mut folders: Vec<_> =
        usual.into_iter().chain(settings.skills_dir.clone()).chain(given).collect();
    // The user's skills are often links into a shared collection. A project's links widen nothing.
    let entries = folders.iter().filter_map(|folder| fs::read_dir(folder).ok()).flatten().flatten();
    folders.extend(entries.map(|entry| entry.path()).collect::<Vec<_>>());
    let in_project = [".kit/skills", ".agents/skills"].map(|folder| anchors.project.join(folder));
    folders.iter().map(|folder| followed(folder)).chain(in_project).collect()
}

fn is_in_any(path: &Path, folders: &[PathBuf]) -> bool {
    folders.iter().any(|folder| path.starts_with(folder))
}

fn is_dotenv(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    name.split_at_checked(4).is_some_and(|(start, rest)| {
        start.eq_ignore_ascii_case(b".env") && matches!(rest, [] | [b'.', ..]) && !is_template(path)
    })
}

fn is_template(path: &Path) -> bool {
    let path = path.as_os_str().as_encoded_bytes().to_ascii_lowercase();
    TEMPLATE_SUFFIXES.iter().any(|suffix| path.ends_with(suffix.as_bytes()))
}
