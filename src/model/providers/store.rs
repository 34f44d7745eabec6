//! The file of stored keys and sign-ins.

use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::provider::{ANTHROPIC, COPILOT, OPENAI};
use crate::base::{Environment, files};

/// These providers have a field at the top of the file. The rest are under `providers`.
const OWN_FIELDS: [(&str, &str); 3] =
    [(ANTHROPIC, "anthropic"), (OPENAI, "openai"), (COPILOT, "copilot")];
const OTHERS: &str = "providers";
const REGISTRATION: &str = "chatgpt_registration";

/// Kept as plain JSON, so that a change preserves whatever else the file holds.
#[derive(Default)]
pub struct Store(Map<String, Value>);

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum StoredKey {
    ApiKey { api_key: String },
    Oauth(Tokens),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Tokens {
    /// Required: a sign-in without one was made in another product's name, and is not ours to use.
    pub client_id: String,
    pub access_token: String,
    pub refresh_token: Option<String>,
    /// Seconds since 1970.
    pub expires_at: Option<i64>,
}

/// How OpenAI knows this installation. It outlasts a sign-out.
#[derive(Serialize, Deserialize)]
pub struct Registration {
    pub host_id: String,
    pub client_id: String,
}

/// The store, while no other process can change it.
pub struct LockedStore {
    pub store: Store,
    path: PathBuf,
    _lock: File,
}

impl StoredKey {
    /// What a request carries.
    pub fn secret(&self) -> &str {
        match self {
            Self::ApiKey { api_key } => api_key.trim(),
            Self::Oauth(tokens) => &tokens.access_token,
        }
    }
}

impl Store {
    pub fn path(env: &Environment) -> PathBuf {
        env.credentials_dir().join("credentials.json")
    }

    pub fn read(env: &Environment) -> Result<Self> {
        let path = Self::path(env);
        let Some(text) = files::read_text(&path)?.filter(|text| !text.trim().is_empty()) else {
            return Ok(Self::default());
        };
        let damaged = || format!("{} is damaged; mend or delete it", path.display());
        // Parsing to a `Value` first keeps the file's content out of the error.
        match serde_json::from_str(&text).with_context(damaged)? {
            Value::Object(fields) => Ok(Self(fields)),
            _ => None.with_context(damaged),
        }
    }

    /// Waits for the lock, then reads.
    pub fn lock(env: &Environment) -> Result<LockedStore> {
        let path = Self::path(env);
        let lock = files::lock(&path)?;
        Ok(LockedStore { store: Self::read(env)?, path, _lock: lock })
    }

    pub fn get(&self, provider: &str) -> Option<StoredKey> {
        let entry = match own_field(provider) {
            Some(field) => self.0.get(field)?,
            None => self.0.get(OTHERS)?.get(provider)?,
        };
        StoredKey::deserialize(entry).ok().filter(|stored| !stored.secret().is_empty())
    }

    pub fn set(&mut self, provider: &str, stored: &StoredKey) {
        if let Some(field) = own_field(provider) {
            self.0.insert(field.into(), json!(stored));
            return;
        }
        let others = self.0.entry(OTHERS).or_insert(Value::Null);
        if !others.is_object() {
            *others = json!({});
        }
        others[provider] = json!(stored);
    }

    /// Returns whether there was anything to remove.
    pub fn remove(&mut self, provider: &str) -> bool {
        let removed = match own_field(provider) {
            Some(field) => self.0.shift_remove(field),
            None => {
                self.0.get_mut(OTHERS).and_then(|it| it.as_object_mut()?.shift_remove(provider))
            }
        };
        removed.is_some()
    }

    pub fn registration(&self) -> Option<Registration> {
        Registration::deserialize(self.0.get(REGISTRATION)?).ok()
    }

    pub fn register(&mut self, registration: &Registration) {
        self.0.insert(REGISTRATION.into(), json!(registration));
    }

    /// Every key and token in the file, whether or not kit can use it.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        let others = self.0.get(OTHERS).and_then(Value::as_object).into_iter().flatten();
        let entries = self.0.iter().chain(others).filter_map(|(_, entry)| entry.as_object());
        let is_secret = |field: &str| field.ends_with("_key") || field.ends_with("_token");
        entries
            .flatten()
            .filter(move |(field, _)| is_secret(field))
            .filter_map(|(_, it)| it.as_str())
    }
}

impl LockedStore {
    pub fn save(self) -> Result<()> {
        files::write_private(&self.path, format!("{:#}\n", Value::Object(self.store.0)))
    }
}

fn own_field(provider: &str) -> Option<&'static str> {
    OWN_FIELDS.iter().find(|(id, _)| *id == provider).map(|(_, field)| *field)
}
