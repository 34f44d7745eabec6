//! The catalogue of hosted providers and their models, searched in place.
//!
//! A catalogue file is tab-separated text in three parts:
//!
//! 1. `kit-catalogue VERSION INDEX_BYTES`
//! 2. The index, a line for each provider: id, name, wire, address, key variables, and the start
//!    and length of its models within the third part.
//! 3. A line for each model (see [`Entry`]), grouped by provider, newest first.
//!
//! Only the index and the lines of a provider in use are ever touched.

mod aliases;
mod entry;
mod import;
mod update;

#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::HashSet;
use std::fs::File;
use std::path::PathBuf;

use clap::ValueEnum;
pub use entry::{Entry, THINKING_LEVELS};
pub use update::update_catalogue;

use super::provider::{Kind, Provider};
use crate::base::Environment;
use crate::config::{Wire, name_of};
use crate::platform::files::read_exact_at;

/// A copy of what `kit update-models` writes.
const EMBEDDED: &str = include_str!("models.tsv");
/// A file of another version is ignored.
const FORMAT: &str = "kit-catalogue 1 ";
const MAX_HEADER: usize = 32;
/// Keeps a damaged file from asking for any amount of memory.
const MAX_PART: usize = 64 << 20;

/// The user's update, if there is one, over the embedded snapshot.
pub struct Catalogue {
    layers: Vec<Layer>,
}

struct Layer {
    /// `None` for the embedded snapshot.
    file: Option<File>,
    index: Cow<'static, str>,
    models_start: usize,
}

fn cache_path(env: &Environment) -> PathBuf {
    env.cache_dir().join("models.tsv")
}

impl Catalogue {
    pub fn open(env: &Environment) -> Self {
        let updated = File::open(cache_path(env)).ok().and_then(|file| Layer::open(Some(file)));
        Self { layers: updated.into_iter().chain(Layer::open(None)).collect() }
    }

    pub fn providers(&self) -> impl Iterator<Item = Provider<'_>> {
        self.layers.iter().enumerate().flat_map(move |(depth, layer)| {
            let is_hidden =
                move |id| self.layers.iter().take(depth).any(|above| above.row(id).is_some());
            layer.index.lines().filter_map(parse_provider).filter(move |it| !is_hidden(it.id))
        })
    }

    pub fn provider(&self, id: &str) -> Option<Provider<'_>> {
        self.layers.iter().find_map(|layer| parse_provider(layer.row(id)?))
    }

    pub fn model(&self, provider: &str, name: &str) -> Option<Entry> {
        self.blocks(provider).find_map(|block| Entry::parse(provider, line_of(&block, name)?))
    }

    /// Newest first.
    pub fn models(&self, provider: &str) -> Vec<Entry> {
        let blocks: Vec<_> = self.blocks(provider).collect();
        let mut seen = HashSet::new();
        let lines = blocks.iter().flat_map(|block| block.lines());
        let distinct = lines.filter(|line| blocks.len() == 1 || seen.insert(first_field(line)));
        distinct.filter_map(|line| Entry::parse(provider, line)).collect()
    }

    /// The model that a `-latest` alias stands for. Any other name stands for itself.
    pub fn resolve_alias(&self, provider: &str, name: &str) -> String {
        let Some(family) = name.strip_suffix("-latest") else { return name.into() };
        let blocks: Vec<_> = self.blocks(provider).collect();
        if blocks.iter().any(|block| line_of(block, name).is_some()) {
            return name.into();
        }
        let names = blocks.iter().flat_map(|block| block.lines()).map(first_field);
        aliases::newest(family, names).unwrap_or(name).into()
    }

    /// The lines of a provider's models, from each layer that has any.
    fn blocks(&self, provider: &str) -> impl Iterator<Item = Cow<'static, str>> {
        self.layers.iter().filter_map(move |layer| layer.block(provider))
    }
}

impl Layer {
    fn open(file: Option<File>) -> Option<Self> {
        let mut layer = Self { file, index: "".into(), models_start: 0 };
        let start = layer.read(0, MAX_HEADER)?;
        let header = start.lines().next()?;
        let index_bytes = header.strip_prefix(FORMAT)?.parse().ok()?;
        layer.index = layer.read(header.len() + 1, index_bytes)?;
        layer.models_start = header.len() + 1 + index_bytes;
        Some(layer)
    }

    fn read(&self, start: usize, length: usize) -> Option<Cow<'static, str>> {
        let Some(file) = &self.file else {
            return EMBEDDED.get(start..)?.get(..length).map(Cow::Borrowed);
        };
        let mut bytes = vec![0; Some(length).filter(|length| *length <= MAX_PART)?];
        read_exact_at(file, &mut bytes, start as u64).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned().into())
    }

    fn row(&self, provider: &str) -> Option<&str> {
        line_of(&self.index, provider)
    }

    fn block(&self, provider: &str) -> Option<Cow<'static, str>> {
        let mut numbers = self.row(provider)?.rsplit('\t').map(|field| field.parse().ok());
        let (length, start) = (numbers.next()??, numbers.next()??);
        self.read(self.models_start.checked_add(start)?, length)
    }
}

fn parse_provider(row: &str) -> Option<Provider<'_>> {
    let mut fields = row.split('\t');
    Some(Provider {
        id: fields.next()?,
        name: fields.next()?,
        wire: parse_wire(fields.next()?).unwrap_or(Wire::Chat),
        url: fields.next()?,
        variables: fields.next()?,
        kind: Kind::Hosted,
        default_model: None,
    })
}

fn parse_wire(name: &str) -> Option<Wire> {
    Wire::from_str(name, false).ok()
}

fn wire_name(wire: Option<Wire>) -> String {
    wire.map(name_of).unwrap_or_default()
}

fn first_field(line: &str) -> &str {
    line.split('\t').next().unwrap_or_default()
}

/// The line whose first field is `key`.
fn line_of<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let start = if first_field(text) == key {
        0
    } else {
        memchr::memmem::find(text.as_bytes(), format!("\n{key}\t").as_bytes())? + 1
    };
    text.get(start..)?.lines().next()
}
