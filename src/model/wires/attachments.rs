//! Which media a request carries. A note stands in for each of the others.

use std::collections::VecDeque;

use super::history::{Content, History, Item};
use crate::config::Wire;
use crate::model::{Media, Model};

/// With room for the text, these stay inside the request limits of the large providers.
const MAX_COUNT: usize = 40;
const MAX_BYTES: usize = 18 << 20;

pub fn is_supported(media: &Media, model: &Model) -> bool {
    let (info, wire) = (&model.info, model.endpoint.wire);
    match (media.mime.as_str(), wire) {
        ("image/gif", Wire::Gemini | Wire::Ollama) => false,
        ("image/png" | "image/jpeg" | "image/webp" | "image/gif", _) => info.takes_images,
        (_, Wire::Ollama) => false,
        ("application/pdf", _) => info.takes_pdf,
        (_, Wire::Anthropic | Wire::Responses) => false,
        (mime, _) => mime.starts_with("audio/") && info.takes_audio,
    }
}

/// The text that the model gets in place of `media`.
pub fn note(media: &Media, why: &str) -> Content<'static> {
    let name = media.name.as_deref().unwrap_or("An attachment");
    Content::Text(format!("[{name} ({}) is left out: {why}.]", media.mime).into())
}

/// Over budget, the older half goes at once, so that the cached prefix seldom changes. Returns a
/// notice if the newest message caused that.
pub fn keep_to_budget(history: &mut History) -> Option<String> {
    let (mut kept, mut bytes, mut is_over) = (VecDeque::new(), 0, false);
    for (at, item) in history.items.iter_mut().enumerate() {
        let (own, results): (&mut [_], &mut [_]) = match item {
            Item::User(contents) => (contents, &mut []),
            Item::Assistant(_) => continue,
            Item::Results(results) => (&mut [], results),
        };
        for content in own.iter_mut().chain(results.iter_mut().flat_map(|(_, it)| it)) {
            if let Some(media) = content.media() {
                bytes += media.data.len();
                kept.push_back((at, media, content));
            }
        }
        is_over = kept.len() > MAX_COUNT || bytes > MAX_BYTES;
        while is_over && let Some(&(added_at, media, _)) = kept.front() {
            // What has only just arrived may fill the whole budget.
            let divisor = if added_at == at { 1 } else { 2 };
            if kept.len() <= MAX_COUNT / divisor && bytes <= MAX_BYTES / divisor {
                break;
            }
            bytes -= media.data.len();
            if let Some((.., content)) = kept.pop_front() {
                *content = note(media, "the attachments were too many or too large");
            }
        }
    }
    is_over.then(|| {
        format!(
            "A request holds at most {MAX_COUNT} attachments or {} MiB of them, so the oldest are \
             left out.",
            MAX_BYTES >> 20
        )
    })
}
