//! The skills that come with kit, which are pages of its manual.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::base::{Environment, files};
use crate::customize::extensions;

/// An installed skill ends with this and a digest of the rest, which shows whether it was edited.
const CHECKSUM_PREFIX: &str = "\n<!-- kit skill install: ";

pub struct BundledSkill {
    name: &'static str,
    description: &'static str,
    page: &'static str,
    /// Each file's name and content.
    references: &'static [(&'static str, &'static str)],
}

pub const BUNDLED: [BundledSkill; 2] = [
    BundledSkill {
        name: "kit-extensions",
        description: "Use when writing or fixing a Lua extension for the kit coding agent",
        page: include_str!("../../../docs/extensions.md"),
        references: &[
            ("kit.lua", extensions::API),
            ("hooks.md", include_str!("../../../docs/hooks.md")),
        ],
    },
    BundledSkill {
        name: "kit-sdk",
        description: "Use when embedding the kit coding agent in a Rust program",
        page: include_str!("../../../docs/sdk.md"),
        references: &[],
    },
];

impl BundledSkill {
    /// Replaces an earlier copy, unless the user has edited that. Returns the skill's file.
    pub fn install(&self, env: &Environment) -> Result<PathBuf> {
        let Self { name, description, page, references } = self;
        let folder = env.config_dir().join("skills").join(name);
        let path = folder.join("SKILL.md");
        let with_checksum =
            |text: &str| format!("{text}{CHECKSUM_PREFIX}{} -->\n", files::digest(text.as_bytes()));
        let is_unedited = |old: &str| {
            old.rsplit_once(CHECKSUM_PREFIX).is_some_and(|(text, _)| with_checksum(text) == old)
        };
        ensure!(
            files::read_text(&path)?.is_none_or(|old| is_unedited(&old)),
            "{} has changes of yours; move it away to install {name} afresh",
            path.display()
        );
        for (name, content) in *references {
            files::write_private(&folder.join(name), content)?;
        }
        let text = format!("---\nname: {name}\ndescription: {description}\n---\n{page}");
        files::write_private(&path, with_checksum(&text))?;
        Ok(path)
    }
}
