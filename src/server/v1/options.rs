//! A session's choices, as ACP's config options and modes.

use clap::ValueEnum;

use crate::base::text;
use crate::config::{Approval, Sandbox, name_of};
use crate::engine::{Choice, Invalid, ModelOptions, Options};
use crate::model::{DEFAULT_THINKING, ModelInfo};
use crate::policy::Mode;
use crate::protocol::acp::{
    self, SessionConfigOption as ConfigOption, SessionConfigOptionCategory as Category,
    SessionConfigSelectOption as SelectOption, SessionUpdate,
};

pub const APPROVAL: &str = "approval";
const MODEL: &str = "model";
const THINKING: &str = "thinking_level";
const SANDBOX: &str = "sandbox";

pub fn choice(option: &str, value: &str) -> Result<Choice, Invalid> {
    match option {
        APPROVAL => parse(value).map(Choice::Approval),
        SANDBOX => parse(value).map(Choice::Sandbox),
        MODEL => Ok(Choice::Model(value.into())),
        THINKING => Ok(Choice::ThinkingLevel(value.into())),
        _ => Err(Invalid(format!("there is no option {:?}", text::one_line(option, 80)))),
    }
}

/// Older clients know the approval mode only as a mode, so it is sent in both forms.
pub fn changed(options: Options) -> [SessionUpdate; 2] {
    [
        SessionUpdate::CurrentModeUpdate(acp::CurrentModeUpdate::new(name_of(
            options.mode.approval,
        ))),
        SessionUpdate::ConfigOptionUpdate(acp::ConfigOptionUpdate::new(all(options))),
    ]
}

pub fn modes(mode: Mode) -> acp::SessionModeState {
    let modes = select_options::<Approval>(capitalised).into_iter();
    let modes =
        modes.map(|it| acp::SessionMode::new(it.value.0, it.name).description(it.description));
    acp::SessionModeState::new(name_of(mode.approval), modes.collect())
}

pub fn all(Options { mode, model }: Options) -> Vec<ConfigOption> {
    let approvals = select_options::<Approval>(capitalised);
    let approval = ConfigOption::select(APPROVAL, "Approval", name_of(mode.approval), approvals);
    let mut options = vec![approval.category(Category::Mode)];
    if let Some(ModelOptions { current, thinking_level, usable }) = model {
        let model = ConfigOption::select(MODEL, "Model", current.id(), by_provider(usable));
        options.push(model.category(Category::Model));
        if !current.thinking_levels.is_empty() {
            options.push(thinking(&current, thinking_level));
        }
    }
    let sandboxes = select_options::<Sandbox>(|name| format!("Sandbox: {name}"));
    options.push(ConfigOption::select(SANDBOX, "Sandbox", name_of(mode.sandbox), sandboxes));
    options
}

fn thinking(model: &ModelInfo, level: Option<String>) -> ConfigOption {
    let levels = model.thinking_choices();
    let level = level.filter(|it| levels.contains(&it.as_str())).unwrap_or(DEFAULT_THINKING.into());
    let option = |level: &str| SelectOption::new(level.to_owned(), format!("Thinking: {level}"));
    let levels: Vec<_> = levels.into_iter().map(option).collect();
    ConfigOption::select(THINKING, "Thinking", level, levels).category(Category::ThoughtLevel)
}

fn by_provider(models: Vec<ModelInfo>) -> Vec<acp::SessionConfigSelectGroup> {
    let mut groups: Vec<acp::SessionConfigSelectGroup> = Vec::new();
    for model in models {
        let (option, name) = (SelectOption::new(model.id(), model.label), model.provider);
        match groups.iter_mut().rfind(|group| group.name == name) {
            Some(group) => group.options.push(option),
            None => {
                groups.push(acp::SessionConfigSelectGroup::new(name.clone(), name, vec![option]))
            }
        }
    }
    groups
}

fn select_options<T: ValueEnum>(label: fn(&str) -> String) -> Vec<SelectOption> {
    let values = T::value_variants().iter().filter_map(ValueEnum::to_possible_value);
    let options = values.map(|value| {
        SelectOption::new(value.get_name().to_owned(), label(value.get_name()))
            .description(value.get_help().map(ToString::to_string))
    });
    options.collect()
}

/// `Auto edit` for `auto_edit`.
fn capitalised(name: &str) -> String {
    let mut label = name.replace('_', " ");
    if let Some(initial) = label.get_mut(..1) {
        initial.make_ascii_uppercase();
    }
    label
}

fn parse<T: ValueEnum>(value: &str) -> Result<T, Invalid> {
    T::from_str(value, true).map_err(|_| {
        let known: Vec<_> = T::value_variants().iter().cloned().map(name_of).collect();
        Invalid(format!("{:?} is not one of {}", text::one_line(value, 80), known.join(", ")))
    })
}
