//! What becomes of a result that is too long for the model.

use std::path::Path;

use crate::base::{files, text};
use crate::model::{Part, text_of};

/// Keeps the start of the text, and names a file in `storage` that holds all of it.
/// It may write that file, so call it on a blocking thread.
pub fn fit(mut parts: Vec<Part>, max_bytes: usize, storage: &Path) -> Vec<Part> {
    let whole = text_of(&parts);
    if whole.len() <= max_bytes {
        return parts;
    }
    let file = storage.join(format!("result-{:.12}.txt", files::digest(whole.as_bytes())));
    let rest = match files::write_private(&file, &whole) {
        Ok(()) => format!("All of it is in {}: search it, or read a part.", file.display()),
        Err(error) => format!("The rest is lost ({error:#}): ask for less."),
    };
    let note = format!("\n[Cut from {} bytes. {rest}]", whole.len());
    let start = text::head(&whole, max_bytes.saturating_sub(note.len()));
    parts.retain(|part| matches!(part, Part::Media(_)));
    parts.insert(0, Part::Text(format!("{start}{note}")));
    parts
}
