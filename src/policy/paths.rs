//! Where paths really lead, and the patterns that rules match them with.

use std::fs;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use globset::{Glob, GlobBuilder, GlobMatcher};

use crate::base::{Environment, files, text};
use crate::workspace::Workspace;

const MAX_LINKS: usize = 40;
const MAX_PATH_BYTES: usize = 4096;
const GLOB_CHARACTERS: [char; 5] = ['*', '?', '[', '{', '\\'];

/// Where `path` really leads from the session's folder, through `~`, `..` and every link,
/// whether or not it exists.
pub fn resolve(workspace: &Workspace, path: impl AsRef<Path>) -> Result<PathBuf> {
    follow(&workspace.env.absolute(path, &workspace.cwd))
}

/// The folder that rules and trust are recorded for. A repository of dotfiles in the home folder
/// does not make one project of everything below it.
pub fn project_of(cwd: &Path, env: &Environment) -> PathBuf {
    let root = files::project_root(cwd);
    let resolved = followed(root);
    if root != cwd && followed(&env.home()).starts_with(&resolved) {
        followed(cwd)
    } else {
        resolved
    }
}

/// Resolves every link and `..` in an absolute path, whether or not its end exists.
pub(super) fn follow(path: &Path) -> Result<PathBuf> {
    let bytes = path.as_os_str().as_encoded_bytes();
    ensure!(bytes.len() <= MAX_PATH_BYTES, "the path is longer than {MAX_PATH_BYTES} bytes");
    ensure!(!bytes.contains(&0), "the path holds a NUL character");
    let mut reached = PathBuf::new();
    walk(&mut reached, path, &mut 0).with_context(|| {
        format!("cannot follow {}", text::one_line(&path.to_string_lossy(), 200))
    })?;
    Ok(reached)
}

/// Like [`follow`], but a path that cannot be followed is returned as it is.
pub(super) fn followed(path: &Path) -> PathBuf {
    follow(path).unwrap_or_else(|_| path.into())
}

fn walk(reached: &mut PathBuf, path: &Path, links: &mut usize) -> Result<()> {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = reached.pop(),
            Component::RootDir | Component::Prefix(_) => reached.push(component),
            Component::Normal(name) => {
                reached.push(name);
                match fs::read_link(&reached) {
                    Ok(target) => {
                        *links += 1;
                        ensure!(*links <= MAX_LINKS, "its links form a loop");
                        reached.pop();
                        walk(reached, &target, links)?;
                    }
                    Err(error) if error.kind() == ErrorKind::InvalidFilename => Err(error)?,
                    Err(_) => {}
                }
            }
        }
    }
    Ok(())
}

/// Whether one resolved path is or lies in another, in any letter case, as on macOS.
pub(super) fn is_within(path: &Path, folder: &Path) -> bool {
    let (path, folder) =
        (path.as_os_str().as_encoded_bytes(), folder.as_os_str().as_encoded_bytes());
    path.split_at_checked(folder.len()).is_some_and(|(start, rest)| {
        (rest.first().is_none_or(|next| *next == b'/') || folder == b"/")
            && start.eq_ignore_ascii_case(folder)
    })
}

/// The resolved folders that patterns start from.
#[derive(Default)]
pub(super) struct Anchors {
    pub project: PathBuf,
    pub cwd: PathBuf,
    pub home: PathBuf,
}

/// A path pattern as in `.gitignore`: a bare name matches at any depth, and a folder covers all
/// that it holds.
pub(super) struct PathPattern {
    /// The folders, or the one file, that the pattern spells out.
    pub bases: Vec<PathBuf>,
    /// The rest of the pattern, from its first wildcard on.
    glob: Option<Glob>,
    /// Where the project's own file of a bare name leads, since paths are judged resolved.
    linked: Option<PathBuf>,
    matcher: OnceLock<GlobMatcher>,
    restricts: bool,
}

impl PathPattern {
    /// A pattern that `restricts` is read as widely as it could be meant, and any other narrowly.
    pub fn new(pattern: &str, anchors: &Anchors, restricts: bool) -> Result<Self> {
        let pattern = if pattern == "/" { pattern } else { pattern.trim_end_matches('/') };
        let is_bare = !pattern.contains('/') && !matches!(pattern, "~" | "." | "..");
        let (literal, rest) = match pattern.find(GLOB_CHARACTERS) {
            _ if is_bare => ("", pattern),
            Some(at) => pattern.split_at(text::head(pattern, at).rfind('/').map_or(0, |it| it + 1)),
            None => (pattern, ""),
        };
        ensure!(!rest.split('/').any(|part| part == ".."), "`..` cannot follow a wildcard");
        // The folder itself is covered too, so that it cannot be listed.
        let rest = if rest == "**" && !literal.is_empty() { "" } else { rest };
        let rest = rest.strip_suffix("/**").unwrap_or(rest);
        let rest = if is_bare && rest != "**" { format!("**/{rest}") } else { rest.into() };
        let build =
            || GlobBuilder::new(&rest).literal_separator(true).case_insensitive(restricts).build();
        let glob = (!rest.is_empty())
            .then(build)
            .transpose()
            .map_err(|it| anyhow::anyhow!("{}", it.kind()))?;

        let from = |folder: &Path| match Path::new(literal).strip_prefix("~") {
            Ok(rest) => anchors.home.join(rest),
            Err(_) => folder.join(literal),
        };
        let bases = if !restricts {
            // A repository's links must not stretch what the user allowed.
            let base = without_dots(&from(&anchors.project));
            let is_in_project =
                base.starts_with(&anchors.project) && anchors.project != anchors.home;
            vec![if is_in_project { base } else { followed(&base) }]
        } else if literal.is_empty() && rest.starts_with("**/") {
            vec!["/".into()]
        } else {
            let mut bases = vec![followed(&from(&anchors.project)), followed(&from(&anchors.cwd))];
            bases.dedup();
            bases
        };
        let linked = (restricts && is_bare).then(|| followed(&anchors.project.join(pattern)));
        Ok(Self { bases, glob, linked, matcher: OnceLock::new(), restricts })
    }

    pub fn matches(&self, path: &Path) -> bool {
        let holds = |base: &&PathBuf| {
            if self.restricts { is_within(path, base) } else { path.starts_with(base) }
        };
        let matches_below = |base: &PathBuf| {
            let Some(glob) = &self.glob else { return true };
            let matcher = self.matcher.get_or_init(|| glob.compile_matcher());
            let mut rest = path.components();
            for _ in base.components() {
                rest.next();
            }
            rest.as_path().ancestors().any(|it| !it.as_os_str().is_empty() && matcher.is_match(it))
        };
        self.bases.iter().filter(holds).any(matches_below)
            || self.linked.iter().any(|it| holds(&it))
    }
}

/// `path` without its `.` and `..`, whatever links it holds.
pub fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => _ = plain.pop(),
            other => plain.push(other),
        }
    }
    plain
}
