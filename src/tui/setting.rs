//! What the user can choose in a session: its model, mode, thinking level and sandbox.

use crate::protocol::acp::{self, SessionConfigOptionCategory as Category};

/// A config option, or an older agent's list of modes.
#[derive(Clone)]
pub struct Setting {
    pub kind: SettingKind,
    /// Absent for a list of modes.
    pub id: Option<acp::SessionConfigId>,
    pub name: String,
    pub current: String,
    pub choices: Vec<Choice>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum SettingKind {
    Model,
    Mode,
    Thinking,
    Sandbox,
}

#[derive(Clone)]
pub struct Choice {
    pub value: String,
    pub name: String,
    pub detail: String,
}

impl Setting {
    pub fn position(&self) -> Option<usize> {
        self.choices.iter().position(|choice| choice.value == self.current)
    }

    pub fn current_name(&self) -> &str {
        self.position().and_then(|index| self.choices.get(index)).map_or(&self.current, |c| &c.name)
    }

    pub fn of_option(option: acp::SessionConfigOption) -> Option<Self> {
        let kind = match (&*option.id.0, option.category) {
            ("sandbox", _) => SettingKind::Sandbox,
            ("model", _) | (_, Some(Category::Model)) => SettingKind::Model,
            ("mode", _) | (_, Some(Category::Mode)) => SettingKind::Mode,
            (_, Some(Category::ThoughtLevel)) => SettingKind::Thinking,
            _ => return None,
        };
        let acp::SessionConfigKind::Select(select) = option.kind else { return None };
        let choice = |option: acp::SessionConfigSelectOption, group: Option<&String>| Choice {
            value: option.value.to_string(),
            name: option.name,
            detail: match (group, option.description) {
                (Some(group), Some(description)) => format!("{group} · {description}"),
                (group, description) => description.or(group.cloned()).unwrap_or_default(),
            },
        };
        let mut choices = Vec::new();
        match select.options {
            acp::SessionConfigSelectOptions::Ungrouped(all) => {
                choices.extend(all.into_iter().map(|option| choice(option, None)))
            }
            acp::SessionConfigSelectOptions::Grouped(groups) => {
                for group in groups {
                    choices.extend(group.options.into_iter().map(|o| choice(o, Some(&group.name))));
                }
            }
            _ => {}
        }
        let current = select.current_value.to_string();
        Some(Self { kind, id: Some(option.id), name: option.name, current, choices })
    }

    pub fn of_modes(modes: acp::SessionModeState) -> Self {
        let choices = modes.available_modes.into_iter().map(|mode| Choice {
            value: mode.id.to_string(),
            name: mode.name,
            detail: mode.description.unwrap_or_default(),
        });
        let current = modes.current_mode_id.to_string();
        Self {
            kind: SettingKind::Mode,
            id: None,
            name: "Mode".into(),
            current,
            choices: choices.collect(),
        }
    }
}
