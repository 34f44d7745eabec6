//! `kit connect`: adds a provider, stores its key and selects its model, or else does none of it.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value, json};
use url::Url;

use super::{WrongUsage, terminal};
use crate::client::console::print;
use crate::config::{self, Config, CustomProvider, Settings, Source, Wire};
use crate::model::providers::Models;
use crate::protocol::Launch;

#[derive(clap::Args)]
#[command(
    after_help = "Needs --provider-url and --model, and takes --wire-api, --vision-model and \
                        --utility-model. The key is asked for, or read from stdin."
)]
pub struct Args {
    /// A name for the provider, which goes before the slash in its models' ids
    id: String,
    /// The name to show
    #[arg(long)]
    label: Option<String>,
}

pub fn run(Args { id, label }: Args, mut launch: Launch) -> Result<()> {
    let (given, _): (Settings, _) = config::decode(&launch.flags.clone().into())?;
    let (Some(url), Some(_)) = (given.provider_url, &given.model) else {
        bail!(WrongUsage(format!("usage: kit connect {id} --provider-url URL --model NAME")));
    };
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_.".contains(c);
    ensure!(!id.is_empty() && id.chars().all(is_plain), "choose an id of a-z, 0-9, - and _");
    let is_web = Url::parse(&url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
    ensure!(is_web, "--provider-url must begin with http:// or https://");

    launch.flags.retain(|key, _| key == "config");
    let mut config = Config::load(&launch)?;
    let mut provider = CustomProvider { url, wire: given.wire_api, label, models: Vec::new() };
    merge_with_known(&mut provider, &id, &config)?;

    let mut choices = Map::new();
    let roles = [
        ("model", given.model),
        ("vision-model", given.vision_model),
        ("utility-model", given.utility_model),
    ];
    for (role, name) in roles.iter().filter_map(|(role, name)| Some((role, name.as_deref()?))) {
        let name = name.strip_prefix(&format!("{id}/")).unwrap_or(name).to_owned();
        choices.insert(role.to_string(), format!("{id}/{name}").into());
        if !provider.models.contains(&name) {
            provider.models.push(name);
        }
    }

    let ask = || terminal::ask_for_key(&format!("Key for {id} (Enter for none)"));
    let key = given.provider_api_key.map_or_else(ask, Ok)?;
    config.settings.providers.insert(id.clone(), provider.clone());
    let config = Arc::new(config);
    save(&config, &id, &provider, &choices, key.trim())?;

    print(format!("Connected {id}, in {}.", config::preferences_file(&launch.env).display()))?;
    for (role, model) in &choices {
        let model = model.as_str().unwrap_or_default();
        match config.source_of(role).filter(|source| !matches!(source, Source::Preferences(_))) {
            Some(source) => print(format!(
                "{} still sets the {role}; to use this one, give --{role} {model}",
                source.name(role)
            ))?,
            None => print(format!("{role}: {model}"))?,
        }
    }
    Ok(())
}

/// Keeps what an earlier `kit connect` saved under this id. The address cannot change, since the
/// stored key would then be sent to the new one.
fn merge_with_known(provider: &mut CustomProvider, id: &str, config: &Config) -> Result<()> {
    let Some(known) = config.settings.providers.get(id) else {
        let is_built_in =
            Models::new(Arc::new(config.clone())).describe(&format!("{id}/x")).is_ok();
        ensure!(!is_built_in, "kit knows {id} already; use `kit auth login {id}`, or another id");
        return Ok(());
    };
    provider.wire = provider.wire.or(known.wire);
    let endpoint = |it: &CustomProvider| {
        (it.url.trim_end_matches('/').to_owned(), it.wire.unwrap_or(Wire::Chat))
    };
    if endpoint(known) != endpoint(provider) {
        bail!("{id} has another address or wire, as `kit settings` shows; choose another id");
    }
    provider.label = provider.label.take().or(known.label.clone());
    provider.models.clone_from(&known.models);
    Ok(())
}

/// Saves the settings and then the key. If the key fails, the settings can be put back; the reverse
/// is not so.
fn save(
    config: &Arc<Config>,
    id: &str,
    provider: &CustomProvider,
    choices: &Map<String, Value>,
    key: &str,
) -> Result<()> {
    let change = |saved: &mut Map<String, Value>| {
        let providers = saved.entry("providers").or_insert(json!({})).as_object_mut();
        providers.context("`providers` holds no entries by id")?.insert(id.into(), json!(provider));
        saved.extend(choices.clone());
        Ok(())
    };
    let store_key = || match key {
        "" => Ok(()),
        key => Models::new(config.clone()).accounts().store_key(id, key),
    };
    config::update_preferences_and(&config.env, change, store_key)
}
