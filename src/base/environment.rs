//! A set of environment variables, and the folders that they imply.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Each session has its own, so the engine never reads the process's.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Environment(Arc<BTreeMap<String, String>>);

impl Environment {
    /// Variables that are not UTF-8 cannot travel over ACP, and are left out.
    pub fn of_this_process() -> Self {
        std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect()
    }

    /// Fails if [`Self::of_this_process`] would leave out a variable that says where kit's files are.
    /// kit would then miss the user's settings and rules.
    pub fn check_folder_variables() -> Result<()> {
        for name in ["HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"] {
            ensure!(
                std::env::var_os(name).is_none_or(|path| path.to_str().is_some()),
                "the path in {name} is not UTF-8; rename the folder, or set {name} to another"
            );
        }
        Ok(())
    }

    /// An empty value counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn home(&self) -> PathBuf {
        self.get("HOME")
            .map(PathBuf::from)
            .or_else(std::env::home_dir)
            .unwrap_or_else(|| "/".into())
    }

    /// `~/.config`
    pub fn config_home(&self) -> PathBuf {
        self.xdg("XDG_CONFIG_HOME", ".config")
    }

    /// `~/.config/kit`
    pub fn config_dir(&self) -> PathBuf {
        self.config_home().join("kit")
    }

    /// `~/.config/.kit`
    pub fn credentials_dir(&self) -> PathBuf {
        self.config_home().join(".kit")
    }

    /// `~/.local/share/kit`
    pub fn data_dir(&self) -> PathBuf {
        self.xdg("XDG_DATA_HOME", ".local/share").join("kit")
    }

    /// `~/.cache/kit`
    pub fn cache_dir(&self) -> PathBuf {
        self.xdg("XDG_CACHE_HOME", ".cache").join("kit")
    }

    /// Where the daemon keeps its sockets.
    pub fn daemon_dir(&self) -> PathBuf {
        self.data_dir().join("daemon")
    }

    /// A path as a person writes it: `~/…`, absolute, or relative to `base`.
    pub fn absolute(&self, path: impl AsRef<Path>, base: &Path) -> PathBuf {
        match path.as_ref().strip_prefix("~") {
            Ok(rest) => self.home().join(rest),
            Err(_) => base.join(path),
        }
    }

    fn xdg(&self, variable: &str, default: &str) -> PathBuf {
        let set = self.get(variable).map(PathBuf::from).filter(|path| path.is_absolute());
        set.unwrap_or_else(|| self.home().join(default))
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Environment {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(Arc::new(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect()))
    }
}

/// Names only: values may be keys.
impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}
