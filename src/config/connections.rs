//! Which address, key and defaults belong to which model.

use super::{Config, Generation, Layer, Source, Wire, decode};

/// The model that an address means when it is given with none.
pub(super) const UNNAMED_MODEL: &str = "custom/custom";

/// All that the configuration says of one model.
#[derive(Clone, Default)]
pub struct ForModel {
    pub generation: Generation,
    pub url: Option<String>,
    pub key: Option<String>,
    pub wire: Option<Wire>,
    /// `url` is a project's choice, so no stored or environment key may go to it.
    pub url_from_project: bool,
    /// `url` comes from a flag or a variable, so a later run may not have it.
    url_is_temporary: bool,
}

/// The address, key and wire of one layer, with the model that they belong to.
#[derive(Clone)]
pub(super) struct Connection {
    model: String,
    url: Option<String>,
    key: Option<String>,
    wire: Option<Wire>,
    from_project: bool,
    is_temporary: bool,
}

impl Config {
    /// Ties each layer's address, key and wire to its model, and leaves in the settings only
    /// those of the chosen one.
    pub(super) fn tie_connections(&mut self) {
        let chosen = self.settings.model.clone().unwrap_or_else(|| UNNAMED_MODEL.into());
        // Variables and flags make one command, and a key is better kept out of its arguments.
        let flags = self.layers.last().filter(|flags| flags.values.contains_key("model"));
        let is_undefined = chosen
            .strip_prefix("custom/")
            .is_some_and(|name| !self.settings.custom_models.contains_key(name));
        let flags_complete_it = |has_url: bool| {
            flags.is_some_and(|flags| {
                if has_url {
                    is_undefined && flags.text("provider-url").is_none()
                } else {
                    flags.text("provider-url").is_some()
                }
            })
        };
        for layer in &self.layers {
            let (url, key) = (layer.text("provider-url"), layer.text("provider-api-key"));
            // A wire is no secret, so one that comes alone is for whichever custom model is chosen.
            let is_lone_wire = url.is_none() && key.is_none() && chosen.starts_with("custom/");
            let is_for_chosen = is_lone_wire
                || (layer.source == Source::Environment && flags_complete_it(url.is_some()));
            let unnamed = || if is_for_chosen { chosen.clone() } else { UNNAMED_MODEL.into() };
            self.connections.push(Connection {
                model: layer
                    .text("model")
                    .filter(|model| model != UNNAMED_MODEL || !is_for_chosen)
                    .unwrap_or_else(unnamed),
                url,
                key,
                wire: layer.values.get("wire-api").and_then(|wire| Some(decode(wire).ok()?.0)),
                from_project: layer.is_project(),
                is_temporary: layer.source.is_temporary(),
            });
        }

        let ForModel { url, key, wire, .. } = self.for_model(&chosen);
        let mut unnamed = self.connections.iter().filter(|it| it.model == UNNAMED_MODEL);

        let stray = unnamed.find_map(|it| match it.url {
            Some(_) => url.is_none().then_some("provider-url"),
            None => (key.is_none() && it.key.is_some()).then_some("provider-api-key"),
        });
        self.warnings.extend(stray.filter(|_| chosen != UNNAMED_MODEL).map(|setting| {
            format!(
                "{setting} was given without a model, so it is for {UNNAMED_MODEL}. \
                 To use it for {chosen}, give the two in the same place."
            )
        }));
        let settings = &mut self.settings;
        (settings.provider_url, settings.provider_api_key, settings.wire_api) = (url, key, wire);
    }

    pub fn for_model(&self, id: &str) -> ForModel {
        let name = id.strip_prefix("custom/").unwrap_or(id);
        self.for_model_where(&|written| written.strip_prefix("custom/").unwrap_or(written) == name)
    }

    /// Like [`Self::for_model`], for a model that goes by several ids. `is_it` is asked about ids
    /// as the user wrote them.
    pub fn for_model_where(&self, is_it: &dyn Fn(&str) -> bool) -> ForModel {
        let settings = &self.settings;
        let mut custom = settings.custom_models.iter().map(|(name, model)| {
            let connection = Connection {
                model: format!("custom/{name}"),
                url: model.base_url.clone(),
                key: model.api_key.clone(),
                wire: model.wire_api,
                from_project: self
                    .layer_defining("customModels", name)
                    .is_some_and(Layer::is_project),
                is_temporary: false,
            };
            (connection, &model.params)
        });
        let (custom, params) = custom.find(|(it, _)| is_it(&it.model)).unzip();
        let given = self.connections.iter().rev().filter(|it| is_it(&it.model));
        let mut connections = given.chain(&custom);

        let address = connections.clone().find(|it| it.url.is_some());
        let url_from_project = address.is_some_and(|it| it.from_project);
        let mut keys = connections.clone().filter(|it| {
            // With no model to belong to, a key belongs to the address that it came with.
            let is_for_another = it.model == UNNAMED_MODEL
                && it.url.is_some()
                && it.url != address.and_then(|it| it.url.clone());
            !is_for_another && (it.from_project || !url_from_project)
        });

        let tuned = settings.model_settings.iter().find(|(id, _)| is_it(id)).map(|(_, it)| it);
        ForModel {
            generation: self.generation(tuned.into_iter().chain(params)),
            url: address.and_then(|it| it.url.clone()),
            key: keys.find_map(|it| it.key.clone()),
            wire: connections.find_map(|it| it.wire),
            url_from_project,
            url_is_temporary: address.is_some_and(|it| it.is_temporary),
        }
    }

    /// Whether a flag or a variable gives the chosen model's address.
    pub fn has_temporary_address(&self) -> bool {
        self.settings.model.as_ref().is_some_and(|id| self.for_model(id).url_is_temporary)
    }

    /// Every model key that the configuration holds, in use or not.
    pub fn given_keys(&self) -> impl Iterator<Item = &str> {
        let custom = self.settings.custom_models.values().map(|model| &model.api_key);
        self.connections.iter().map(|it| &it.key).chain(custom).filter_map(Option::as_deref)
    }

    fn generation<'a>(&self, defaults: impl Iterator<Item = &'a Generation>) -> Generation {
        let all = &self.settings;
        let is_saved = matches!(self.source_of("thinking-level"), Some(Source::Preferences(_)));
        let given = Generation {
            temperature: all.temperature,
            max_tokens: all.max_tokens,
            top_p: all.top_p,
            top_k: all.top_k,
            frequency_penalty: all.frequency_penalty,
            presence_penalty: all.presence_penalty,
            stop_sequences: all.stop_sequences.clone(),
            thinking_level: all.thinking_level.clone().filter(|_| !is_saved),
            system_prompt: all.system_prompt.clone(),
        };
        let saved = Generation { thinking_level: all.thinking_level.clone(), ..Default::default() };
        defaults.cloned().chain([saved]).fold(given, Generation::or)
    }
}
