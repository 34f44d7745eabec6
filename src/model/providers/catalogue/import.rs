//! From the JSON of models.dev to a catalogue file. Every field there is optional.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{Entry, FORMAT, THINKING_LEVELS, wire_name};
use crate::base::json::items;
use crate::base::text;
use crate::config::Wire;
use crate::model::providers::provider::{BUILT_IN, built_in};
use crate::model::providers::{COMMON_THINKING_LEVELS, UNKNOWN_CONTEXT};
use crate::model::{ModelInfo, Price};

const MAX_LABEL: usize = 60;

pub struct Imported {
    pub text: String,
    pub providers: usize,
    pub models: usize,
}

/// Keeps the models that call tools, of the providers that kit can reach.
pub fn import(json: &str) -> Result<Imported> {
    let providers: BTreeMap<String, Value> =
        serde_json::from_str(json).context("it is not JSON in the format of models.dev")?;
    let (mut index, mut models) = (String::new(), String::new());
    for (id, provider) in &providers {
        if !is_word(id) || id.contains('/') || !provider["models"].is_object() {
            continue;
        }
        let (wire, url) = match built_in(id) {
            Some(known) => (known.wire, known.url),
            None => route(provider).unwrap_or((Wire::Chat, "")),
        };
        let start = models.len();
        if !url.is_empty() {
            models.extend(entries(id, provider).map(|entry| entry.line()));
        }
        index += &format!(
            "{id}\t{}\t{}\t{url}\t{}\t{start}\t{}\n",
            label(provider, id),
            wire_name(Some(wire).filter(|wire| *wire != Wire::Chat)),
            key_variables(provider).join(" "),
            models.len() - start
        );
    }
    ensure!(!models.is_empty(), "it lists no models that call tools, in the format of models.dev");
    Ok(Imported {
        text: format!("{FORMAT}{}\n{index}{models}", index.len()),
        providers: index.lines().count(),
        models: models.lines().count(),
    })
}

/// The wire and address that a provider's SDK package implies. The address may be empty.
fn route(provider: &Value) -> Option<(Wire, &str)> {
    let (wire, packaged_url) = match provider["npm"].as_str().unwrap_or_default() {
        "" | "@ai-sdk/openai-compatible" => (Wire::Chat, ""),
        "@ai-sdk/anthropic" => (Wire::Anthropic, ""),
        "@ai-sdk/google" => (Wire::Gemini, ""),
        "@ai-sdk/openai" => (Wire::Responses, ""),
        "@ai-sdk/azure" if strings(&provider["env"]).any(|name| name == "AZURE_RESOURCE_NAME") => {
            (Wire::Responses, "https://${AZURE_RESOURCE_NAME}.openai.azure.com/openai/v1")
        }
        "@ai-sdk/cohere" => (Wire::Chat, "https://api.cohere.ai/compatibility/v1"),
        "@ai-sdk/deepinfra" => (Wire::Chat, "https://api.deepinfra.com/v1/openai"),
        "@ai-sdk/gateway" => (Wire::Chat, "https://ai-gateway.vercel.sh/v1"),
        "@ai-sdk/togetherai" => (Wire::Chat, "https://api.together.ai/v1"),
        _ => return None,
    };
    let wire = match provider["shape"].as_str() {
        Some("responses") => Wire::Responses,
        Some("completions") => Wire::Chat,
        _ => wire,
    };
    Some((wire, provider["api"].as_str().filter(|url| is_word(url)).unwrap_or(packaged_url)))
}

/// `env` also names regions and accounts. A built-in provider's variable is no one else's.
fn key_variables(provider: &Value) -> Vec<&str> {
    let is_key = |name: &str| ["_KEY", "_TOKEN", "_PAT"].iter().any(|end| name.ends_with(end));
    let is_taken = |name| BUILT_IN.iter().flat_map(|it| it.key_variables()).any(|it| it == name);
    let named = strings(&provider["env"]);
    named.filter(|name| is_word(name) && is_key(name) && !is_taken(*name)).collect()
}

fn entries(id: &str, provider: &Value) -> impl Iterator<Item = Entry> {
    let mut models: Vec<_> = provider["models"].as_object().into_iter().flatten().collect();
    models.sort_by_key(|(name, model)| Reverse((model["release_date"].as_str(), *name)));
    models.into_iter().filter_map(move |(name, model)| entry(id, name, model))
}

fn entry(provider: &str, name: &str, model: &Value) -> Option<Entry> {
    if !is_word(name) || !model.is_object() || model["tool_call"] == false {
        return None;
    }
    let own_route = match &model["provider"] {
        own if own.is_object() && built_in(provider).is_none() => Some(route(own)?),
        _ => None,
    };
    let limit = |key| tokens(&model["limit"][key]);
    let takes = |kind| strings(&model["modalities"]["input"]).any(|it| it == kind);
    let (thinking_levels, thinks_by_budget) = thinking(model);
    let info = ModelInfo {
        provider: provider.into(),
        name: name.into(),
        label: label(model, name),
        // Some models set part of their window aside for output.
        context: limit("input").or(limit("context")).unwrap_or(UNKNOWN_CONTEXT),
        max_output: limit("output"),
        takes_images: takes("image"),
        takes_pdf: takes("pdf"),
        takes_audio: takes("audio"),
        thinking_levels: thinking_levels.into_iter().map(Into::into).collect(),
        thinks_by_budget,
        needs_reasoning_content: model["interleaved"]["field"] == "reasoning_content",
        prices: prices(&model["cost"]),
    };
    Some(Entry {
        info,
        deprecated: model["status"] == "deprecated",
        fixed_sampling: model["temperature"] == false,
        wire: own_route.map(|(wire, _)| wire),
        url: own_route.map(|(_, url)| url.to_owned()).filter(|url| !url.is_empty()),
    })
}

/// The levels, and whether they stand for token budgets.
fn thinking(model: &Value) -> (Vec<&str>, bool) {
    let Some(options) = model["reasoning_options"].as_array() else {
        let levels = COMMON_THINKING_LEVELS.into_iter().filter(|_| model["reasoning"] == true);
        return (levels.collect(), false);
    };
    let option = |kind: &str| options.iter().find(|option| option["type"] == kind);
    let efforts = option("effort").into_iter().flat_map(|effort| strings(&effort["values"]));
    let efforts: Vec<_> = efforts.filter(|effort| THINKING_LEVELS.contains(effort)).collect();
    // Claude Opus 4.5 has an effort too, but thinks by budget alone; `max` came with the change.
    let is_early_claude =
        model["family"].as_str().is_some_and(|family| family.starts_with("claude"))
            && !efforts.contains(&"max");
    if option("budget_tokens").is_some() && (efforts.is_empty() || is_early_claude) {
        (COMMON_THINKING_LEVELS.into(), true)
    } else if efforts.is_empty() && option("toggle").is_some() {
        (vec!["high"], false)
    } else {
        (efforts, false)
    }
}

fn prices(cost: &Value) -> Vec<Price> {
    let price = |cost: &Value, above| {
        let input = number(&cost["input"])?;
        Some(Price {
            above,
            input,
            output: number(&cost["output"])?,
            cache_read: number(&cost["cache_read"]).unwrap_or(input),
            cache_write: number(&cost["cache_write"]).unwrap_or(input),
        })
    };
    let tiers =
        items(&cost["tiers"]).filter_map(|tier| price(tier, tokens(&tier["tier"]["size"])?));
    let mut prices: Vec<_> = price(cost, 0).into_iter().chain(tiers).collect();
    prices.sort_by_key(|price| price.above);
    prices
}

fn label(named: &Value, id: &str) -> String {
    text::printable(&text::one_line(named["name"].as_str().unwrap_or(id), MAX_LABEL)).into()
}

/// Not negative, and perhaps written as text.
fn number(value: &Value) -> Option<f64> {
    let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
    number.filter(|number| (0.0..f64::INFINITY).contains(number))
}

fn tokens(value: &Value) -> Option<u64> {
    number(value).map(|tokens| tokens as u64).filter(|tokens| *tokens > 0)
}

fn strings(list: &Value) -> impl Iterator<Item = &str> {
    items(list).filter_map(Value::as_str)
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic())
}
