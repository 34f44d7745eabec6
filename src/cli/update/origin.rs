//! How this program was installed, from the records that installers keep.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

use crate::base::{Environment, files};

#[expect(clippy::large_enum_variant, reason = "only one is ever made")]
pub enum Origin {
    Cargo(CargoInstall),
    Release(Release),
}

pub struct CargoInstall {
    /// The folder that holds `bin`.
    pub root: PathBuf,
    pub source: Source,
    pub options: Options,
}

pub enum Source {
    /// `reference` is the `branch`, `tag` or `rev` that was asked for, and its value.
    Git {
        url: Url,
        reference: Option<(String, String)>,
        commit: String,
    },
    Folder(PathBuf),
    /// Holds the address of the registry's index.
    Registry(String),
}

/// An entry of cargo's `.crates2.json`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Options {
    bins: Vec<String>,
    pub features: Vec<String>,
    pub all_features: bool,
    pub no_default_features: bool,
    pub profile: Option<String>,
}

/// An installation by cargo-dist's installer, as its receipt describes it.
pub struct Release {
    /// `owner/name`, on GitHub.
    pub repository: String,
    /// The program that the installer put beside kit.
    pub updater: PathBuf,
}

impl Origin {
    /// `None` if no installer's record names the running program's folder.
    pub fn of_this_program(env: &Environment) -> Result<Option<Self>> {
        let program = std::env::current_exe().and_then(|path| path.canonicalize());
        let program = program.context("cannot find kit's own program")?;
        let Some(folder) = program.parent() else { return Ok(None) };
        let (cargo_file, receipt) =
            (folder.with_file_name(".crates2.json"), env.config_dir().join("kit-receipt.json"));
        let by_cargo = cargo_install(&cargo_file, folder)?.map(Self::Cargo);
        let by_release = release(&receipt, folder)?.map(Self::Release);
        // Either installer can overwrite the other's binary and leave its record, so the newer wins.
        let written = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
        let is_cargo_later = written(&cargo_file) > written(&receipt);
        Ok(if is_cargo_later { by_cargo.or(by_release) } else { by_release.or(by_cargo) })
    }

    /// The source of the running version, as `URL#REVISION`.
    pub fn git_source(&self) -> Option<String> {
        match self {
            Self::Cargo(CargoInstall { source: Source::Git { url, commit, .. }, .. }) => {
                Some(format!("{url}#{commit}"))
            }
            Self::Cargo(_) => None,
            Self::Release(Release { repository, .. }) => {
                Some(format!("https://github.com/{repository}#v{}", super::VERSION))
            }
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Release(release) => write!(f, "a release of {}", release.repository),
            Self::Cargo(install) => match &install.source {
                // The whole address could hold a password.
                Source::Git { url, .. } => {
                    write!(f, "built from {}{}", url.host_str().unwrap_or_default(), url.path())
                }
                Source::Folder(path) => write!(f, "built from {}", path.display()),
                Source::Registry(_) => write!(f, "built from a cargo registry"),
            },
        }
    }
}

fn cargo_install(file: &Path, folder: &Path) -> Result<Option<CargoInstall>> {
    #[derive(Deserialize)]
    struct Records {
        installs: BTreeMap<String, Options>,
    }
    let Some(root) = folder.parent().filter(|_| folder.ends_with("bin")) else { return Ok(None) };
    let mut installs = read::<Records>(file)?.into_iter().flat_map(|records| records.installs);
    Ok(installs.find_map(|(package, options)| {
        // As in `kit 0.1.0 (git+URL?branch=NAME#COMMIT)`.
        let (_, source) = package.strip_prefix("kit ")?.strip_suffix(')')?.split_once(" (")?;
        let source = Source::parse(source).filter(|_| options.bins.iter().any(|it| it == "kit"))?;
        Some(CargoInstall { root: root.into(), source, options })
    }))
}

impl Source {
    fn parse(text: &str) -> Option<Self> {
        let (kind, url) = text.split_once('+')?;
        let mut url = Url::parse(url).ok()?;
        Some(match kind {
            "git" => {
                let commit = url.fragment()?.into();
                let reference = url.query_pairs().into_owned().next();
                url.set_fragment(None);
                url.set_query(None);
                Self::Git { url, reference, commit }
            }
            "path" => Self::Folder(url.to_file_path().ok()?),
            "registry" => Self::Registry(url.into()),
            _ => Self::Registry(text.into()),
        })
    }
}

fn release(file: &Path, folder: &Path) -> Result<Option<Release>> {
    #[derive(Deserialize)]
    struct Receipt {
        install_prefix: PathBuf,
        source: Repository,
    }
    #[derive(Deserialize)]
    struct Repository {
        owner: String,
        name: String,
    }
    let Some(Receipt { install_prefix, source }) = read(file)? else { return Ok(None) };
    let is_this_one =
        install_prefix.canonicalize().is_ok_and(|it| it == folder || it.join("bin") == folder);
    let repository = format!("{}/{}", source.owner, source.name);
    Ok(is_this_one.then(|| Release { repository, updater: folder.join("kit-update") }))
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let text = files::read_text(path)?.filter(|text| !text.trim().is_empty());
    let parsed = text.map(|text| serde_json::from_str(&text)).transpose();
    parsed.with_context(|| format!("{} is damaged; install kit again", path.display()))
}
