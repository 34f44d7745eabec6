//! The tools that read, change and search files, and `@` mentions, which share their code.

mod change;
mod edit;
mod matching;
mod mentions;
mod page;
mod read;
mod search;
mod write;

#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow};
pub use mentions::{attach, find_mentions};

use super::{BuiltIn, Context, Tool};
use crate::base::text::{code_span, nearest};
use crate::journal::{Card, Kind, Location};
use crate::policy::{self, Access};

/// The bytes that a result leaves free for a note on how to get the rest.
const NOTE_BYTES: usize = 300;

pub fn tools() -> Vec<Arc<dyn Tool>> {
    vec![
        read::Read::tool(),
        write::Write::tool(),
        edit::Edit::tool(),
        search::Grep::tool(),
        search::Find::tool(),
        search::Ls::tool(),
    ]
}

/// The file or folder that a call is about.
struct Target {
    /// Resolved once, so that the path used is the path judged.
    path: PathBuf,
    name: String,
    editor_path: PathBuf,
}

impl Target {
    /// With no path, the session's folder.
    fn new(path: Option<&str>, context: &Context) -> Result<Self> {
        let path = path.filter(|path| !path.is_empty()).unwrap_or(".");
        Ok(Self::resolved(policy::resolve(&context.workspace, path)?, context))
    }

    fn resolved(path: PathBuf, context: &Context) -> Self {
        Self {
            name: context.files.name(&path),
            editor_path: context.files.editor_path(&path),
            path,
        }
    }

    /// A card that an editor can follow to the file.
    fn card(&self, kind: Kind, verb: &str, line: Option<u32>) -> Card {
        let mut card = Card::new(kind, format!("{verb} {}", code_span(&self.name)));
        if !self.path.is_dir() && self.editor_path.to_str().is_some() {
            card.locations.push(Location { path: self.editor_path.clone(), line });
        }
        card
    }

    fn read_access(&self) -> Access {
        Access::Read(self.path.clone())
    }

    fn not_found(&self, context: &Context) -> anyhow::Error {
        let similar = || {
            let siblings = self.path.parent()?.read_dir().ok()?.flatten().take(1000);
            let visible = siblings.filter(|entry| !context.policy.hides(&entry.path()));
            let names: Vec<_> = visible.flat_map(|entry| entry.file_name().into_string()).collect();
            let name = nearest(self.path.file_name()?.to_str()?, names.iter().map(String::as_str))?;
            Some(context.files.name(&self.path.with_file_name(name)))
        };
        match similar() {
            Some(other) => anyhow!("{} does not exist. Did you mean {other}?", self.name),
            None => anyhow!("{} does not exist. Use find or ls to get the path.", self.name),
        }
    }
}
