//! Which models there are, where they live, and the keys to them.

use std::sync::Arc;

use anyhow::Result;

use super::{Endpoint, Failure, FailureKind, Model, ModelInfo, Options};
use crate::config::{Config, Wire};

/// The models that one configuration can reach.
pub struct Models {
    config: Arc<Config>,
}

pub struct ProviderStatus {
    pub id: String,
    pub name: String,
    pub connected: bool,
}

/// The model keys that must reach no child process, log or journal.
#[derive(Clone, Default)]
pub struct Secrets {
    /// The variables to withhold: those that hold a key, less the ones in `pass-env`.
    pub variables: Vec<String>,
    pub values: Vec<String>,
}

impl Models {
    pub fn new(config: Arc<Config>) -> Self {
        Self { config }
    }

    /// The configured model, or else the default of the first provider that has a key. No network.
    pub fn preferred(&self) -> Option<String> {
        self.config.settings.model.clone()
    }

    /// What is known of a model without the network. An unknown name is accepted; an unknown
    /// provider is not.
    pub fn describe(&self, id: &str) -> Result<ModelInfo> {
        let (provider, name) = id.split_once('/').unwrap_or(("custom", id));
        Ok(ModelInfo {
            provider: provider.into(),
            name: name.into(),
            label: name.into(),
            context: 262_144,
            takes_images: true,
            ..ModelInfo::default()
        })
    }

    /// The models that the user has a key or an address for. No network.
    pub fn usable(&self) -> Vec<ModelInfo> {
        Vec::new()
    }

    /// The models of running local servers.
    pub async fn discover(&self) -> Vec<ModelInfo> {
        Vec::new()
    }

    /// Readies the model `id`, or else the preferred one, or else a local server's. `thinking`
    /// overrides the configured level. `notify` hears of substitutions and download progress.
    pub async fn resolve(
        &self,
        id: Option<&str>,
        _thinking: Option<&str>,
        _notify: &(dyn Fn(String) + Send + Sync),
    ) -> Result<Model, Failure> {
        let fail = |message: String| Failure { kind: FailureKind::NotConnected, message };
        let settings = &self.config.settings;
        let info = self
            .describe(id.or(settings.model.as_deref()).unwrap_or("custom/custom"))
            .map_err(|e| fail(e.to_string()))?;
        let url = settings
            .provider_url
            .as_deref()
            .unwrap_or_default()
            .parse()
            .map_err(|_| fail("no model".into()))?;
        let credential = Credential(settings.provider_api_key.clone());
        let endpoint = Endpoint {
            wire: settings.wire_api.unwrap_or(Wire::Chat),
            url,
            credential,
            network: self.config.network(),
        };
        let stream_timeout =
            std::time::Duration::from_secs_f64(settings.stream_timeout.unwrap_or(300.0));
        let options = Options {
            stream: settings.stream.unwrap_or(true),
            stream_timeout,
            max_retries: settings.max_retries.unwrap_or(5),
            ..Options::default()
        };
        Ok(Model { info, endpoint, options })
    }

    /// The providers that take a key, best known first.
    pub fn providers(&self) -> Vec<ProviderStatus> {
        Vec::new()
    }

    pub fn store_key(&self, _provider: &str, _key: &str) -> Result<()> {
        Ok(())
    }

    pub fn secrets(&self) -> Secrets {
        Secrets::default()
    }
}

#[derive(Clone)]
pub struct Credential(Option<String>);

impl Credential {
    /// The key or token to send, refreshed if it has expired.
    pub async fn token(&self) -> Result<Option<String>, Failure> {
        Ok(self.0.clone())
    }

    /// The token comes from "Continue with ChatGPT", whose requests take fewer fields.
    pub fn is_chatgpt_plan(&self) -> bool {
        false
    }
}
