//! Why each setting has its value.

use serde_json::Value;
use url::Url;

use super::{Config, Layer, UNNAMED_MODEL, decode};
use crate::base::text;

const MASK: &str = "********";

pub struct Explanation {
    /// `key: value`, with secrets masked.
    pub setting: String,
    pub origin: String,
}

impl Config {
    /// One row for each setting, named entry and rule that a layer gives.
    pub fn explain(&self) -> Vec<Explanation> {
        let mut rows = Vec::new();
        for (key, effective) in self.settings.to_map() {
            let givers: Vec<_> = self
                .layers
                .iter()
                .rev()
                .filter_map(|it| Some((it, it.values.get(&key)?)))
                .collect();
            if key == "permissions" {
                for (layer, rules) in givers {
                    let lists = rules.as_object().into_iter().flatten();
                    let lists = lists.filter(|(_, list)| list.get(0).is_some());
                    rows.extend(lists.map(|(kind, list)| row(&[&key, kind], list, &[layer])));
                }
            } else if key == "extension" {
                rows.extend(givers.iter().map(|(layer, files)| row(&[&key], files, &[layer])));
            } else if let Value::Object(entries) = &effective {
                for (name, entry) in entries {
                    let has_it = givers.iter().filter(|(_, given)| given.get(name).is_some());
                    let layers: Vec<_> = has_it.map(|(layer, _)| *layer).collect();
                    rows.push(row(&[&key, name], entry, &layers));
                }
            } else if let Some(winner) = givers.iter().position(|(_, it)| **it == effective) {
                let layers: Vec<_> = givers.iter().skip(winner).map(|(layer, _)| *layer).collect();
                rows.push(row(&[&key], &effective, &layers));
            } else if let Some((layer, given)) = givers.first() {
                let unused = row(&[&key], given, &[layer]);
                let origin = unused.origin + "; unused with the chosen model";
                rows.push(Explanation { origin, ..unused });
            }
        }
        rows
    }
}

/// `layers` are those that give it, the winner first.
fn row(keys: &[&str], value: &Value, layers: &[&Layer]) -> Explanation {
    let key = keys.first().copied().unwrap_or_default();
    let implied = |layer: &Layer| {
        key == "model"
            && layer.values.contains_key("provider-url")
            && layer.text(key).is_some_and(|it| it == UNNAMED_MODEL)
    };
    let name =
        |layer: &&Layer| layer.source.name(if implied(layer) { "provider-url" } else { key });
    let shown = match masked(key, value) {
        Value::String(text) => text,
        other => other.to_string(),
    };
    Explanation {
        setting: format!("{}: {}", keys.join("."), text::one_line(&shown, 200)),
        origin: layers.iter().map(name).collect::<Vec<_>>().join(", over "),
    }
}

/// Hides whatever may hold a secret, and leaves out what is unset.
fn masked(key: &str, value: &Value) -> Value {
    let name = key.to_lowercase().replace(['-', '_'], "");
    match (name.as_str(), value) {
        ("env" | "environment" | "headers", Value::Object(entries)) => {
            entries.keys().map(|key| (key, MASK)).collect()
        }
        ("command", _) => {
            let line = decode::<Vec<String>>(value).map(|it| it.0.join(" ")).unwrap_or_default();
            line.split_once(' ')
                .map_or(line.clone(), |(program, _)| format!("{program} {MASK}"))
                .into()
        }
        ("providerapikey" | "apikey" | "clientsecret" | "args", _)
        | ("env" | "environment" | "headers", _) => MASK.into(),
        ("providerurl" | "baseurl" | "url", Value::String(url)) => masked_url(url).into(),
        (_, Value::Object(entries)) => {
            let is_set = |value: &Value| !matches!(&*value.to_string(), "null" | "[]" | "{}");
            let set = entries.iter().filter(|(_, value)| is_set(value));
            set.map(|(key, value)| (key, masked(key, value))).filter(|it| is_set(&it.1)).collect()
        }
        _ => value.clone(),
    }
}

/// The address without any part that may be a secret.
pub fn masked_url(written: &str) -> String {
    let Ok(mut url) = Url::parse(written) else { return written.into() };
    // Some services put the token in the path.
    let path = url
        .path()
        .split('/')
        .map(|part| if part.len() >= 14 { MASK } else { part })
        .collect::<Vec<_>>()
        .join("/");
    if path == url.path()
        && url.query().is_none()
        && url.username().is_empty()
        && url.password().is_none()
    {
        return written.into();
    }
    url.set_path(&path);
    url.set_query(url.query().map(|_| MASK));
    if url.set_password(None).is_ok() && !url.username().is_empty() {
        url.set_username(MASK).ok();
    }
    url.into()
}
