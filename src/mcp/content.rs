//! Turning MCP content blocks into parts that fit a model's context.

use std::path::Path;

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use serde_json::{Value, json};

use crate::base::text;
use crate::model::{Part, media};
use crate::tools::fit;

const MAX_ATTACHMENTS: usize = 20;

pub fn take_list(result: &mut Value, key: &str) -> Vec<Value> {
    result.get_mut(key).and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default()
}

pub fn text_block(text: String) -> Value {
    json!({"type": "text", "text": text})
}

/// Text beyond `max_bytes` is kept in a file under `storage`, which the result names.
pub async fn to_parts(blocks: Vec<Value>, max_bytes: usize, storage: &Path) -> Result<Vec<Part>> {
    let storage = storage.to_owned();
    let convert = move || {
        let mut room = MAX_ATTACHMENTS;
        let parts = blocks.iter().map(|block| {
            to_part(block, &mut room).unwrap_or_else(|why| Part::Text(format!("[{why:#}]")))
        });
        fit(parts.collect(), max_bytes, &storage)
    };
    Ok(tokio::task::spawn_blocking(convert).await?)
}

fn to_part(block: &Value, room: &mut usize) -> Result<Part> {
    let inner = block.get("resource").unwrap_or(block);
    let field = |key: &str| inner[key].as_str();
    let uri = field("uri");
    if let Some(encoded) = field("data").or(field("blob")) {
        let what = uri.or(field("mimeType")).unwrap_or("An attachment");
        return attachment(encoded, uri, room).with_context(|| format!("{what} was left out"));
    }
    Ok(Part::Text(match (field("text"), uri) {
        (Some(text), None) => text.into(),
        (Some(text), Some(uri)) => resource(uri, text),
        (None, Some(uri)) => {
            let about = field("description").or(field("name")).unwrap_or_default();
            format!("Resource link: {uri} {about}")
        }
        (None, None) => block.to_string(),
    }))
}

fn resource(uri: &str, content: &str) -> String {
    format!("Resource {uri}:\n{}", text::code_block("", content))
}

fn attachment(encoded: &str, uri: Option<&str>, room: &mut usize) -> Result<Part> {
    let bare = encoded.replace(['=', '\r', '\n'], "");
    let bytes = BASE64_STANDARD_NO_PAD.decode(bare).context("it is not base64")?;
    if let (None, Some(uri), Ok(text)) = (media::sniff(&bytes), uri, str::from_utf8(&bytes)) {
        return Ok(Part::Text(resource(uri, text)));
    }
    *room = room.checked_sub(1).with_context(|| format!("the limit is {MAX_ATTACHMENTS}"))?;
    Ok(Part::Media(media::prepare(&bytes, uri.map(String::from))?))
}
