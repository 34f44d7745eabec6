//! Turning bytes into media that providers accept.

use std::io::Cursor;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::imageops::thumbnail;
use image::{DynamicImage, ImageDecoder, ImageEncoder, ImageFormat, ImageReader, Limits};
use image::{Pixel, Rgba};

use super::Media;

/// The strictest large provider takes no more than this, once a request holds many images.
const LONGEST_SIDE: u32 = 2000;
const IMAGE_BYTES: usize = 3 << 20;
const OTHER_BYTES: usize = 13 << 20;

/// The type of an image, PDF or recording, judged by its first bytes. `None` for anything else.
pub fn sniff(start: &[u8]) -> Option<&'static str> {
    use ImageFormat::{Gif, Jpeg, Png, WebP};
    if let Ok(format @ (Gif | Jpeg | Png | WebP)) = image::guess_format(start) {
        return Some(format.to_mime_type());
    }
    if start.starts_with(b"%PDF-") {
        return Some("application/pdf");
    }
    // Some signatures, such as "ID3", could also begin a text.
    let is_binary = start.iter().take(16).any(|byte| matches!(byte, 0..9 | 0xF8..));
    match infer::get(start).filter(|_| is_binary)?.mime_type() {
        "audio/x-wav" => Some("audio/wav"),
        "audio/x-flac" => Some("audio/flac"),
        "audio/opus" => Some("audio/ogg"),
        mime @ ("audio/mpeg" | "audio/ogg" | "audio/m4a" | "audio/aac") => Some(mime),
        _ => None,
    }
}

/// Checks what the bytes really are, and shrinks an image that is too large. This can take a
/// while, so call it on a blocking thread.
pub fn prepare(bytes: &[u8], name: Option<String>) -> Result<Media> {
    let mime = sniff(bytes).context(
        "it is not a PNG, JPEG, GIF or WebP image, a PDF or a recording; convert it to one of those",
    )?;
    let shrunk = match mime.starts_with("image/") {
        true => shrink(bytes, mime).context("the image is damaged, or too large to open")?,
        false => None,
    };
    let (mime, bytes) = shrunk.as_ref().map_or((mime, bytes), |(mime, bytes)| (mime, bytes));
    ensure!(
        bytes.len() <= OTHER_BYTES,
        "it is larger than the limit of {} MiB; attach a part of it",
        OTHER_BYTES >> 20
    );
    Ok(Media { mime: mime.into(), data: base64::prelude::BASE64_STANDARD.encode(bytes), name })
}

/// `None` if the image will do as it is.
fn shrink(bytes: &[u8], mime: &str) -> Result<Option<(&'static str, Vec<u8>)>> {
    let mut decoder = ImageReader::new(Cursor::new(bytes)).with_guessed_format()?.into_decoder()?;
    let (width, height) = decoder.dimensions();
    let longest = width.max(height);
    if longest <= LONGEST_SIDE && bytes.len() <= IMAGE_BYTES {
        return Ok(None);
    }
    Limits::default().reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let scale = |side: u32| {
        (u64::from(side) * u64::from(LONGEST_SIDE) / u64::from(longest.max(LONGEST_SIDE))).max(1)
    };
    let (width, height) = (scale(width) as u32, scale(height) as u32);
    // Scaling a buffer of one known kind is several times faster than scaling a `DynamicImage`.
    let whole = DynamicImage::from_decoder(decoder)?;
    let mut small: DynamicImage = match whole.color().has_alpha() {
        true => thumbnail(&whole.into_rgba8(), width, height).into(),
        false => thumbnail(&whole.into_rgb8(), width, height).into(),
    };
    small.apply_orientation(orientation);

    // PNG keeps the text of a screenshot sharp; only JPEG makes a photograph small.
    let mut encoded = Vec::new();
    if mime != "image/jpeg" {
        let (width, height, color) = (small.width(), small.height(), small.color().into());
        PngEncoder::new(&mut encoded).write_image(small.as_bytes(), width, height, color)?;
        if encoded.len() <= IMAGE_BYTES {
            return Ok(Some(("image/png", encoded)));
        }
    }
    for pixel in small.as_mut_rgba8().into_iter().flat_map(|image| image.pixels_mut()) {
        let mut on_white = Rgba([u8::MAX; 4]);
        on_white.blend(pixel);
        *pixel = on_white;
    }
    let opaque = small.into_rgb8();
    for quality in [85, 40] {
        encoded.clear();
        opaque.write_with_encoder(JpegEncoder::new_with_quality(&mut encoded, quality))?;
        if encoded.len() <= IMAGE_BYTES {
            break;
        }
    }
    Ok(Some(("image/jpeg", encoded)))
}
