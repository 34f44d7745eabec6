//! Extensions installed from git. A package is a folder with a record and the repository's files.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use tokio::io::AsyncReadExt;

use super::check_syntax;
use super::discover::lua_files;
use crate::base::{Environment, files, text};
use crate::customize::front_matter::entries;
use crate::workspace::process::{self, Program};

const RECORD: &str = "installed.json";
const FILES: &str = "files";

/// A folder of packages.
pub struct PackageStore(PathBuf);

pub struct Package {
    folder: PathBuf,
    pub record: Record,
}

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub url: String,
    /// The branch, tag or commit that was asked for.
    pub revision: Option<String>,
    pub commit: String,
    /// The names of the files that the user chose.
    pub extensions: Vec<String>,
}

/// A package that has been fetched, and is not installed yet. Dropping it leaves no trace.
pub struct StagedPackage {
    pub package: Package,
    staging: TempDir,
}

impl PackageStore {
    pub fn of_user(env: &Environment) -> Self {
        Self(env.data_dir().join("git"))
    }

    pub fn of_project(root: &Path) -> Self {
        Self(root.join(".kit/git"))
    }

    pub fn packages(&self) -> impl Iterator<Item = Result<Package>> {
        let folders =
            entries(&self.0).into_iter().filter(|it| it.is_dir() && is_covered_by_trust(it));
        folders.map(Package::read)
    }

    /// Where the package of this name, or from this address, belongs.
    pub fn folder_for(&self, target: &str) -> Result<PathBuf> {
        let path = target.trim_end_matches("/.git").trim_end_matches('/');
        let name = path.rsplit(['/', ':']).next().unwrap_or(path).trim_end_matches(".git");
        let destination = self.0.join(name);
        ensure!(
            !name.is_empty() && !name.starts_with('.') && is_covered_by_trust(&destination),
            "{target} does not end in a name that a package can have"
        );
        Ok(destination)
    }

    /// Runs nothing of the repository's: no hook, submodule, link or Lua.
    pub async fn fetch(
        &self,
        url: &str,
        revision: Option<&str>,
        env: &Environment,
    ) -> Result<StagedPackage> {
        let staging = self.staging()?;
        let folder = staging.path().join("new");
        fs::create_dir_all(folder.join(FILES))?;
        let git = async |arguments: &[&str]| git(arguments, staging.path(), env).await;
        git(&["init", "--quiet", "--template="]).await?;
        let fetch = ["fetch", "--quiet", "--depth=1", "--", url, revision.unwrap_or("HEAD")];
        git(&fetch).await.with_context(|| format!("cannot fetch {url}"))?;
        git(&["checkout", "--quiet", "--detach", "FETCH_HEAD"]).await?;
        let commit = git(&["rev-parse", "HEAD"]).await?;
        let revision = revision.map(String::from);
        let record = Record { url: url.into(), revision, commit, extensions: Vec::new() };
        Ok(StagedPackage { package: Package { folder, record }, staging })
    }

    pub fn remove(&self, destination: &Path) -> Result<()> {
        let staging = self.staging()?;
        fs::rename(destination, staging.path().join("old"))
            .with_context(|| format!("cannot remove {}", destination.display()))
    }

    /// Hidden, and beside the packages, so that one rename moves a whole package in or out.
    fn staging(&self) -> Result<TempDir> {
        fs::create_dir_all(&self.0)
            .and_then(|()| tempfile::tempdir_in(&self.0))
            .with_context(|| format!("cannot write to {}", self.0.display()))
    }
}

impl Package {
    pub fn read(folder: PathBuf) -> Result<Self> {
        let path = folder.join(RECORD);
        let damaged = || {
            format!(
                "{} is missing or damaged; uninstall the package, and install it again",
                path.display()
            )
        };
        let text = files::read_text(&path)?.with_context(damaged)?;
        Ok(Self { record: serde_json::from_str(&text).with_context(damaged)?, folder })
    }

    /// The chosen extensions. A record selects among the package's files, and can name no others.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.offered().filter(|file| self.record.extensions.contains(&file_name(file)))
    }

    pub fn offered_names(&self) -> Vec<String> {
        self.offered().map(|file| file_name(&file)).collect()
    }

    pub fn origin(&self) -> String {
        format!("{} at {}", self.record.url, text::head(&self.record.commit, 12))
    }

    fn offered(&self) -> impl Iterator<Item = PathBuf> {
        let top = self.folder.join(FILES);
        lua_files(&Some(top.join("extensions")).filter(|it| it.is_dir()).unwrap_or(top))
    }
}

impl StagedPackage {
    /// If this fails, whatever was at `destination` is still there.
    pub fn install(&self, destination: &Path) -> Result<()> {
        let Package { folder, record } = &self.package;
        self.package.files().try_for_each(|file| check_syntax(&file))?;
        fs::write(folder.join(RECORD), serde_json::to_string_pretty(record)? + "\n")?;
        let old = self.staging.path().join("old");
        let replace = || {
            if destination.exists() {
                fs::rename(destination, &old)?;
            }
            fs::rename(folder, destination).inspect_err(|_| drop(fs::rename(&old, destination)))
        };
        replace().with_context(|| format!("cannot write {}", destination.display()))
    }
}

/// A project's trust does not look into `node_modules`, so nothing may load from there.
fn is_covered_by_trust(folder: &Path) -> bool {
    !folder.ends_with("node_modules")
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

/// Git's own files stay out of the package, so that a project can commit it.
async fn git(arguments: &[&str], staging: &Path, env: &Environment) -> Result<String> {
    let settings = ["core.hooksPath=/dev/null", "core.symlinks=false", "protocol.ext.allow=never"];
    let settings = settings.into_iter().flat_map(|setting| ["-c", setting]);
    let argv = ["git"].into_iter().chain(settings).chain(arguments.iter().copied());
    let within = |path: &str| staging.join(path).display().to_string();
    let variables = [
        ("GIT_DIR", within("git")),
        ("GIT_INDEX_FILE", within("git/index")),
        ("GIT_WORK_TREE", within(&format!("new/{FILES}"))),
        ("GIT_TERMINAL_PROMPT", "0".into()),
        ("GIT_LFS_SKIP_SMUDGE", "1".into()),
    ];
    let program = Program {
        argv: argv.map(String::from).collect(),
        env: variables.map(|(name, value)| (name.into(), value)).into(),
        cwd: Some(staging.into()),
    };
    let mut child = process::spawn(program, env)?;
    let (mut stdout, mut stderr) =
        child.stdout.take().zip(child.stderr.take()).context("no pipes")?;
    let (mut printed, mut errors) = (Vec::new(), Vec::new());
    tokio::try_join!(stdout.read_to_end(&mut printed), stderr.read_to_end(&mut errors))?;
    let errors = files::decode(&errors);
    ensure!(child.wait().await?.success(), "{}", text::printable(errors.trim()));
    Ok(files::decode(&printed).trim().into())
}
