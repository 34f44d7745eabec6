//! Which media a request carries. A note stands in for each of the others.

use std::collections::VecDeque;

use super::turn::{Piece, Turns, has_media};
use crate::config::Wire;
use crate::model::{Media, Model};

/// With room for the text, these stay inside the request limits of the large providers.
const MOST: usize = 40;
const MOST_BYTES: usize = 18 << 20;

pub fn is_taken(media: &Media, model: &Model) -> bool {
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

pub fn note(media: &Media, why: &str) -> Piece<'static> {
    let name = media.name.as_deref().unwrap_or("An attachment");
    Piece::Text(format!("[{name} ({}) is left out: {why}.]", media.mime).into())
}

/// Over budget, the older half goes at once, so that the cached prefix seldom changes. Returns a
/// notice if the newest turn caused that.
pub fn keep_to_budget(turns: &mut Turns) -> Option<String> {
    if !has_media(&turns.pieces) {
        return None;
    }
    let (mut kept, mut bytes) = (VecDeque::new(), 0);
    let (mut start, mut is_over) = (0, false);
    for end in turns.piece_ends() {
        for at in start..end {
            if let Piece::Media(media) = turns.pieces[at] {
                bytes += media.data.len();
                kept.push_back((at, media));
            }
        }
        is_over = kept.len() > MOST || bytes > MOST_BYTES;
        while is_over && let Some(&(at, media)) = kept.front() {
            // What has only just arrived may fill the whole budget.
            let share = if at >= start { 1 } else { 2 };
            if kept.len() <= MOST / share && bytes <= MOST_BYTES / share {
                break;
            }
            kept.pop_front();
            bytes -= media.data.len();
            turns.pieces[at] = note(media, "the attachments were too many or too large");
        }
        start = end;
    }
    is_over.then(|| {
        format!(
            "A request holds at most {MOST} attachments or {} MiB of them, so the oldest are \
             left out.",
            MOST_BYTES >> 20
        )
    })
}
