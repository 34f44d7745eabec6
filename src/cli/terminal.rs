//! Questions to the user, and tables.

use std::io::{self, BufRead, IsTerminal, Read, Write};

use anyhow::{Context, Result};

use crate::base::{files, text};
use crate::client::console::print;

const MAX_LINE: u64 = 1 << 20;

/// Whether a person is there to answer questions.
pub fn is_attended() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// The user's answer, or `None` once the input has ended. It reads a whole line, since a picker
/// that reads single keys mistakes the signal of a child's exit for Ctrl+C.
pub fn ask(question: &str) -> Result<Option<String>> {
    write!(io::stderr(), "{} ", text::printable(question))?;
    let answer = read_line()?;
    if answer.is_none() || !io::stdin().is_terminal() {
        writeln!(io::stderr())?;
    }
    Ok(answer)
}

pub fn confirm(question: &str) -> Result<bool> {
    let answer = ask(&format!("{question} [y/N]"))?.unwrap_or_default();
    Ok(["y", "yes"].contains(&answer.to_lowercase().as_str()))
}

/// Reads a key that is typed without echo, or piped in. It is empty if none is given.
pub fn ask_for_key(label: &str) -> Result<String> {
    if !io::stdin().is_terminal() {
        return Ok(read_line()?.unwrap_or_default());
    }
    let prompt = dialoguer::Password::new().with_prompt(label).allow_empty_password(true);
    Ok(prompt.interact().context("cannot read the key; pipe it in instead")?.trim().into())
}

fn read_line() -> Result<Option<String>> {
    let mut line = Vec::new();
    let length = io::stdin().lock().take(MAX_LINE).read_until(b'\n', &mut line)?;
    Ok((length > 0).then(|| files::decode(&line).trim().into()))
}

pub fn print_table<const COLUMNS: usize>(
    headings: [&str; COLUMNS],
    rows: impl Iterator<Item = [String; COLUMNS]>,
) -> io::Result<()> {
    let rows: Vec<_> = [headings.map(String::from)].into_iter().chain(rows).collect();
    let widths: [usize; COLUMNS] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
    });
    let line = |row: &[String; COLUMNS]| {
        let pad = |(cell, width): (&String, usize)| {
            format!("{cell}{}  ", " ".repeat(width - cell.chars().count()))
        };
        row.iter().zip(widths).map(pad).collect::<String>().trim_end().to_owned()
    };
    print(rows.iter().map(line).collect::<Vec<_>>().join("\n"))
}
