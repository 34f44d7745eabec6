//! Earlier prompts, kept between runs as a JSON string a line.

use std::path::PathBuf;

use anyhow::Result;

use crate::base::files;
use crate::tui::commands::{self, Command};

const MOST_BYTES: usize = 512 << 10;
/// A longer prompt is remembered for this run only.
const LONGEST_STORED: usize = 256 << 10;

pub struct History {
    file: PathBuf,
    is_stored: bool,
    /// Oldest first. Read at the first use.
    prompts: Option<Vec<String>>,
    /// The prompt that the arrows have reached, and what was being typed before.
    place: Option<(usize, String)>,
}

impl History {
    pub fn new(file: PathBuf, is_stored: bool) -> Self {
        Self { file, is_stored, prompts: None, place: None }
    }

    pub fn prompts(&mut self) -> Result<&mut Vec<String>> {
        if self.prompts.is_none() {
            // An unreadable file is reported once.
            let prompts = self.prompts.insert(Vec::new());
            let stored = files::read_text(&self.file)?.unwrap_or_default();
            prompts.extend(
                stored.lines().filter_map(|line| serde_json::from_str::<String>(line).ok()),
            );
        }
        Ok(self.prompts.get_or_insert_default())
    }

    /// Remembers a prompt, and returns the work of storing it, which blocks.
    pub fn add(&mut self, prompt: &str) -> Result<impl FnOnce() -> Result<()> + use<>> {
        let prompts = self.prompts()?;
        // What follows `/connect` may be a key, typed in the wrong place.
        let is_private = matches!(commands::parse(prompt, true), Some((Command::Connect, _)));
        let is_new =
            !prompt.is_empty() && !is_private && prompts.last().is_none_or(|last| last != prompt);
        prompts.extend(is_new.then(|| prompt.to_owned()));
        let line = (is_new && self.is_stored).then(|| serde_json::Value::from(prompt).to_string());
        let (file, line) = (self.file.clone(), line.filter(|line| line.len() <= LONGEST_STORED));
        Ok(move || {
            let Some(line) = line else { return Ok(()) };
            files::update(&file, |stored| {
                let stored = stored.unwrap_or_default();
                let mut kept = stored.as_str();
                while kept.len() > MOST_BYTES {
                    kept = kept.split_once('\n').map_or("", |(_, rest)| rest);
                }
                Ok(format!("{kept}{line}\n"))
            })
        })
    }

    /// The text one step earlier or later. Past the latest prompt lies what was being typed.
    pub fn step(&mut self, by: isize, typed: String) -> Result<Option<String>> {
        let count = self.prompts()?.len();
        let (index, typed) = self.place.take().unwrap_or((count, typed));
        let next = index.saturating_add_signed(by).min(count);
        let text = self.prompts()?.get(next).unwrap_or(&typed).clone();
        self.place = (next < count).then_some((next, typed));
        Ok((next != index).then_some(text))
    }

    pub fn rewind(&mut self) {
        self.place = None;
    }
}
