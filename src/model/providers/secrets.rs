//! Finding every model key, so that kit can withhold it from commands and mask it in text.

use std::collections::BTreeSet;

use super::Models;
use super::provider::is_general_credential;
use super::store::Store;

/// Anything shorter is a placeholder such as `ollama`, which ordinary text may contain.
const MIN_SECRET: usize = 8;
const SETTING_VARIABLE: &str = "KIT_PROVIDER_API_KEY";

/// The model keys that must reach no child process, log or journal.
pub struct Secrets {
    /// The variables to withhold: those that hold a key, less the ones in `pass-env`.
    pub variables: Vec<String>,
    /// The keys themselves, for a [`Mask`](crate::base::Mask).
    pub values: Vec<String>,
}

impl Secrets {
    pub(super) fn find(models: &Models) -> Self {
        let (env, store) = (&models.config.env, models.stored_keys());
        let named = key_variables(models).chain([SETTING_VARIABLE]);
        let named: Vec<_> = named.filter(|name| !is_general_credential(name)).collect();
        let keys = named.iter().filter_map(|name| env.get(name));
        let keys = keys.chain(store.secrets()).chain(models.config.given_keys()).map(str::trim);
        let values: BTreeSet<_> = keys.filter(|key| key.len() >= MIN_SECRET).collect();

        // A key may also sit in a variable of the user's own naming, which the config refers to.
        let holds_key = |(name, value): &(&str, &str)| {
            ((named.contains(name) && !value.is_empty()) || values.contains(value.trim()))
                && !is_general_credential(name)
                && !models.config.settings.pass_env.iter().any(|passed| passed == name)
        };
        Self {
            variables: env.iter().filter(holds_key).map(|(name, _)| name.into()).collect(),
            values: values.into_iter().map(Into::into).collect(),
        }
    }
}

/// Whether `text` holds a key that the user keeps for a provider.
pub fn is_users_key(models: &Models, text: &str, store: &Store) -> bool {
    let variables = key_variables(models).filter_map(|name| models.config.env.get(name));
    let mut own = variables.chain(store.secrets()).map(str::trim);
    own.any(|own| own.len() >= MIN_SECRET && text.contains(own))
}

fn key_variables(models: &Models) -> impl Iterator<Item = &str> {
    let find = || {
        let providers = super::BUILT_IN.iter().copied().chain(models.catalogue().providers());
        let named = providers.flat_map(|provider| provider.key_variables());
        named.filter(|name| models.config.env.get(name).is_some()).map(String::from).collect()
    };
    models.key_variables.get_or_init(find).iter().map(String::as_str)
}
