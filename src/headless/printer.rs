//! What a one-shot run prints: the answer on stdout, all else on stderr.

use std::io::{self, IsTerminal, Write};

use crossterm::style::Stylize;
use serde_json::{Value, json};

use crate::base::{Mask, text};
use crate::client::console::say;
use crate::client::{Event, HeldText, Record};

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// Progress too, if stderr is a terminal.
    Usual {
        colour: bool,
    },
    /// Progress as plain lines, wherever stderr goes.
    Compact,
    Quiet,
    Json,
    JsonStream,
}

pub struct Printer {
    pub mask: Mask,
    held: HeldText,
    style: Style,
    shows_progress: bool,
    /// A person reads stdout, so text appears as it arrives. A program gets the final answer alone,
    /// since text that a retry replaces cannot be taken back.
    streams_text: bool,
    is_mid_line: bool,
    has_streamed: bool,
}

impl Printer {
    pub fn new(style: Style, mask: Mask) -> Self {
        let is_usual = matches!(style, Style::Usual { .. });
        Self {
            mask,
            held: HeldText::default(),
            style,
            shows_progress: style == Style::Compact || (is_usual && io::stderr().is_terminal()),
            streams_text: (is_usual || style == Style::Compact) && io::stdout().is_terminal(),
            is_mid_line: false,
            has_streamed: false,
        }
    }

    pub fn show(&mut self, event: &Event) -> io::Result<()> {
        self.held.push(event, &self.mask).iter().try_for_each(|event| self.write(event))
    }

    fn write(&mut self, event: &Event) -> io::Result<()> {
        if self.style == Style::JsonStream {
            writeln!(io::stdout(), "{}", self.mask.apply(json!(event).to_string()))?;
        }
        match event {
            Event::Text { text } if self.streams_text => {
                self.is_mid_line = !text.ends_with('\n');
                self.has_streamed = true;
                write!(io::stdout(), "{}", text::printable(text))?;
                io::stdout().flush()
            }
            Event::Notice { text, .. } => {
                self.print_to_stderr(&self.mask.apply(format!("kit: {text}")))
            }
            Event::ToolCall { title, .. } if self.shows_progress => {
                self.print_to_stderr(&format!("• {}", text::one_line(&self.mask.apply(title), 200)))
            }
            Event::ToolResult { is_error: true, output, .. } if self.shows_progress => {
                let output = output.as_ref().and_then(Value::as_str).unwrap_or_default();
                self.print_to_stderr(&format!(
                    "  failed: {}",
                    text::one_line(&self.mask.apply(output), 200)
                ))
            }
            _ => Ok(()),
        }
    }

    pub fn finish(&mut self, record: &Record) -> io::Result<()> {
        self.held.take().map_or(Ok(()), |rest| self.write(&rest))?;
        self.end_line()?;
        let response = record.response();
        let answer = match self.style {
            Style::Json => record.to_json().to_string(),
            Style::JsonStream => {
                let mut last = record.to_json();
                last["type"] = "result".into();
                last.to_string()
            }
            _ if self.has_streamed => String::new(),
            _ if io::stdout().is_terminal() => text::printable(&response).into(),
            _ => response,
        };
        let answer = self.mask.apply(answer);
        let printed = if answer.is_empty() { Ok(()) } else { writeln!(io::stdout(), "{answer}") };
        for call in &record.report.needed_approval {
            say(self.mask.apply(format!("kit: refused, since it needs approval: {call}")));
        }
        if !record.report.needed_approval.is_empty() {
            say(
                "kit: `kit permissions check` explains a verdict; rules, --approval and --sandbox change it.",
            );
        }
        if let Some(error) = &record.error {
            say(self.mask.apply(format!("kit: {error}")));
        }
        printed
    }

    fn print_to_stderr(&mut self, line: &str) -> io::Result<()> {
        self.end_line()?;
        if self.style == (Style::Usual { colour: true }) && self.shows_progress {
            let _ = writeln!(io::stderr(), "{}", text::printable(line).dim());
        } else {
            say(line);
        }
        Ok(())
    }

    fn end_line(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.is_mid_line) { writeln!(io::stdout()) } else { Ok(()) }
    }
}
