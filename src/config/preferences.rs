//! The one config file that kit writes itself, so that the user's own keep their comments.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, bail};
use serde_json::{Map, Value};

use super::{Document, same_name};
use crate::base::{Environment, files};

pub fn preferences_file(env: &Environment) -> PathBuf {
    env.config_dir().join("preferences.yml")
}

/// Remembers a choice such as `model`, `thinking-level` or `theme` for later sessions.
pub fn save_preference(env: &Environment, key: &str, value: &str) -> Result<()> {
    let change = |saved: &mut Map<String, Value>| {
        saved.retain(|written, _| written == key || !same_name(written, key));
        saved.insert(key.into(), value.into());
        Ok(())
    };
    update_preferences_and(env, change, || Ok(()))
}

/// Changes the saved settings under a lock, and then takes a `last_step`. If either fails, they
/// stay as they were.
pub fn update_preferences_and(
    env: &Environment,
    change: impl FnOnce(&mut Map<String, Value>) -> Result<()>,
    last_step: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let path = preferences_file(env);
    let _lock = files::lock(&path)?;
    let before = files::read_text(&path)?;
    let mut saved = match Document::parse(&path, before.clone().unwrap_or_default())?.value {
        Value::Object(saved) => saved,
        Value::Null => Map::new(),
        _ => bail!("{} holds no keys with values; correct or delete it", path.display()),
    };
    change(&mut saved)?;
    files::write_private(&path, serde_saphyr::to_string(&saved)?)?;
    last_step().or_else(|error| {
        match before {
            Some(text) => files::write_private(&path, text)?,
            None => fs::remove_file(&path)?,
        }
        Err(error)
    })
}
