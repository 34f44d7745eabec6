//! Earlier prompts, kept between runs as a JSON string a line.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use anyhow::Result;

use crate::base::files;
use crate::tui::commands::{self, Command};

const MAX_BYTES: usize = 512 << 10;
/// A longer prompt is remembered for this run only.
const LONGEST_STORED: usize = 256 << 10;

#[derive(Default)]
pub struct History {
    file: PathBuf,
    is_stored: bool,
    /// Oldest first. Those in the file come in when the user first looks.
    prompts: Vec<String>,
    has_read: bool,
    /// Lines for the file.
    unsaved: String,
    /// How many prompts back the arrows have gone. At 0 is what was being typed before.
    back: usize,
    /// What the user wrote at the other places, by how far back they are.
    written: BTreeMap<usize, String>,
}

impl History {
    pub fn new(file: PathBuf, is_stored: bool) -> Self {
        Self { file, is_stored, ..Self::default() }
    }

    /// An unreadable file is reported once.
    pub fn prompts(&mut self) -> Result<&[String]> {
        if !std::mem::replace(&mut self.has_read, true) {
            let stored = files::read_text(&self.file)?.unwrap_or_default();
            let stored =
                stored.lines().filter_map(|line| serde_json::from_str::<String>(line).ok());
            // This run's prompts may already have been saved, and must not appear twice.
            let own: HashSet<_> = self.prompts.iter().cloned().collect();
            self.prompts.splice(..0, stored.filter(|prompt| !own.contains(prompt)));
            self.prompts.dedup();
        }
        Ok(&self.prompts)
    }

    /// The text one step earlier or later, in exchange for the one that is `shown`.
    pub fn step(&mut self, by: isize, shown: String) -> Result<Option<String>> {
        let next = self.back.saturating_add_signed(-by).min(self.prompts()?.len());
        if next == self.back {
            return Ok(None);
        }
        if shown != self.original() {
            self.written.insert(self.back, shown);
        }
        self.back = next;
        Ok(Some(self.written.remove(&next).unwrap_or_else(|| self.original().into())))
    }

    /// Ends the browsing. What was written along the way becomes history too, and then `prompt`.
    pub fn add(&mut self, prompt: &str) {
        self.back = 0;
        let written = std::mem::take(&mut self.written);
        for text in written.values().rev() {
            self.push(text.trim());
        }
        self.push(prompt);
    }

    /// Returns a blocking function that stores what was added, if anything was.
    pub fn save(&mut self) -> Option<impl FnOnce() -> Result<()> + use<>> {
        let (file, lines) = (self.file.clone(), std::mem::take(&mut self.unsaved));
        (!lines.is_empty()).then_some(move || {
            files::update(&file, |stored| {
                let stored = stored.unwrap_or_default();
                let mut kept = stored.trim_end();
                while kept.len() > MAX_BYTES {
                    kept = kept.split_once('\n').map_or("", |(_, rest)| rest);
                }
                Ok(if kept.is_empty() { lines } else { format!("{kept}\n{lines}") })
            })
        })
    }

    fn original(&self) -> &str {
        self.prompts.get(self.prompts.len() - self.back).map_or("", String::as_str)
    }

    fn push(&mut self, prompt: &str) {
        // What follows `/connect` may be a key, typed in the wrong place.
        let is_private = matches!(commands::parse(prompt, true), Some((Command::Connect, _)));
        if prompt.is_empty() || is_private || self.prompts.last().is_some_and(|it| it == prompt) {
            return;
        }
        self.prompts.push(prompt.into());
        let line = serde_json::Value::from(prompt).to_string();
        if self.is_stored && line.len() <= LONGEST_STORED {
            self.unsaved.extend([&line, "\n"]);
        }
    }
}
