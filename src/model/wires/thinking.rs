//! What a request says about thinking. Each wire has its own words for it.

use super::Concession;
use crate::config::Wire;
use crate::model::Model;

#[derive(Clone, Copy, PartialEq)]
pub enum Thinking<'a> {
    /// It is left to the model.
    Unsaid,
    Off,
    At(&'a str),
}

impl<'a> Thinking<'a> {
    /// Nothing says for sure which models can stop thinking. One that refuses to gets its lowest
    /// level, and a server that refuses that too gets no word about it.
    pub fn of(model: &'a Model, is_conceded: impl Fn(Concession) -> bool) -> Self {
        let Model { info, options, endpoint } = model;
        if !options.thinking_off {
            return options.thinking.as_deref().map_or(Self::Unsaid, Self::At);
        }
        let has_no_switch = info.name.contains("gpt-oss")
            || (endpoint.wire == Wire::Gemini && !info.thinks_by_budget);
        match info.thinking_levels.first().map(String::as_str) {
            _ if is_conceded(Concession::UsualThinking) => Self::Unsaid,
            lowest if has_no_switch || is_conceded(Concession::LeastThinking) => {
                let is_little = |level: &&str| matches!(*level, "minimal" | "low" | "medium");
                lowest.filter(is_little).map_or(Self::Unsaid, Self::At)
            }
            None if endpoint.wire != Wire::Ollama => Self::Unsaid,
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
        (self != Self::Unsaid).then_some(self != Self::Off)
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
