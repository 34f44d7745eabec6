//! Choosing a session's settings, the theme, or an earlier prompt.

use anyhow::{Context, Result};

use super::accounts;
use crate::base::{Environment, text};
use crate::config;
use crate::protocol::acp::{self, SessionUpdate};
use crate::tui::dialogs::Picker;
use crate::tui::list::Item;
use crate::tui::session::{self, SessionHandle};
use crate::tui::setting::{Setting, SettingKind};
use crate::tui::theme::{self, Palette};
use crate::tui::transcript::Severity;
use crate::tui::ui::{Message, Ui};

/// Takes the choice that `name` names, or else has the user pick one.
pub async fn setting(ui: Ui, handle: SessionHandle, setting: Setting, name: String) -> Result<()> {
    let mut chosen = setting.choices.iter().position(|choice| choice.value == name);
    if chosen.is_none() {
        let items = setting.choices.iter().map(|choice| {
            Item::new(&choice.name, &choice.detail)
                .badge_if(choice.value == setting.current, "current")
        });
        let can_connect = setting.kind == SettingKind::Model && session::is_kit(&handle.agent);
        let others = can_connect.then(|| Item::new("Another provider…", "add its API key"));
        let (items, selected) =
            (items.chain(others).collect(), setting.position().unwrap_or_default());
        chosen = ui
            .show(|answer| Picker::new(&setting.name, items, selected, answer).searching(&name))
            .await;
    }
    match chosen {
        Some(index) if index < setting.choices.len() => {
            return set(ui, handle, setting, index).await;
        }
        Some(_) if accounts::add_key(&ui, handle, "").await? => {
            ui.send(Message::Submit(String::from("/model").into()))
        }
        _ => {}
    }
    Ok(())
}

pub async fn cycle(ui: Ui, handle: SessionHandle, setting: Setting) -> Result<()> {
    let next = setting.position().map_or(0, |index| (index + 1) % setting.choices.len());
    set(ui, handle, setting, next).await
}

async fn set(ui: Ui, handle: SessionHandle, setting: Setting, index: usize) -> Result<()> {
    let choice = setting.choices.get(index).context("there is nothing to choose from")?;
    let (name, value) = (choice.name.clone(), choice.value.clone());
    let update = match setting.id {
        Some(id) => {
            let request = acp::SetSessionConfigOptionRequest::new(handle.id, id, value.as_str());
            let options = handle.agent.request(request).await?.config_options;
            SessionUpdate::ConfigOptionUpdate(acp::ConfigOptionUpdate::new(options))
        }
        None => {
            handle.agent.request(acp::SetSessionModeRequest::new(handle.id, value.clone())).await?;
            SessionUpdate::CurrentModeUpdate(acp::CurrentModeUpdate::new(value))
        }
    };
    ui.send(Message::Update(update.into()));
    // The footer shows each of the other settings.
    if setting.kind == SettingKind::Sandbox {
        ui.notify(Severity::Info, name);
    }
    Ok(())
}

/// The picker shows each theme as it is reached.
pub async fn theme(ui: Ui, env: Environment, current: Palette, mut name: String) -> Result<()> {
    if name.is_empty() {
        let names = theme::names(&env);
        let load = |name: &String| Palette::load(&name.as_str().into(), &env).ok();
        let palettes: Vec<_> = names.iter().map(load).collect();
        let selected = palettes.iter().position(|palette| *palette == Some(current));
        let items = names.iter().enumerate();
        let items =
            items.map(|(at, name)| Item::new(name, "").badge_if(Some(at) == selected, "current"));
        let (items, screen) = (items.collect(), ui.clone());
        let preview = move |index: usize| {
            let palette = palettes.get(index).copied().flatten().unwrap_or(current);
            screen.send(Message::Palette(palette.into()));
        };
        let picker = |answer| {
            Picker::new("Theme", items, selected.unwrap_or_default(), answer).on_move(preview)
        };
        let chosen = ui.show(picker).await.and_then(|index| names.into_iter().nth(index));
        ui.send(Message::Palette(current.into()));
        let Some(chosen) = chosen else { return Ok(()) };
        name = chosen;
    }
    ui.send(Message::Palette(Palette::load(&name.as_str().into(), &env)?.into()));
    tokio::task::spawn_blocking(move || config::save_preference(&env, "theme", &name)).await?
}

pub async fn earlier_prompt(ui: Ui, prompts: Vec<String>) -> Result<()> {
    let mut seen = std::collections::HashSet::new();
    let latest_first = prompts.iter().rev().filter(|prompt| seen.insert(*prompt));
    let choices = latest_first.map(|prompt| (Item::new(text::one_line(prompt, 500), ""), prompt));
    if let Some(prompt) = ui.pick("Earlier prompts", choices.collect(), 0).await {
        ui.send(Message::Restore(prompt.clone().into()));
    }
    Ok(())
}
