//! Types that the request bodies of several wires share.
//!
//! A body borrows its text and media from the history, so the serialized bytes are the only copy.
//! It omits whatever is unset, because providers reject `null` and empty lists.

use std::fmt;

use serde::Serialize;
use serde_with::SerializeDisplay;

use super::history::{Content, ReplyBlock, has_media};
use crate::model::Media;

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

/// For `skip_serializing_if`: an empty list, `false`, or a struct with nothing set.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
