//! The rows around the composer: what kit is waiting for, what is queued, and the session's state.

use std::collections::VecDeque;
use std::time::Duration;

use super::composer::Draft;
use super::render::{Look, Row, Span, layout};
use super::session::Session;
use super::setting::SettingKind;
use crate::base::text;

pub const SPINNER_STEP: Duration = Duration::from_millis(100);
const QUEUED_SHOWN: usize = 3;

pub fn spinner(elapsed: Duration, look: &Look) -> Span {
    const FRAMES: [&str; 10] = ["⠋ ", "⠙ ", "⠹ ", "⠸ ", "⠼ ", "⠴ ", "⠦ ", "⠧ ", "⠇ ", "⠏ "];
    let step = elapsed.as_millis() / SPINNER_STEP.as_millis();
    Span::styled(FRAMES[step as usize % FRAMES.len()], look.theme.primary)
}

pub fn activity(what: &str, elapsed: Duration, cancel_key: Option<&str>, look: &Look) -> Row {
    let time = match elapsed.as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds => format!("{}m {:02}s", seconds / 60, seconds % 60),
    };
    let hint = cancel_key.map(|key| format!(" · {key} to cancel")).unwrap_or_default();
    vec![spinner(elapsed, look), what.to_owned().into(), look.muted(format!("  {time}{hint}"))]
        .into()
}

pub fn queued(queue: &VecDeque<Draft>, look: &Look) -> Vec<Row> {
    let line = |draft: &Draft| format!("  ↳ queued: {}", text::one_line(&draft.text, look.width));
    let more = queue.len().checked_sub(QUEUED_SHOWN).filter(|more| *more > 0);
    let lines =
        queue.iter().take(QUEUED_SHOWN).map(line).chain(more.map(|n| format!("    and {n} more")));
    lines.map(|line| look.muted(line).into()).collect()
}

pub fn widget(session: &Session, height: usize) -> Vec<Row> {
    session.panel.widget.iter().take(height).map(|line| format!("  {line}").into()).collect()
}

/// Mode, model, thinking level and the extensions' status; then context used and cost.
pub fn line(session: &Session, look: &Look) -> Row {
    let theme = &look.theme;
    let mut left = Vec::new();
    if let Some(mode) = session.setting(SettingKind::Mode) {
        let style = match mode.current.as_str() {
            "plan" => theme.secondary,
            "auto_edit" => theme.success,
            "auto" => theme.warning,
            _ => theme.primary,
        };
        left.push(Span::styled(mode.current_name().to_lowercase(), style));
        let is_unconfined =
            session.setting(SettingKind::Sandbox).is_some_and(|s| s.current == "off");
        if mode.current == "auto" && is_unconfined {
            left.push(Span::styled("no sandbox", theme.error));
        }
    }
    if let Some(model) = session.setting(SettingKind::Model) {
        left.push(look.muted(model.current_name()));
    }
    if let Some(level) = session.setting(SettingKind::Thinking)
        && !["off", "default"].contains(&&*level.current)
    {
        left.push(look.muted(format!("thinking {}", level.current)));
    }

    left.extend(session.panel.status.iter().map(|text| look.muted(text)));

    let mut right = Vec::new();
    if let Some(usage) = &session.usage {
        if let Some(percent) = usage.used.saturating_mul(100).checked_div(usage.size) {
            let style = if percent < 80 { theme.muted } else { theme.warning };
            right.push(Span::styled(format!("{percent}% context"), style));
        }
        if let Some(cost) = usage.cost.as_ref().filter(|cost| cost.amount > 0.0) {
            let amount = cost.amount.max(0.01);
            right.push(look.muted(if cost.currency == "USD" {
                format!("${amount:.2}")
            } else {
                format!("{amount:.2} {}", cost.currency)
            }));
        }
    }
    let joined = |parts: Vec<Span>| parts.chunks(1).collect::<Vec<_>>().join(&look.muted(" · "));
    let left = [vec!["  ".into()], joined(left)].concat();
    layout::spread(left.into(), joined(right).into(), look.width)
}
