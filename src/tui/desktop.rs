//! The user's clipboard and text editor.

use std::io::Write;

use anyhow::{Context, Result};
use arboard::Clipboard;
use parking_lot::Mutex;

use super::terminal::Terminal;
use crate::base::{Environment, files};
use crate::platform::system;

/// Under X11, copied text lasts only as long as its owner.
static CLIPBOARD: Mutex<Option<Clipboard>> = Mutex::new(None);

fn with_clipboard<T>(work: impl FnOnce(&mut Clipboard) -> Result<T, arboard::Error>) -> Result<T> {
    let mut kept = CLIPBOARD.lock();
    let clipboard = kept.take().map_or_else(Clipboard::new, Ok)?;
    Ok(work(kept.insert(clipboard))?)
}

/// Without a desktop, as over SSH, the terminal's own copy is all that there can be.
pub async fn copy(text: String, env: Environment) -> Result<()> {
    let has_display = env.get("DISPLAY").or(env.get("WAYLAND_DISPLAY")).is_some();
    if system::DESKTOP_NEEDS_DISPLAY && !has_display {
        return Ok(());
    }
    tokio::task::spawn_blocking(|| with_clipboard(|clipboard| clipboard.set_text(text)))
        .await?
        .context("only the terminal was asked to copy, as the desktop's clipboard is out of reach")
}

pub fn clipboard_image() -> Result<image::DynamicImage> {
    let found = with_clipboard(Clipboard::get_image)
        .context("cannot take an image from the clipboard; paste its path instead")?;
    let pixels = image::RgbaImage::from_raw(
        found.width.try_into()?,
        found.height.try_into()?,
        found.bytes.into(),
    );
    Ok(pixels.context("the clipboard's image is damaged")?.into())
}

/// Has the user edit `text` in their own editor.
pub async fn edit(text: &str, env: &Environment, terminal: &mut Terminal) -> Result<String> {
    let editor = env.get("VISUAL").or(env.get("EDITOR")).unwrap_or("vi");
    let mut file = tempfile::Builder::new().prefix("kit-prompt-").suffix(".md").tempfile()?;
    file.write_all(text.as_bytes())?;
    // As in git, the variable is a shell command, and the path only ever an argument.
    let mut command = tokio::process::Command::new("/bin/sh");
    command.args(["-c", &format!("{editor} \"$1\""), "sh"]).arg(file.path());
    terminal
        .run_in_foreground(command)
        .await
        .with_context(|| format!("the input is unchanged, as `{editor}` failed"))?;
    let edited = files::decode(&std::fs::read(file.path())?);
    Ok(edited.trim_end().into())
}
