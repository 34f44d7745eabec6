//! The terminal itself: its modes, what it sends, and what is drawn on it.

mod ansi;
mod decode;
mod frame;
mod input;
mod modes;
mod screen;

#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{self, Write};

pub use ansi::Colours;
use anyhow::{Context, Result, ensure};
use crossterm::clipboard::CopyToClipboard;
pub use decode::TerminalEvent;
pub use frame::Frame;
use input::Input;
use screen::Screen;

use super::render::{Look, Row};
use super::theme::{Palette, Rgb};
use crate::base::Environment;
use crate::platform::stdio;
use crate::platform::terminal::{self, Signal, Signals};

/// The answer comes as an event, and nothing waits for it.
const BACKGROUND_QUERY: &str = "\x1b]11;?\x1b\\";

/// Dropping it leaves the terminal as it was found.
pub struct Terminal {
    screen: Screen,
    input: Input,
    /// Stdout without its buffer, which would send a frame in two parts.
    output: File,
    signals: Signals,
    /// Escape sequences that go out with the next frame.
    sequences: String,
}

impl Terminal {
    pub fn open(env: &Environment) -> Result<Self> {
        let signals = Signals::catch()?;
        modes::restore_on_panic();
        let mut sequences = String::new();
        modes::enter(&mut sequences)
            .context("cannot use this terminal; give a prompt to run without one")?;
        Ok(Self {
            screen: Screen::new(env, crossterm::terminal::size()?),
            input: Input::default(),
            output: stdio::unbuffered_output()?,
            signals,
            sequences: sequences + BACKGROUND_QUERY,
        })
    }

    /// The rows that a frame may fill.
    pub fn height(&self) -> usize {
        self.screen.room().1
    }

    /// The palette as it suits this terminal, at its present width.
    pub fn look(&self, palette: &Palette, background: Option<Rgb>) -> Look {
        let theme = match self.screen.colours {
            // Without colour, the default theme still dims what is muted.
            Colours::None => Palette::default().theme(None, false),
            colours => palette.theme(background, colours == Colours::True),
        };
        Look { theme, width: self.screen.room().0 }
    }

    pub async fn next(&mut self) -> TerminalEvent {
        let signal = tokio::select! {
            event = self.input.next() => return event,
            signal = self.signals.next() => signal,
        };
        match signal {
            Signal::Resize => {
                self.measure();
                TerminalEvent::Resized
            }
            Signal::Suspend => TerminalEvent::Suspend,
            Signal::Interrupt => TerminalEvent::Ended(terminal::INTERRUPT),
            Signal::End(number) => TerminalEvent::Ended(number),
        }
    }

    /// Whether more input came along with the last event.
    pub fn has_more(&self) -> bool {
        self.input.has_more()
    }

    /// Adds `finished` to the scrollback for good, and shows `frame` below it.
    pub fn draw(&mut self, finished: Vec<Row>, frame: Frame) -> io::Result<()> {
        if modes::enter(&mut self.sequences)? {
            self.screen.forget();
        }
        // The terminal changes its size before it says so.
        self.measure();
        let mut output = std::mem::take(&mut self.sequences);
        self.screen.draw(finished, frame, &mut output);
        self.output.write_all(output.as_bytes())
    }

    /// `sequence` must be kit's own, never text from elsewhere.
    pub fn send(&mut self, sequence: &str) {
        self.sequences.push_str(sequence);
    }

    pub fn ring(&mut self) {
        self.send("\x07");
    }

    pub fn clear(&mut self) {
        self.send("\x1b[H\x1b[2J");
        self.screen.forget();
    }

    /// Asks the terminal to set the clipboard, which works over SSH too.
    pub fn copy(&mut self, text: &str) {
        ansi::put(CopyToClipboard::to_clipboard_from(text), &mut self.sequences);
    }

    /// Returns to the shell until it continues this job.
    pub fn suspend(&mut self) {
        self.release();
        terminal::suspend();
        self.measure();
    }

    /// Gives the terminal to a program until it ends.
    pub async fn run_in_foreground(&mut self, mut program: tokio::process::Command) -> Result<()> {
        self.release();
        let mut child = program.kill_on_drop(true).spawn()?;
        let status = loop {
            tokio::select! {
                status = child.wait() => break status?,
                signal = self.signals.next() => match signal {
                    Signal::Suspend => terminal::suspend(),
                    Signal::Interrupt | Signal::Resize => {}
                    Signal::End(number) => return Ok(terminal::raise(number)?),
                },
            }
        };
        self.measure();
        ensure!(status.success(), "it ended with {status}");
        Ok(())
    }

    fn measure(&mut self) {
        if let Ok(size) = crossterm::terminal::size() {
            self.screen.resize(size);
        }
    }

    fn release(&mut self) {
        let _ = self.draw(Vec::new(), Frame::default());
        modes::leave();
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.release();
        }
    }
}
