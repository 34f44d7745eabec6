//! The `theme` setting: a name, a file, or colours to override.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use ratatui::style::Color;
use serde_json::{Map, Value};

use super::{PALETTES, Palette, ROLES};
use crate::base::Environment;
use crate::config::Document;

const EXTENSIONS: [&str; 3] = ["yml", "yaml", "json"];

/// The built-in themes, then the user's.
pub fn names(env: &Environment) -> Vec<String> {
    let mut names: Vec<String> = PALETTES.iter().map(|palette| palette.0.into()).collect();
    names.push("terminal".into());
    for (name, _) in user_themes(env) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    names
}

fn user_themes(env: &Environment) -> Vec<(String, PathBuf)> {
    let entries =
        std::fs::read_dir(env.config_dir().join("themes")).into_iter().flatten().flatten();
    let named = |path: PathBuf| Some((path.file_stem()?.to_str()?.to_lowercase(), path));
    let mut themes: Vec<_> = entries
        .map(|entry| entry.path())
        .filter(|path| is_theme_file(path))
        .filter_map(named)
        .collect();
    themes.sort();
    themes
}

fn is_theme_file(path: &Path) -> bool {
    path.extension().is_some_and(|found| EXTENSIONS.iter().any(|e| found.eq_ignore_ascii_case(e)))
}

impl Palette {
    pub fn load(setting: &Value, env: &Environment) -> Result<Self> {
        match setting {
            Value::String(path) if is_theme_file(path.as_ref()) || path.contains('/') => {
                Self::read(&env.absolute(path, Path::new("")))
            }
            Value::String(name) => {
                let name = name.trim().to_lowercase();
                match user_themes(env).into_iter().find(|(known, _)| *known == name) {
                    Some((_, path)) => Self::read(&path),
                    None => Self::built_in(&name).with_context(|| {
                        format!("there is no theme `{name}`; choose from {}", names(env).join(", "))
                    }),
                }
            }
            Value::Object(colours) => Self::with_overrides(colours).context("cannot use `theme`"),
            _ => bail!("`theme` must be a name, a file, or colours by role"),
        }
    }

    fn read(path: &Path) -> Result<Self> {
        let read = || {
            let colours = Document::read(path)?.context("there is no such file")?.value;
            Self::with_overrides(colours.as_object().context("it must give colours by role")?)
        };
        read().with_context(|| format!("cannot use the theme {}", path.display()))
    }

    fn with_overrides(colours: &Map<String, Value>) -> Result<Self> {
        let mut palette = Self::default();
        if let Some((_, base)) = colours.iter().find(|(key, _)| key.eq_ignore_ascii_case("base")) {
            let name = base.as_str().unwrap_or_default().trim().to_lowercase();
            palette = Self::built_in(&name).with_context(|| {
                format!("`base` must name a built-in theme, and {base} is none")
            })?;
        }
        for (role, value) in colours.iter().filter(|(role, _)| !role.eq_ignore_ascii_case("base")) {
            let index = ROLES.iter().position(|known| known.eq_ignore_ascii_case(role));
            let index =
                index.with_context(|| format!("`{role}` is not one of {}", ROLES.join(", ")))?;
            let sides = match value {
                Value::Object(sides) => {
                    sides.iter().map(|(side, v)| (side.to_lowercase(), v)).collect()
                }
                both => vec![("dark".to_owned(), both), ("light".to_owned(), both)],
            };
            for (side, value) in sides {
                let colour = colour(role, value)?;
                match side.as_str() {
                    "dark" => (palette.dark[index], palette.unknown[index]) = (colour, colour),
                    "light" => palette.light[index] = colour,
                    _ => bail!("`{role}` takes `light` and `dark`, not `{side}`"),
                }
            }
        }
        Ok(palette)
    }
}

fn colour(role: &str, value: &Value) -> Result<Color> {
    let text = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned());
    text.parse().map_err(|_| {
        anyhow!("`{role}` is {value}; write \"#rrggbb\" in quotes, a name such as red, or 0 to 255")
    })
}
