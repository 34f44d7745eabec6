//! The agents to measure, from their profiles.

use std::env::consts::ARCH;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::Options;
use crate::agent::fill_json;
use crate::{Agent, Profile, read_json};

const PROFILES: [(&str, &str); 7] = [
    ("kit", include_str!("../../profiles/kit.json")),
    ("codex-acp", include_str!("../../profiles/codex-acp.json")),
    ("codex-acp-ts", include_str!("../../profiles/codex-acp-ts.json")),
    ("opencode", include_str!("../../profiles/opencode.json")),
    ("gemini", include_str!("../../profiles/gemini.json")),
    ("qwen", include_str!("../../profiles/qwen.json")),
    ("claude", include_str!("../../profiles/claude.json")),
];

pub struct Contestant {
    pub name: String,
    pub agent: Agent,
    /// What counts as its size on disk.
    pub install: PathBuf,
}

impl Contestant {
    pub fn all(options: &Options) -> Result<Vec<Self>> {
        let known = PROFILES.iter().map(|(name, _)| *name);
        let installed = known.filter(|name| *name == "kit" || options.peers.join(name).exists());
        match options.agents.is_empty() {
            true => installed.map(|name| Self::named(name, options)).collect(),
            false => options.agents.iter().map(|name| Self::named(name, options)).collect(),
        }
    }

    /// `name` is one of ours, or a profile's path.
    pub fn named(name: &str, options: &Options) -> Result<Self> {
        let written: Value = match PROFILES.iter().find(|(known, _)| *known == name) {
            Some((_, text)) => serde_json::from_str(text)?,
            None => read_json(name.as_ref()).with_context(|| {
                format!("name a profile's file, or one of {}", PROFILES.map(|it| it.0).join(", "))
            })?,
        };
        let (kit, peers) = (path::absolute(&options.kit)?, path::absolute(&options.peers)?);
        let values = [
            ("kit", &*kit.to_string_lossy()),
            ("peers", &*peers.to_string_lossy()),
            ("platform", if ARCH == "aarch64" { "linux-arm64" } else { "linux-x64" }),
        ];
        let mut profile: Profile = serde_json::from_value(fill_json(&written, &values))
            .with_context(|| format!("{name} is not a profile"))?;
        profile.env.entry("PATH".into()).or_insert(search_path(options)?);

        let install = profile.install.as_ref().or(profile.command.first());
        let install = PathBuf::from(install.with_context(|| format!("{name} has no command"))?);
        ensure!(
            install.exists(),
            "{name} is not at {}; build or install it, or see --kit, --peers and a profile's \
             `install`",
            install.display()
        );
        let name = Path::new(name).file_stem().unwrap_or_default().to_string_lossy().into();
        Ok(Self { name, agent: Agent::new(Vec::new(), profile)?.unattended(), install })
    }
}

/// Ours, after the peers' Node and ripgrep.
pub fn search_path(options: &Options) -> Result<String> {
    let runtime = path::absolute(&options.peers)?.join("runtime/bin");
    Ok(format!("{}:{}", runtime.display(), std::env::var("PATH").context("cannot read PATH")?))
}
