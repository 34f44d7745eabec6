//! Images to send with a prompt, and their thumbnails.

use std::io::Cursor;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use image::{DynamicImage, ImageFormat, Rgba};
use ratatui::style::{Color, Style};

use crate::base::{Environment, files, text};
use crate::protocol::acp;
use crate::tui::render::{Look, Row, Span};
use crate::tui::terminal::Colours;

const LARGEST_FILE: u64 = 20 << 20;
const COLUMNS: u32 = 24;
/// Kitty's marks for the rows of an image; a thumbnail has this many.
const ROW_MARKS: [char; 5] = ['\u{305}', '\u{30d}', '\u{30e}', '\u{310}', '\u{312}'];

#[derive(Clone)]
pub struct Image {
    pub content: Arc<acp::ImageContent>,
    thumbnail: Vec<Row>,
    /// What the terminal must be sent before the thumbnail shows.
    pub upload: String,
}

#[derive(Clone, Copy)]
pub enum Protocol {
    Kitty,
    HalfBlocks,
    None,
}

impl Protocol {
    /// Other terminals answer Kitty's query too, but cannot place an image among text.
    pub fn of(env: &Environment) -> Self {
        match (env.get("KIT_IMAGE_PROTOCOL"), env.get("TERM")) {
            _ if Colours::of(env) == Colours::None => Self::None,
            (Some("kitty"), _) | (None, Some("xterm-kitty" | "xterm-ghostty")) => Self::Kitty,
            _ => Self::HalfBlocks,
        }
    }
}

/// The image file that a paste names, as when one is dropped on the terminal.
pub fn pasted_path(pasted: &str, cwd: &Path, env: &Environment) -> Option<PathBuf> {
    let pasted = Some(pasted.trim()).filter(|pasted| pasted.len() < 4096)?;
    let from_url = url::Url::parse(pasted).ok().and_then(|url| url.to_file_path().ok());
    let unquoted = shlex::split(pasted).filter(|words| words.len() == 1).into_iter().flatten();
    let paths = unquoted.chain([pasted.to_owned()]).map(|path| env.absolute(path, cwd));
    let is_image = |path: &PathBuf| ImageFormat::from_path(path).is_ok_and(|f| f.reading_enabled());
    from_url.into_iter().chain(paths).find(|path| is_image(path) && path.is_file())
}

impl Image {
    pub fn read(path: &Path, protocol: Protocol) -> Result<Self> {
        let read = || {
            let bytes = files::read_up_to(path, LARGEST_FILE)?.context("it is gone")?;
            let format = image::guess_format(&bytes)?;
            let pixels = image::load_from_memory_with_format(&bytes, format)?;
            Self::new(&pixels, &bytes, format, protocol)
        };
        read().with_context(|| format!("cannot attach {}", path.display()))
    }

    pub fn from_pixels(pixels: &DynamicImage, protocol: Protocol) -> Result<Self> {
        Self::new(pixels, &png(pixels)?, ImageFormat::Png, protocol)
    }

    fn new(
        pixels: &DynamicImage,
        bytes: &[u8],
        format: ImageFormat,
        protocol: Protocol,
    ) -> Result<Self> {
        let content = acp::ImageContent::new(BASE64_STANDARD.encode(bytes), format.to_mime_type());
        // A cell is about twice as tall as it is wide.
        let small = pixels.thumbnail(COLUMNS, 2 * ROW_MARKS.len() as u32).to_rgba8();
        let (thumbnail, upload) = match protocol {
            Protocol::Kitty => kitty(pixels, small.width(), small.height().div_ceil(2))?,
            Protocol::HalfBlocks => (half_blocks(&small), String::new()),
            Protocol::None => Default::default(),
        };
        Ok(Self { content: content.into(), thumbnail, upload })
    }
}

fn png(pixels: &DynamicImage) -> Result<Vec<u8>> {
    let mut bytes = Cursor::new(Vec::new());
    pixels.write_with_encoder(image::codecs::png::PngEncoder::new(&mut bytes))?;
    Ok(bytes.into_inner())
}

fn half_blocks(pixels: &image::RgbaImage) -> Vec<Row> {
    let colour =
        |x, y| pixels.get_pixel_checked(x, y).map(|Rgba([r, g, b, _])| Color::Rgb(*r, *g, *b));
    let cell =
        |x, y| Span::styled("▀", Style { fg: colour(x, y), bg: colour(x, y + 1), ..Style::new() });
    let row = |y| (0..pixels.width()).map(|x| cell(x, y)).collect();
    (0..pixels.height()).step_by(2).map(row).collect()
}

/// Placeholder cells, whose colour names the image, and the commands that upload it.
fn kitty(pixels: &DynamicImage, columns: u32, rows: u32) -> Result<(Vec<Row>, String)> {
    const PLACEHOLDER: &str = "\u{10eeee}";
    static UPLOADED: AtomicU8 = AtomicU8::new(0);
    let id = UPLOADED.fetch_add(1, Ordering::Relaxed) % 200 + 16;
    let data = png(&pixels.thumbnail(columns * 16, rows * 32))?;
    let mut upload = String::new();
    let mut keys = format!("a=T,U=1,f=100,i={id},c={columns},r={rows},");
    let mut chunks = data.chunks(3072).peekable();
    while let Some(chunk) = chunks.next() {
        let (keys, more) = (std::mem::take(&mut keys), u8::from(chunks.peek().is_some()));
        upload += &format!("\x1b_G{keys}q=2,m={more};{}\x1b\\", BASE64_STANDARD.encode(chunk));
    }
    let rest = PLACEHOLDER.repeat((columns as usize).saturating_sub(1));
    let row = |mark| Span::styled(format!("{PLACEHOLDER}{mark}{rest}"), Color::Indexed(id)).into();
    Ok((ROW_MARKS.iter().take(rows as usize).map(row).collect(), upload))
}

/// The thumbnails side by side, under their count.
pub fn rows(images: &[Image], look: &Look) -> Vec<Row> {
    if images.is_empty() {
        return Vec::new();
    }
    let mut rows: Vec<Row> = Vec::new();
    let mut column = 0;
    for image in images {
        rows.resize(rows.len().max(image.thumbnail.len()), Row::default());
        for (row, strip) in rows.iter_mut().zip(&image.thumbnail) {
            row.push_span(" ".repeat(column - row.width()));
            row.extend(strip.spans.clone());
        }
        column += image.thumbnail.first().map_or(0, Row::width) + 1;
    }
    rows.insert(0, look.muted(format!("{} attached", text::count(images.len(), "image"))).into());
    rows.push(Row::default());
    rows
}
