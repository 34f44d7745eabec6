//! The server's side of each protocol.

mod anthropic;
mod chat;
mod gemini;
mod ollama;
mod responses;

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::request::Said;
use super::{Reply, Request, Stop};
use crate::items;

pub(super) trait Wire {
    /// The conversation, or why this wire in particular would refuse it.
    fn read(&self, request: &Request) -> Result<Vec<Said>>;

    /// The events that carry the content, and those that end the reply.
    fn events(&self, answer: &Answer) -> (Vec<String>, Vec<String>);

    /// The reply when it is not streamed.
    fn whole(&self, answer: &Answer) -> Value;

    fn error(&self, message: &str) -> String {
        data(json!({"error": {"message": message, "code": 503}}))
    }

    fn ping(&self) -> String {
        ": ping\n\n".into()
    }

    fn content_type(&self) -> &'static str {
        "text/event-stream"
    }

    fn model(&self, request: &Request) -> String {
        text(&request.body["model"])
    }

    fn streams(&self, request: &Request) -> bool {
        request.body["stream"] == true
    }
}

pub(super) fn at(path: &str) -> Option<&'static dyn Wire> {
    Some(match path.split('?').next()? {
        path if path.ends_with("/chat/completions") => &chat::Chat,
        path if path.ends_with("/responses") => &responses::Responses,
        path if path.ends_with("/v1/messages") => &anthropic::Anthropic,
        path if path.ends_with("enerateContent") => &gemini::Gemini,
        "/api/chat" => &ollama::Ollama,
        _ => return None,
    })
}

pub(super) struct Answer<'a> {
    pub reply: &'a Reply,
    pub model: String,
    pub input: u64,
    pub output: u64,
    /// For ids: some agents merge the messages that share one.
    serial: u64,
}

impl<'a> Answer<'a> {
    pub fn new(reply: &'a Reply, model: String, (input, output): (u64, u64)) -> Self {
        static ANSWERS: AtomicU64 = AtomicU64::new(0);
        Self { reply, model, input, output, serial: ANSWERS.fetch_add(1, Ordering::Relaxed) }
    }

    fn thought(&self) -> Option<&str> {
        Some(self.reply.thought.as_str()).filter(|thought| !thought.is_empty())
    }

    fn text(&self) -> Option<String> {
        (!self.reply.chunks.is_empty()).then(|| self.reply.chunks.concat())
    }

    /// The wire's word for why the reply ended.
    fn stop(&self, [done, calls, length, refusal]: [&'static str; 4]) -> &'static str {
        match self.reply.stop {
            Stop::Done if self.reply.calls.is_empty() => done,
            Stop::Done => calls,
            Stop::Length => length,
            Stop::Refusal => refusal,
        }
    }
}

/// Holds only for this text from this model.
fn signature(model: &str, signed: &str) -> String {
    format!("{:x}", BuildHasherDefault::<DefaultHasher>::new().hash_one((model, signed)))
}

fn data(event: Value) -> String {
    format!("data: {event}\n\n")
}

/// An event that names its type twice.
fn typed(kind: &str, mut event: Value) -> String {
    event["type"] = kind.into();
    format!("event: {kind}\n{}", data(event))
}

/// Fails on a null, and on a field that is not among the space-separated `known`.
fn only(object: &Value, known: &str) -> Result<()> {
    for (key, value) in object.as_object().with_context(|| format!("{object} is no object"))? {
        ensure!(known.split_whitespace().any(|name| name == key), "unknown field {key}");
        ensure!(!value.is_null(), "{key} is null");
    }
    Ok(())
}

fn words(value: &Value) -> Result<String> {
    Some(text(value)).filter(|text| !text.trim().is_empty()).context("text must not be blank")
}

fn from_data_url(url: &Value) -> Result<String> {
    let encoded = url.as_str().and_then(|url| url.strip_prefix("data:")?.split_once(";base64,"));
    Ok(encoded.context("not a data URL")?.1.into())
}

fn encoded_object(arguments: &Value) -> Result<()> {
    let arguments: Value = serde_json::from_str(&text(arguments)).unwrap_or_default();
    ensure!(arguments.is_object(), "arguments must be a JSON object in a string");
    Ok(())
}

pub(super) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}
