//! Turning a response into what the model asked for.

use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use reqwest::StatusCode;
use serde_json::Value;
use serde_json_path::JsonPath;
use url::Url;

use super::download::MAX_BYTES;
use super::{Format, html};
use crate::base::text;
use crate::model::{Part, media};

/// How much of a body is searched for its kind and encoding.
const SNIFFED_BYTES: usize = 1024;
const ERROR_PAGE_BYTES: usize = 2000;

pub struct Page {
    pub url: Url,
    pub status: StatusCode,
    /// In lower case.
    pub content_type: String,
    /// Some servers compress unasked.
    pub is_gzipped: bool,
    pub body: Vec<u8>,
}

impl Page {
    /// This can take a while, so call it on a blocking thread.
    pub fn render(mut self, format: Format, json_path: Option<JsonPath>) -> Result<Part> {
        if self.is_gzipped {
            self.body = gunzip(&self.body)?;
        }
        if !self.status.is_success() {
            let said = self.text(Format::Text).unwrap_or_default();
            bail!(
                "{} answered {}.\n{}",
                self.url,
                self.status,
                text::head(&said, ERROR_PAGE_BYTES)
            );
        }
        if media::sniff(&self.body).is_some() && !self.content_type.starts_with("text/") {
            return Ok(Part::Media(media::prepare(&self.body, Some(self.url.into()))?));
        }
        let text = match json_path {
            Some(path) => select(&self.decode()?, &path)?,
            None => self.text(format)?,
        };
        Ok(Part::Text(if text.trim().is_empty() { "[The page has no text.]".into() } else { text }))
    }

    fn text(&self, format: Format) -> Result<String> {
        let text = self.decode()?;
        let start = text::head(text.trim_start(), 20).to_lowercase();
        let looks_like_html = start.starts_with("<!doctype html") || start.starts_with("<html");
        let is_html =
            self.content_type.contains("html") || self.content_type.is_empty() && looks_like_html;
        match format {
            Format::Markdown if is_html => html::to_markdown(&text, &self.url),
            Format::Text if is_html => html::to_text(&text),
            _ => Ok(text),
        }
    }

    fn decode(&self) -> Result<String> {
        let start = self.body.get(..SNIFFED_BYTES).unwrap_or(&self.body);
        let in_markup = || {
            let markup = String::from_utf8_lossy(start).to_lowercase();
            markup.split("<meta").skip(1).find_map(charset).map(Encoding::output_encoding)
        };
        let marked = Encoding::for_bom(start).map(|(encoding, _)| encoding);
        let undeclared = if str::from_utf8(&self.body).is_ok() { UTF_8 } else { WINDOWS_1252 };
        let encoding = marked.or_else(|| charset(&self.content_type)).or_else(in_markup);
        let text = encoding.unwrap_or(undeclared).decode(&self.body).0;
        ensure!(
            !text::head(&text, SNIFFED_BYTES).contains('\0'),
            "That is binary data ({}); download it with a command.",
            text::count(self.body.len(), "byte")
        );
        Ok(text.into_owned())
    }
}

fn charset(declaration: &str) -> Option<&'static Encoding> {
    let value = declaration.split_once("charset=")?.1.trim_start_matches(['"', '\'', ' ']);
    Encoding::for_label(value.split(['"', '\'', ' ', ';', '>', '/']).next()?.as_bytes())
}

fn gunzip(packed: &[u8]) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    let mut reader = flate2::read::GzDecoder::new(packed).take(MAX_BYTES as u64 + 1);
    reader.read_to_end(&mut body).context("The page's compression is damaged")?;
    ensure!(
        body.len() <= MAX_BYTES,
        "The page unpacks to more than the limit of {} MiB.",
        MAX_BYTES >> 20
    );
    Ok(body)
}

/// Each match on a line of its own.
fn select(text: &str, path: &JsonPath) -> Result<String> {
    let document: Value = serde_json::from_str(&text::mend_surrogates(text))
        .context("The page is not JSON; fetch it without json_path")?;
    let mut lines = String::new();
    for found in path.query(&document) {
        lines += &format!("{found}\n");
        ensure!(lines.len() <= MAX_BYTES, "json_path selects too much; narrow it.");
    }
    let shape = match &document {
        _ if !lines.is_empty() => return Ok(lines),
        Value::Object(fields) => {
            format!("has the keys {:?}", fields.keys().take(50).collect::<Vec<_>>())
        }
        Value::Array(items) => format!("is a list of {}", text::count(items.len(), "item")),
        _ => "is a single value".into(),
    };
    bail!("Nothing matches json_path. The document {shape}.")
}
