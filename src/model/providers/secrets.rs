//! Finding every model key, so that kit can withhold it from commands and mask it in text.

use std::collections::BTreeSet;

use super::Models;
use super::provider::is_general_credential;
use super::store::Store;
use crate::base::Environment;

/// Anything shorter is a placeholder such as `ollama`, which ordinary text may contain.
const MIN_SECRET: usize = 8;
const SETTING_VARIABLE: &str = "KIT_PROVIDER_API_KEY";

/// The model keys that must reach no child process, log or journal.
#[derive(Clone, Default)]
pub struct Secrets {
    /// The variables to withhold: those that hold a key, less the ones in `pass-env`.
    pub variables: Vec<String>,
    /// The keys themselves, for a [`Mask`](crate::base::Mask).
    pub values: Vec<String>,
}

impl Models {
    pub fn secrets(&self) -> Secrets {
        let env = &self.config.env;
        let store = Store::read(env).unwrap_or_default();
        let named = self.key_variables().chain([SETTING_VARIABLE]);
        let named: Vec<_> = named.filter(|name| !is_general_credential(name)).collect();
        let keys = named.iter().filter_map(|name| env.get(name));
        let keys = keys.chain(store.secrets()).chain(self.config.given_keys()).map(str::trim);
        let values: BTreeSet<_> = keys.filter(|key| key.len() >= MIN_SECRET).collect();

        // A key may also sit in a variable of the user's own naming, which the config refers to.
        let holds_key = |(name, value): &(&str, &str)| {
            ((named.contains(name) && !value.is_empty()) || values.contains(value.trim()))
                && !is_general_credential(name)
                && !self.config.settings.pass_env.iter().any(|passed| passed == name)
        };
        Secrets {
            variables: env.iter().filter(holds_key).map(|(name, _)| name.into()).collect(),
            values: values.into_iter().map(Into::into).collect(),
        }
    }

    /// The session's environment, less the model keys.
    pub fn child_environment(&self) -> Environment {
        let withheld = self.secrets().variables;
        self.config.env.iter().filter(|(name, _)| !withheld.iter().any(|it| it == name)).collect()
    }

    /// Whether `key` is one that the user keeps for a provider.
    pub(super) fn is_users_key(&self, key: &str, store: &Store) -> bool {
        let variables = self.key_variables().filter_map(|name| self.config.env.get(name));
        let mut own = variables.chain(store.secrets()).map(str::trim);
        own.any(|own| own.len() >= MIN_SECRET && key.contains(own))
    }

    fn key_variables(&self) -> impl Iterator<Item = &str> {
        let find = || {
            let providers = super::BUILT_IN.iter().copied().chain(self.catalogue().providers());
            let named = providers.flat_map(|provider| provider.key_variables());
            named.filter(|name| self.config.env.get(name).is_some()).map(String::from).collect()
        };
        self.key_variables.get_or_init(find).iter().map(String::as_str)
    }
}
