//! From a model's id to a model that is ready to be asked.

use anyhow::{Result, anyhow, bail, ensure};
use url::Url;

use super::catalogue::Entry;
use super::provider::{self, BUILT_IN, Kind, OLLAMA, OPENAI, Provider};
use super::store::Store;
use super::{Credential, Models, Notify, join, llama_server, options};
use crate::base::http;
use crate::config::{ForModel, Wire};
use crate::model::{Endpoint, Failure, FailureKind, Model};

const HOW_TO_CONNECT: &str = "no model is connected. Do one of these:
  - run `kit auth login` to add a key or sign in
  - set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY
  - start llama-server, Ollama or LM Studio
  - run `kit --local` to download an open model and run it here";

impl Models {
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
            None => self.running_model(notify).await?,
        };
        let (provider, name) = self.locate(&id)?;
        let mut entry = self.entry(provider, &name);
        let given = self.settings_for(provider, &name);
        let endpoint = self.endpoint(provider, &entry, &given, notify).await?;
        prepare_client(&endpoint).await?;

        if provider.kind != Kind::Hosted {
            let configured = self.custom_model(provider, &name).and_then(|it| it.limit.context);
            self.refine_from_server(&mut entry.info, configured, &endpoint, notify).await?;
        }
        if endpoint.credential.is_chatgpt_plan() {
            entry.info.prices.clear();
        }
        if entry.deprecated {
            let (id, provider) = (entry.info.id(), provider.id);
            notify(format!("{id} is deprecated; `kit models {provider}` lists current models."));
        }
        let mut wanted = given.generation;
        wanted.thinking_level = thinking.map(Into::into).or(wanted.thinking_level);
        let options = options::fit(wanted, &entry, &self.config.settings, notify);
        Ok(Model { info: entry.info, endpoint, options })
    }

    async fn running_model(&self, notify: Notify<'_>) -> Result<String> {
        self.check_store()?;
        let Some(found) = self.discover().await.into_iter().next() else {
            return Err(not_connected(HOW_TO_CONNECT.into()));
        };
        notify(format!("Using {}, from a running local server.", found.id()));
        Ok(found.id())
    }

    async fn endpoint(
        &self,
        provider: Provider<'_>,
        entry: &Entry,
        given: &ForModel,
        notify: Notify<'_>,
    ) -> Result<Endpoint> {
        let name = &entry.info.name;
        let (url, credential) = if provider.kind == Kind::Launched {
            llama_server::start(name, &self.child_environment(), notify).await?
        } else {
            let url = match (&given.url, &entry.url) {
                (Some(url), _) => provider::parse_address(url)?,
                (None, Some(url)) => provider::expand_address(url, &self.config.env)?,
                (None, None) if provider.has_address() => self.provider_address(provider)?,
                (None, None) => return Err(self.no_address(provider, name)),
            };
            let credential = self.credential(provider, given, &url)?;
            (url, credential)
        };
        // `openai/NAME` with an address is how people reach any server that imitates OpenAI.
        let is_compatible_server = provider.id == OPENAI
            && url.domain() != Some("api.openai.com")
            && self.catalogue().model(OPENAI, name).is_none();
        let default_wire = if is_compatible_server { Wire::Chat } else { provider.wire_for(name) };
        let wire = given.wire.or(entry.wire).unwrap_or(default_wire);
        Ok(Endpoint { wire, url, credential, network: self.config.network() })
    }

    pub(super) fn provider_address(&self, provider: Provider) -> Result<Url> {
        let env = &self.config.env;
        if provider.kind == Kind::Server {
            if let Some(host) = env.get("OLLAMA_HOST").filter(|_| provider.id == OLLAMA) {
                return provider::ollama_address(host);
            }
            ensure!(
                self.config.settings.provider_url.is_none(),
                "provider-url is set for another model, so kit does not guess where {} runs; \
                 add it with `kit connect`",
                provider.name
            );
        }
        provider::expand_address(provider.url, env)
    }

    fn no_address(&self, provider: Provider, name: &str) -> anyhow::Error {
        if provider.kind == Kind::Hosted {
            return anyhow!(
                "kit does not speak the API of {}; give --provider-url for a gateway to it",
                provider.name
            );
        }
        let has_it = |it: &&Provider| {
            self.catalogue().model(it.id, &self.resolve_alias(**it, name)).is_some()
        };
        match BUILT_IN.iter().find(has_it) {
            Some(host) => anyhow!("`{name}` needs its provider: write `{}`", join(*host, name)),
            None => anyhow!(
                "{} has no address; give it --provider-url or a baseUrl under customModels, or \
                 name a model as provider/name",
                join(provider, name)
            ),
        }
    }

    fn credential(&self, provider: Provider, given: &ForModel, url: &Url) -> Result<Credential> {
        let env = &self.config.env;
        let key = given.key.as_deref().filter(|key| !key.trim().is_empty());
        if given.url_from_project {
            let store = Store::read(env)?;
            let sent = key.into_iter().chain(given.url.as_deref());
            if sent.into_iter().any(|text| self.is_users_key(text, &store)) {
                bail!(
                    "the project's config would send one of your keys to {}; to allow that, give \
                     the address with --provider-url or in your own config",
                    url.origin().ascii_serialization()
                );
            }
        }
        if key.is_some() || given.url_from_project || !provider.has_address() {
            return Ok(key.map(Credential::key).unwrap_or_default());
        }
        if let Some((credential, _)) = self.provider_key(provider, &Store::read(env)?) {
            return Ok(credential);
        }
        if provider.kind != Kind::Hosted || given.url.is_some() || http::is_loopback(url) {
            return Ok(Credential::default());
        }
        let variable = provider.key_variables().next().map(|name| format!(", or set {name}"));
        Err(not_connected(format!(
            "there is no key for {}. Run `kit auth login {}`{}",
            provider.name,
            provider.id,
            variable.unwrap_or_default()
        )))
    }
}

fn not_connected(message: String) -> anyhow::Error {
    Failure { kind: FailureKind::NotConnected, message }.into()
}

/// Loading the system's certificates takes milliseconds, which other sessions should not wait for.
async fn prepare_client(endpoint: &Endpoint) -> Result<()> {
    if endpoint.url.scheme() == "https" {
        let (network, url) = (endpoint.network.clone(), endpoint.url.clone());
        tokio::task::spawn_blocking(move || network.client(&url)).await??;
    }
    Ok(())
}
