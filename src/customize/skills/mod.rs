//! Skills, in the Agent Skills format. The model sees each one's description, its instructions
//! once it is activated, and its bundled files when it reads them.

mod bundled;
mod discover;
mod tool;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
pub use bundled::BUNDLED;
pub use discover::{discover, find};
use html_escape::{encode_double_quoted_attribute, encode_text};
use serde::Deserialize;
use serde_json::Value;
pub use tool::ActivateSkill;

use super::front_matter;
use crate::base::text;

const MAX_DESCRIPTION: usize = 1024;
const MAX_RESOURCES: usize = 100;

#[derive(Clone)]
pub struct Skill {
    pub name: String,
    pub description: String,
    pub path: PathBuf,
    /// `user`, `project` or `given`.
    pub scope: &'static str,
    /// Only the user can activate it.
    pub hidden: bool,
    /// It lacks the name that the format requires, and goes by its folder's.
    pub unnamed: bool,
    /// How else it departs from the format. It works all the same.
    pub remarks: Vec<&'static str>,
    pub(super) hint: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Header {
    name: Option<String>,
    description: String,
    compatibility: Value,
    disable_model_invocation: bool,
    argument_hint: Value,
}

impl Skill {
    pub fn read(path: &Path, scope: &'static str) -> Result<Self> {
        let (header, body): (Header, _) = front_matter::read(path)?;
        let description = Some(header.description.trim()).filter(|text| !text.is_empty());
        let description = description.with_context(|| {
            format!("{}: a skill needs a `description` in its front matter", path.display())
        })?;
        let folder = own_folder(path).and_then(Path::file_name).map(|name| name.to_string_lossy());
        let fallback = || folder.clone().map_or_else(|| front_matter::stem(path), String::from);
        let written = header.name.clone().unwrap_or_else(fallback);

        let characters = |text: &str| text.chars().count();
        let compatibility = header.compatibility.as_str().unwrap_or_default();
        let checks = [
            (!is_well_named(&written), "the name should be 1 to 64 of a-z, 0-9 and single hyphens"),
            (folder.is_some_and(|folder| folder != written), "the name differs from its folder's"),
            (characters(description) > MAX_DESCRIPTION, "the description is over 1024 characters"),
            (characters(compatibility) > 500, "`compatibility` is over 500 characters"),
            (body.lines().count() > 500, "the body is over 500 lines"),
        ];
        Ok(Self {
            name: front_matter::command_name(&written),
            description: text::one_line(description, MAX_DESCRIPTION),
            path: path.into(),
            scope,
            hidden: header.disable_model_invocation,
            unnamed: header.name.is_none(),
            remarks: checks.iter().filter(|(failed, _)| *failed).map(|it| it.1).collect(),
            hint: front_matter::hint(&header.argument_hint),
        })
    }

    /// Its instructions, read afresh, and the names of the files that come with it.
    pub(super) fn content(&self) -> Result<String> {
        let (_, body): (Header, _) = front_matter::read(&self.path)?;
        let name = encode_double_quoted_attribute(&self.name);
        Ok(format!("<skill_content name=\"{name}\">\n{body}\n{}</skill_content>", self.resources()))
    }

    fn resources(&self) -> String {
        let Some(folder) = own_folder(&self.path) else { return String::new() };
        let mut walk = ignore::WalkBuilder::new(folder);
        walk.parents(false).git_global(false).follow_links(true).max_depth(Some(5));
        walk.filter_entry(|entry| entry.file_name() != "node_modules").sort_by_file_name(Ord::cmp);
        let mut files = walk
            .build()
            .flatten()
            .filter(|entry| entry.path().is_file() && entry.path() != self.path)
            .map(|entry| text::relative(entry.path(), folder));
        let line = |file: String| format!("<file>{}</file>\n", encode_text(&file));
        let listed: String = files.by_ref().take(MAX_RESOURCES).map(line).collect();
        if listed.is_empty() {
            return listed;
        }
        let more = if files.next().is_some() { "There are more; list the folder.\n" } else { "" };
        format!(
            "\nRelative paths in this skill start from {}\n\
             <skill_resources>\n{listed}{more}</skill_resources>\n",
            folder.display()
        )
    }
}

/// The part of the system prompt that lists `skills`.
pub(super) fn catalogue(skills: &[Skill]) -> String {
    let entry = |skill: &Skill| {
        format!(
            "<skill><name>{}</name><description>{}</description><location>{}</location></skill>\n",
            encode_text(&skill.name),
            encode_text(&skill.description),
            encode_text(&skill.path.to_string_lossy()),
        )
    };
    format!(
        "When a task fits one of these skills, call activate_skill first and follow what it says.\n\
         <available_skills>\n{}</available_skills>",
        skills.iter().map(entry).collect::<String>()
    )
}

/// The folder of a `SKILL.md`. A skill that is a lone file has none.
fn own_folder(path: &Path) -> Option<&Path> {
    path.parent().filter(|_| path.file_name().is_some_and(|it| it.eq_ignore_ascii_case("SKILL.md")))
}

fn is_well_named(name: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    name.len() <= 64 && name.split('-').all(|word| !word.is_empty() && word.bytes().all(is_plain))
}
