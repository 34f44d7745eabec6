//! What the request bodies of all wires share.
//!
//! The options are few, and each wire writes them as its API documents them. The tools and the
//! history can be large, so their types borrow, and the serialized bytes are the only copy.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;
use serde_json::Value;
use serde_with::SerializeDisplay;

use super::history::{Content, ReplyBlock, has_media};
use crate::model::Media;

#[derive(Serialize)]
struct Body<'a, Tool, Message> {
    #[serde(flatten)]
    options: Value,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    tools: &'a [Tool],
    #[serde(flatten)]
    history: BTreeMap<&'a str, &'a [Message]>,
}

/// One object of the options that are set, the tools, and the history under `history_key`.
pub fn encode(
    mut options: Value,
    tools: &[impl Serialize],
    history_key: &str,
    history: &[impl Serialize],
) -> serde_json::Result<Vec<u8>> {
    remove_unset(&mut options);
    serde_json::to_vec(&Body { options, tools, history: [(history_key, history)].into() })
}

/// Providers reject `null`, and empty lists and objects.
fn remove_unset(options: &mut Value) {
    let Value::Object(fields) = options else { return };
    fields.retain(|_, value| {
        remove_unset(value);
        match value {
            Value::Array(items) => !items.is_empty(),
            Value::Object(fields) => !fields.is_empty(),
            other => !other.is_null(),
        }
    });
}

/// Borrowed texts that are serialized as one string.
#[derive(Default, SerializeDisplay)]
pub struct Joined<'a> {
    texts: Vec<&'a str>,
    separator: &'static str,
}

impl<'a> Joined<'a> {
    pub fn concat(texts: impl IntoIterator<Item = &'a str>) -> Self {
        Self { texts: texts.into_iter().collect(), separator: "" }
    }

    /// The text among `contents`, for a place that takes no media and must not be empty.
    pub fn text_of(contents: &'a [Content]) -> Self {
        let mut texts: Vec<_> = contents.iter().filter_map(Content::text).collect();
        if texts.is_empty() {
            texts.push("[See the attachment.]");
        }
        Self { texts, separator: "\n\n" }
    }

    pub fn answer_of(blocks: &'a [ReplyBlock]) -> Self {
        Self::concat(blocks.iter().filter_map(ReplyBlock::text))
    }

    pub fn thoughts_of(blocks: &'a [ReplyBlock]) -> Self {
        Self::concat(blocks.iter().filter_map(ReplyBlock::thought))
    }

    pub fn data_url(media: &'a Media) -> Self {
        Self::concat(["data:", &media.mime, ";base64,", &media.data])
    }

    pub fn is_empty(&self) -> bool {
        self.texts.iter().all(|text| text.is_empty())
    }
}

impl fmt::Display for Joined<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        for (at, text) in self.texts.iter().enumerate() {
            if at > 0 {
                formatter.write_str(self.separator)?;
            }
            formatter.write_str(text)?;
        }
        Ok(())
    }
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum TextOrParts<'a, Part> {
    Text(Joined<'a>),
    Parts(Vec<Part>),
}

impl<'a, Part> TextOrParts<'a, Part> {
    /// Plain text, which every server takes, unless there are media.
    pub fn new(contents: &'a [Content<'a>], part: fn(&'a Content<'a>) -> Part) -> Self {
        if has_media(contents) {
            Self::Parts(contents.iter().map(part).collect())
        } else {
            Self::Text(Joined::text_of(contents))
        }
    }
}

/// Asks for the request to be cached up to this point.
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum CacheControl {
    Ephemeral,
}

pub fn file_name(pdf: &Media) -> &str {
    pdf.name.as_deref().unwrap_or("document.pdf")
}
