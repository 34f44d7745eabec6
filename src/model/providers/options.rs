//! Fitting what the user asked for to what a model takes.

use std::time::Duration;

use super::Notify;
use super::catalogue::{Entry, THINKING_LEVELS};
use crate::base::text;
use crate::config::{Generation, Settings};
use crate::model::{DEFAULT_THINKING, ModelInfo, NO_THINKING, Options};

/// Stands for "no limit", yet can be added to any instant.
const A_YEAR: f64 = 365.0 * 24.0 * 3600.0;

/// `notify` is told of each setting that had to change.
pub fn fit(mut wanted: Generation, entry: &Entry, settings: &Settings, notify: Notify) -> Options {
    let info = &entry.info;
    let samples = wanted.temperature.is_some() || wanted.top_p.is_some() || wanted.top_k.is_some();
    if entry.fixed_sampling && samples {
        notify(format!("{} takes no temperature, top-p or top-k; none is sent.", info.id()));
        wanted = Generation { temperature: None, top_p: None, top_k: None, ..wanted };
    }
    wanted.max_tokens = wanted.max_tokens.filter(|tokens| *tokens > 0);
    if let Some(limit) = info.max_output.filter(|limit| wanted.max_tokens > Some(*limit)) {
        notify(format!("{} writes at most {limit} tokens; max-tokens is lowered.", info.id()));
        wanted.max_tokens = Some(limit);
    }
    let timeout = |seconds: f64| {
        Duration::from_secs_f64(if seconds > 0.0 { seconds.min(A_YEAR) } else { A_YEAR })
    };
    let level = wanted.thinking_level.map(|level| text::one_line(&level.to_lowercase(), 40));
    let thinking_off = matches!(level.as_deref(), Some(NO_THINKING | "none"));
    let level = level.filter(|level| !thinking_off && !matches!(&**level, "" | DEFAULT_THINKING));
    wanted.thinking_level = level.and_then(|level| thinking(&level, info, notify));
    Options {
        generation: wanted,
        thinking_off,
        stream: settings.stream,
        stream_timeout: timeout(settings.stream_timeout),
        max_retries: settings.max_retries,
    }
}

/// The model's level that is nearest to the wanted one; of two as near, the lower.
fn thinking(wanted: &str, info: &ModelInfo, notify: Notify) -> Option<String> {
    let rank = |level: &str| THINKING_LEVELS.iter().position(|known| *known == level);
    let Some(wanted_rank) = rank(wanted) else {
        let known = THINKING_LEVELS.join(", ");
        notify(format!(
            "`{wanted}` is not a thinking level, and is ignored. Use default, off, {known}."
        ));
        return None;
    };
    let distance = |level: &&String| rank(level).map(|rank| rank.abs_diff(wanted_rank));
    let nearest = info.thinking_levels.iter().min_by_key(distance);
    match nearest {
        None => notify(format!("{} has no thinking levels; `{wanted}` is ignored.", info.id())),
        Some(level) if level != wanted => {
            notify(format!("{} has no thinking level `{wanted}`; using `{level}`.", info.id()));
        }
        Some(_) => {}
    }
    nearest.cloned()
}
