//! From a model's id to a model that is ready to be asked.

use anyhow::{Result, anyhow, bail};
use url::Url;

use super::catalogue::Entry;
use super::provider::{self, BUILT_IN, Kind, OPENAI, Provider};
use super::store::Store;
use super::{Credential, Models, Notify, join, llama_server, options, secrets, servers};
use crate::base::http;
use crate::config::{ForModel, Wire};
use crate::model::{Endpoint, Failure, FailureKind, Model};

const HOW_TO_CONNECT: &str = "no model is connected. Do one of these:
  - run `kit auth login` to add a key or sign in
  - set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY
  - start llama-server, Ollama or LM Studio
  - run `kit --local` to download an open model and run it here";

/// The id of the first model that a local server offers, for a user who has set up none.
pub async fn running_model(models: &Models, notify: Notify<'_>) -> Result<String> {
    models.accounts().check_store()?;
    let found = models.discover().await;
    let id = found.first().ok_or_else(|| not_connected(HOW_TO_CONNECT.into()))?.id();
    notify(format!("Using {id}, from a running local server."));
    Ok(id)
}

/// One model, with all that is known of it without the network.
pub struct Resolver<'a> {
    models: &'a Models,
    provider: Provider<'a>,
    entry: Entry,
    given: ForModel,
    notify: Notify<'a>,
}

impl<'a> Resolver<'a> {
    pub fn new(models: &'a Models, id: &str, notify: Notify<'a>) -> Result<Self> {
        let (provider, name) = models.locate(id)?;
        let (entry, given) = (models.entry(provider, &name), models.settings_for(provider, &name));
        Ok(Self { models, provider, entry, given, notify })
    }

    pub async fn into_model(self, thinking: Option<&str>) -> Result<Model> {
        let endpoint = self.endpoint().await?;
        prepare_client(&endpoint).await?;

        let Self { models, provider, mut entry, given, notify } = self;
        if provider.kind != Kind::Hosted {
            let custom = models.custom_model(provider, &entry.info.name);
            let configured = custom.and_then(|it| it.limit.context);
            servers::refine(&mut entry.info, configured, &endpoint, notify).await?;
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
        let options = options::fit(wanted, &entry, &models.config.settings, notify);
        Ok(Model { info: entry.info, endpoint, options })
    }

    /// The key that would be sent to the address that the settings give: empty for none, and absent
    /// for a sign-in, whose token changes.
    pub fn key(&self) -> Option<String> {
        match self.credential(&provider::parse_address(self.given.url.as_ref()?).ok()?).ok()? {
            Credential::None => Some(String::new()),
            Credential::Key(key) => Some(key),
            Credential::ChatGpt(_) => None,
        }
    }

    async fn endpoint(&self) -> Result<Endpoint> {
        let Self { models, provider, entry, given, notify } = self;
        let name = &entry.info.name;
        let (url, credential) = if provider.kind == Kind::Launched {
            llama_server::start(name, &models.child_environment(), *notify).await?
        } else {
            let url = match (&given.url, &entry.url) {
                (Some(url), _) => provider::parse_address(url)?,
                (None, Some(url)) => provider::expand_address(url, &models.config.env)?,
                (None, None) if provider.has_address() => provider.address(&models.config)?,
                (None, None) => return Err(self.no_address()),
            };
            let credential = self.credential(&url)?;
            (url, credential)
        };
        // `openai/NAME` with an address is how people reach any server that imitates OpenAI.
        let is_compatible_server = provider.id == OPENAI
            && url.domain() != Some("api.openai.com")
            && models.catalogue().model(OPENAI, name).is_none();
        let default_wire = if is_compatible_server { Wire::Chat } else { provider.wire_for(name) };
        let wire = given.wire.or(entry.wire).unwrap_or(default_wire);
        Ok(Endpoint { wire, url, credential, network: models.config.network() })
    }

    fn no_address(&self) -> anyhow::Error {
        let (models, provider, name) = (self.models, self.provider, &self.entry.info.name);
        if provider.kind == Kind::Hosted {
            return anyhow!(
                "kit does not speak the API of {}; give --provider-url for a gateway to it",
                provider.name
            );
        }
        let has_it = |it: &&Provider| {
            models.catalogue().model(it.id, &models.resolve_alias(**it, name)).is_some()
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

    fn credential(&self, url: &Url) -> Result<Credential> {
        let (models, provider, given) = (self.models, self.provider, &self.given);
        let env = &models.config.env;
        let key = given.key.as_deref().filter(|key| !key.trim().is_empty());
        if given.url_from_project {
            let store = Store::read(env)?;
            let sent = key.into_iter().chain(given.url.as_deref());
            if sent.into_iter().any(|text| secrets::is_users_key(models, text, &store)) {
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
        if let Some((credential, _)) = models.accounts().key(provider, &Store::read(env)?) {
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
