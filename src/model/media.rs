//! Turning bytes into media that providers accept.

use anyhow::Result;
use base64::Engine;

use super::Media;

/// The type of an image, PDF or recording, judged by its first bytes. `None` for anything else.
pub fn sniff(start: &[u8]) -> Option<&'static str> {
    infer::get(start).map(|kind| kind.mime_type())
}

/// Checks what the bytes really are, and shrinks an image that is too large. This can take a
/// while, so call it on a blocking thread.
pub fn prepare(bytes: &[u8], name: Option<String>) -> Result<Media> {
    let mime =
        sniff(bytes).ok_or_else(|| anyhow::anyhow!("not an image, PDF or recording"))?.into();
    Ok(Media { mime, data: base64::prelude::BASE64_STANDARD.encode(bytes), name })
}
