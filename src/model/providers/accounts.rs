//! Which providers the user has a key to, and adding and removing those keys.

use anyhow::{Result, ensure};

use super::provider::{self, Kind, OPENAI, Provider};
use super::store::{Store, StoredKey};
use super::{Credential, Models, SignIn, sign_in};

const MAX_KEY: usize = 16 << 10;

pub struct ProviderStatus {
    pub id: String,
    pub name: String,
    /// `None` if it is not connected.
    pub key: Option<KeySource>,
    /// The variables that may hold its key.
    pub variables: Vec<String>,
    /// How to connect it without a key.
    pub sign_in: Option<SignIn>,
    /// It is one of the few that a short menu offers.
    pub featured: bool,
}

#[derive(Clone, PartialEq)]
pub enum KeySource {
    Stored,
    SignedIn,
    Variable(String),
}

#[derive(Clone, Copy)]
pub struct Accounts<'a> {
    pub(super) models: &'a Models,
}

impl<'a> Accounts<'a> {
    /// The providers that take a key, best known first.
    pub fn providers(self) -> Vec<ProviderStatus> {
        let store = self.models.stored_keys();
        let reachable = self.models.all_providers().filter(|provider| provider.has_address());
        reachable.map(|provider| self.status_of(provider, &store)).collect()
    }

    /// One of [`Self::providers`], by any of its names.
    pub fn status(self, provider: &str) -> Result<ProviderStatus> {
        let provider = self.provider_with_address(provider)?;
        Ok(self.status_of(provider, &Store::read(&self.models.config.env)?))
    }

    /// The ids and names of the catalogue's providers that speak none of kit's wires.
    pub fn unsupported_providers(self) -> Vec<(&'a str, &'a str)> {
        let unsupported =
            self.models.all_providers().filter(|it| it.kind == Kind::Hosted && !it.has_address());
        unsupported.map(|provider| (provider.id, provider.name)).collect()
    }

    /// Fails if the file of stored keys is damaged. The lists above treat such a file as empty.
    pub fn check_store(self) -> Result<()> {
        Store::read(&self.models.config.env).map(drop)
    }

    pub fn store_key(self, provider: &str, key: &str) -> Result<()> {
        let id = self.provider_with_address(provider)?.id;
        let key = key.trim();
        ensure!(!key.is_empty(), "the key is empty");
        ensure!(key.len() <= MAX_KEY, "the key is longer than the limit of {} KiB", MAX_KEY >> 10);
        ensure!(
            key.bytes().all(|byte| byte.is_ascii_graphic()),
            "the key has a space or a special character in it; copy it again"
        );
        let mut locked = Store::lock(&self.models.config.env)?;
        locked.store.set(id, &StoredKey::ApiKey { api_key: key.into() });
        locked.save()
    }

    /// Forgets the stored key or sign-in of `provider`, or else of the preferred model's provider.
    /// Returns a sentence that says what happened.
    pub async fn log_out(self, provider: Option<&str>) -> Result<String> {
        let in_use = || Some(self.models.locate(&self.models.preferred()?).ok()?.0.id);
        let Some(given) = provider.or_else(in_use) else {
            return Ok("No provider is connected.".into());
        };
        // A provider that has left the config may have left its key behind.
        let known = self.models.provider(given);
        let (id, name) = known.as_ref().map_or((given, given), |it| (it.id, it.name));
        let mut locked = Store::lock(&self.models.config.env)?;
        let stored = locked.store.get(id);
        if !locked.store.remove(id) {
            let remark = self.variable_notice(known?);
            return Ok(format!("Nothing is stored for {name}.{remark}"));
        }
        locked.save()?;

        let mut outcome = format!("Logged out of {name}.");
        if let (OPENAI, Some(StoredKey::Oauth(tokens))) = (id, stored)
            && let Err(error) =
                sign_in::chatgpt::revoke(&self.models.config.network(), &tokens).await
        {
            outcome += &format!(" The sign-in was deleted here, but not revoked: {error:#}.");
        }
        if let Ok(provider) = known {
            outcome += &self.variable_notice(provider);
        }
        Ok(outcome)
    }

    /// The stored key, or else the one in the environment.
    pub(super) fn key(self, provider: Provider, store: &Store) -> Option<(Credential, KeySource)> {
        if !provider.has_address() {
            return None;
        }
        Some(match store.get(provider.id) {
            Some(StoredKey::Oauth(_)) if provider.id == OPENAI => {
                (Credential::ChatGpt(self.models.config.network()), KeySource::SignedIn)
            }
            Some(StoredKey::Oauth(tokens)) => {
                (Credential::key(&tokens.access_token), KeySource::SignedIn)
            }
            Some(key) => (Credential::key(key.secret()), KeySource::Stored),
            None => {
                let (variable, key) = self.key_in_environment(provider)?;
                (Credential::key(key), KeySource::Variable(variable.into()))
            }
        })
    }

    /// The providers whose models kit offers without the user naming them.
    pub(super) fn offered_providers(self) -> impl Iterator<Item = Provider<'a>> {
        let store = self.models.stored_keys();
        self.models.all_providers().filter(move |provider| match self.key(*provider, &store) {
            Some((_, KeySource::Variable(name))) => !provider::is_general_credential(&name),
            key => key.is_some() || provider.kind == Kind::Configured,
        })
    }

    fn key_in_environment<'p>(self, provider: Provider<'p>) -> Option<(&'p str, &'a str)> {
        provider.key_variables().find_map(|name| Some((name, self.models.config.env.get(name)?)))
    }

    fn variable_notice(self, provider: Provider) -> String {
        let remark = |(name, _)| format!(" Its key in {name} is still in use.");
        self.key_in_environment(provider).map(remark).unwrap_or_default()
    }

    fn provider_with_address(self, id: &str) -> Result<Provider<'a>> {
        let provider = self.models.provider(id)?;
        ensure!(
            provider.has_address(),
            "kit has no address for `{}`, so it keeps no key; add your server with `kit connect`",
            provider.id
        );
        Ok(provider)
    }

    fn status_of(self, provider: Provider, store: &Store) -> ProviderStatus {
        let is_hosted = provider.kind == Kind::Hosted;
        ProviderStatus {
            id: provider.id.into(),
            name: provider.name.into(),
            key: self.key(provider, store).map(|(_, source)| source),
            variables: provider.key_variables().map(Into::into).collect(),
            sign_in: SignIn::of(provider.id).filter(|_| is_hosted),
            featured: is_hosted && provider::built_in(provider.id).is_some(),
        }
    }
}
