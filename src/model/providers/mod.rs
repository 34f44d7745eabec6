//! Which providers and models there are, their addresses, and the user's keys to them.
//!
//! [`Models`] says which there are, from the configuration and the catalogue. [`Accounts`] manages
//! the keys, [`resolve`] makes one model ready to be asked, and [`servers`] asks local servers.

mod accounts;
mod catalogue;
mod credential;
mod llama_server;
mod options;
mod provider;
mod resolve;
mod secrets;
mod servers;
mod sign_in;
mod store;

use std::sync::{Arc, OnceLock};

pub use accounts::{Accounts, KeySource, ProviderStatus};
use anyhow::{Result, anyhow, ensure};
use catalogue::{Catalogue, Entry};
pub use catalogue::{THINKING_LEVELS, update_catalogue};
pub use credential::Credential;
use provider::{BUILT_IN, CUSTOM, Kind, LOCAL, Provider};
use secrets::Secrets;
pub use sign_in::SignIn;
use store::Store;

use super::{Failure, Model, ModelInfo, Price};
use crate::base::{Environment, text};
use crate::config::{Config, CustomModel, ForModel, Wire};

/// The guess for a model that nothing describes. If it is too large, an overflow corrects it.
const UNKNOWN_CONTEXT: u64 = 262_144;
const COMMON_THINKING_LEVELS: [&str; 3] = ["low", "medium", "high"];

/// Receives sentences that are meant for the user.
pub type Notify<'a> = &'a (dyn Fn(String) + Send + Sync);

/// The models that one configuration can reach.
pub struct Models {
    config: Arc<Config>,
    catalogue: OnceLock<Catalogue>,
    /// The variables that are set, of all that any provider takes a key from.
    key_variables: OnceLock<Vec<String>>,
}

impl Models {
    pub fn new(config: Arc<Config>) -> Self {
        Self { config, catalogue: OnceLock::new(), key_variables: OnceLock::new() }
    }

    pub fn accounts(&self) -> Accounts<'_> {
        Accounts { models: self }
    }

    pub fn secrets(&self) -> Secrets {
        Secrets::find(self)
    }

    /// The session's environment, less the model keys.
    pub fn child_environment(&self) -> Environment {
        let withheld = self.secrets().variables;
        self.config.env.iter().filter(|(name, _)| !withheld.iter().any(|it| it == name)).collect()
    }

    /// See [`resolve::Resolver::key`].
    pub fn key_for(&self, id: &str) -> Option<String> {
        resolve::Resolver::new(self, id, &drop).ok()?.key()
    }

    /// Prepares the model `id`, or else the preferred one, or else a local server's. `thinking`
    /// overrides the configured level. `notify` is told of substitutions and download progress.
    pub async fn resolve(
        &self,
        id: Option<&str>,
        thinking: Option<&str>,
        notify: Notify<'_>,
    ) -> Result<Model, Failure> {
        let id = match id.map(String::from).or_else(|| self.preferred()) {
            Some(id) => id,
            None => resolve::running_model(self, notify).await?,
        };
        Ok(resolve::Resolver::new(self, &id, notify)?.into_model(thinking).await?)
    }

    /// The configured model, or else the default of the first provider that has a key. No network.
    pub fn preferred(&self) -> Option<String> {
        if let Some(id) = self.configured_model() {
            return Some(self.locate(&id).map_or(id, |(provider, name)| join(provider, &name)));
        }
        let by_key = self.accounts().offered_providers().find_map(|it| self.default_model(it.id));
        by_key.or_else(|| self.custom_models_with_address().next())
    }

    /// The model that suits most people who have a key to `provider`.
    pub fn default_model(&self, provider: &str) -> Option<String> {
        let provider = self.provider(provider).ok()?;
        let name = match provider.default_model {
            Some(name) => self.resolve_alias(provider, name),
            None => self.current_models(provider).next()?.name,
        };
        Some(join(provider, &name))
    }

    /// What is known of a model without the network. An unknown name is accepted; an unknown
    /// provider is not.
    pub fn describe(&self, id: &str) -> Result<ModelInfo> {
        let (provider, name) = self.locate(id)?;
        Ok(self.entry(provider, &name).info)
    }

    /// The models that the user has a key or an address for. No network.
    pub fn usable(&self) -> Vec<ModelInfo> {
        let custom = self.custom_models_with_address().filter_map(|id| self.describe(&id).ok());
        let hosted = self.accounts().offered_providers().flat_map(|it| self.current_models(it));
        let mut models: Vec<_> = custom.chain(hosted).collect();

        if let Some(id) = self.configured_model()
            && let Ok((provider, name)) = self.locate(&id)
            && !models.iter().any(|it| it.provider == provider.id && it.name == name)
        {
            let given = self.settings_for(provider, &name);
            let is_reachable = given.url.is_some()
                || given.key.is_some()
                || !matches!(provider.kind, Kind::Hosted | Kind::Custom)
                || self.accounts().key(provider, &self.stored_keys()).is_some();
            if is_reachable {
                models.insert(0, self.entry(provider, &name).info);
            }
        }
        models
    }

    /// The current models of a provider, connected or not. Only a local server is asked.
    pub async fn offered_by(&self, provider: &str) -> Result<Vec<ModelInfo>> {
        let provider = self.provider(provider)?;
        Ok(match provider.kind {
            Kind::Server => servers::list_models(self, provider).await?,
            _ => self.current_models(provider).collect(),
        })
    }

    /// The models of running local servers that can call tools.
    pub async fn discover(&self) -> Vec<ModelInfo> {
        if self.config.settings.provider_url.is_some() {
            return Vec::new();
        }
        let known = BUILT_IN.iter().filter_map(|it| self.provider(it.id).ok());
        let local = Vec::from_iter(known.filter(|it| it.kind == Kind::Server));
        let listings = local.into_iter().map(|it| servers::list_models(self, it));
        futures::future::join_all(listings).await.into_iter().flatten().flatten().collect()
    }

    /// A damaged file counts as empty here; [`Accounts::check_store`] reports it.
    fn stored_keys(&self) -> Store {
        Store::read(&self.config.env).unwrap_or_default()
    }

    fn catalogue(&self) -> &Catalogue {
        self.catalogue.get_or_init(|| Catalogue::open(&self.config.env))
    }

    fn configured_model(&self) -> Option<String> {
        let settings = &self.config.settings;
        let local = settings.local.as_ref().map(|model| format!("{LOCAL}/{model}"));
        local.or_else(|| settings.model.clone())
    }

    fn custom_models_with_address(&self) -> impl Iterator<Item = String> {
        let models = self.config.settings.custom_models.iter();
        models.filter(|(_, it)| it.base_url.is_some()).map(|(name, _)| format!("{CUSTOM}/{name}"))
    }

    /// Built-in providers come first. One that the user configured hides any other of its id.
    fn all_providers(&self) -> impl Iterator<Item = Provider<'_>> {
        let configured = &self.config.settings.providers;
        let is_free = |it: &Provider| !configured.contains_key(it.id);
        let catalogued = self.catalogue().providers();
        let others = catalogued.filter(|it| provider::built_in(it.id).is_none()).filter(is_free);
        let own = configured.iter().map(|(id, entry)| Provider::configured(id, entry));
        BUILT_IN.iter().copied().filter(is_free).chain(own).chain(others)
    }

    fn provider(&self, id: &str) -> Result<Provider<'_>> {
        if let Some((id, entry)) = self.config.settings.providers.get_key_value(id) {
            return Ok(Provider::configured(id, entry));
        }
        let lowercase = id.trim().to_lowercase();
        let canonical = match lowercase.as_str() {
            "copilot" => provider::COPILOT,
            "gemini" => "google",
            other => other,
        };
        let found = provider::built_in(canonical).or_else(|| self.catalogue().provider(canonical));
        found.ok_or_else(|| {
            let advice = match text::nearest(id, self.all_providers().map(|it| it.id)) {
                Some(nearest) => format!("did you mean `{nearest}`?"),
                None => "`kit models --all` lists them, and `custom/NAME` with --provider-url \
                         reaches any other server"
                    .into(),
            };
            anyhow!("there is no provider `{}`; {advice}", text::one_line(id, 80))
        })
    }

    /// The provider of a model, and the name that the provider knows it by.
    fn locate(&self, id: &str) -> Result<(Provider<'_>, String)> {
        let (provider, name) = id.trim().split_once('/').unwrap_or((CUSTOM, id.trim()));
        let provider = self.provider(provider)?;
        ensure!(!name.is_empty(), "`{id}` names no model; write it as provider/name");
        Ok((provider, self.resolve_alias(provider, name)))
    }

    fn resolve_alias(&self, provider: Provider, name: &str) -> String {
        match provider.kind {
            Kind::Hosted => self.catalogue().resolve_alias(provider.id, name),
            Kind::Launched if name == "auto" => llama_server::model_for_this_machine().into(),
            _ => name.into(),
        }
    }

    /// What the configuration says of a model, under any of its names.
    fn settings_for(&self, provider: Provider, name: &str) -> ForModel {
        self.config.for_model_where(&|written| {
            self.locate(written).is_ok_and(|found| found.0.id == provider.id && found.1 == name)
        })
    }

    fn current_models(&self, provider: Provider) -> impl Iterator<Item = ModelInfo> + use<> {
        let settings = &self.config.settings;
        let describe = |name: &String| self.entry(provider, name);
        let entries = match provider.kind {
            Kind::Hosted => self.catalogue().models(provider.id),
            Kind::Custom => settings.custom_models.keys().map(describe).collect(),
            Kind::Configured => {
                let entry = settings.providers.get(provider.id);
                entry.iter().flat_map(|entry| &entry.models).map(describe).collect()
            }
            Kind::Server | Kind::Launched => Vec::new(),
        };
        entries.into_iter().filter(|entry| !entry.deprecated).map(|entry| entry.info)
    }

    fn entry(&self, provider: Provider, name: &str) -> Entry {
        if provider.kind == Kind::Hosted
            && let Some(entry) = self.catalogue().model(provider.id, name)
        {
            return entry;
        }
        let guess = ModelInfo {
            provider: provider.id.into(),
            name: name.into(),
            label: name.rsplit('/').next().unwrap_or(name).into(),
            context: match provider.wire {
                Wire::Ollama => servers::ollama_context(&self.config.env),
                _ => UNKNOWN_CONTEXT,
            },
            takes_images: true,
            thinking_levels: COMMON_THINKING_LEVELS.map(Into::into).into(),
            ..ModelInfo::default()
        };
        match self.custom_model(provider, name) {
            Some(custom) => custom_entry(custom, guess),
            None => Entry { info: guess, ..Entry::default() },
        }
    }

    fn custom_model(&self, provider: Provider, name: &str) -> Option<&CustomModel> {
        self.config.settings.custom_models.get(name).filter(|_| provider.kind == Kind::Custom)
    }
}

fn join(provider: Provider, name: &str) -> String {
    format!("{}/{name}", provider.id)
}

fn custom_entry(custom: &CustomModel, guess: ModelInfo) -> Entry {
    // The config counts in thousands of tokens.
    let (input, output) = (custom.cost.input * 1000.0, custom.cost.output * 1000.0);
    let price = Price { above: 0, input, output, cache_read: input, cache_write: input };
    let info = ModelInfo {
        label: custom.name.clone().unwrap_or(guess.label),
        context: custom.limit.context.filter(|tokens| *tokens > 0).unwrap_or(guess.context),
        max_output: custom.limit.output.filter(|tokens| *tokens > 0),
        takes_images: custom.attachment.unwrap_or(true),
        thinking_levels: if custom.reasoning { guess.thinking_levels } else { Vec::new() },
        prices: if input + output > 0.0 { vec![price] } else { Vec::new() },
        ..guess
    };
    Entry { info, fixed_sampling: custom.temperature == Some(false), ..Entry::default() }
}
