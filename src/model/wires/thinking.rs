//! What a request says about thinking. Each wire has its own words for it.

use super::workaround::{Workaround, Workarounds};
use crate::config::Wire;
use crate::model::Model;

#[derive(Clone, Copy, PartialEq)]
pub enum Thinking<'a> {
    /// The request says nothing, which leaves it to the model.
    Unset,
    Off,
    At(&'a str),
}

impl<'a> Thinking<'a> {
    /// Nothing says for sure which models can stop thinking. One that refuses to gets its lowest
    /// level, and a server that rejects that too gets no thinking option at all.
    pub fn of(model: &'a Model, workarounds: &Workarounds) -> Self {
        let Model { info, options, endpoint } = model;
        if !options.thinking_off {
            return options.generation.thinking_level.as_deref().map_or(Self::Unset, Self::At);
        }
        let has_no_switch = info.name.contains("gpt-oss")
            || (endpoint.wire == Wire::Gemini && !info.thinks_by_budget);
        match info.thinking_levels.first().map(String::as_str) {
            _ if workarounds.has(&Workaround::DefaultThinking) => Self::Unset,
            lowest if has_no_switch || workarounds.has(&Workaround::LowestThinking) => {
                let is_little = |level: &&str| matches!(*level, "minimal" | "low" | "medium");
                lowest.filter(is_little).map_or(Self::Unset, Self::At)
            }
            None if endpoint.wire != Wire::Ollama => Self::Unset,
            _ => Self::Off,
        }
    }

    pub fn level(self) -> Option<&'a str> {
        if let Self::At(level) = self { Some(level) } else { None }
    }

    /// In OpenAI's words.
    pub fn effort(self) -> Option<&'a str> {
        if self == Self::Off { Some("none") } else { self.level() }
    }

    pub fn is_on(self) -> Option<bool> {
        (self != Self::Unset).then_some(self != Self::Off)
    }

    /// In tokens, for models that take no named effort.
    pub fn budget(self) -> Option<u64> {
        self.effort().map(|effort| match effort {
            "none" => 0,
            "minimal" => 1024,
            "low" => 4096,
            "medium" => 10_240,
            "high" => 20_480,
            _ => 32_768,
        })
    }
}
