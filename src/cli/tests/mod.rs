//! The manual agrees with the command line's grammar.

mod reference;

use clap::ArgMatches;
use clap::error::ErrorKind;
use conformance::testing::manual::{Page, assert_none, kit_commands};
use pulldown_cmark::Event;

use super::arguments::{command, respell};

fn parse(words: &[String]) -> Result<ArgMatches, clap::Error> {
    command().try_get_matches_from(respell(words.iter().map(Into::into)))
}

fn prompt_of(matches: &ArgMatches) -> Vec<&String> {
    ["words", "prompt"].iter().flat_map(|id| matches.get_many(id).into_iter().flatten()).collect()
}

/// A mention in prose may leave arguments out, and has capitals for values.
fn fault_in(words: &[String], is_mention: bool) -> Option<String> {
    let is_placeholder =
        |word: &String| !word.contains(char::is_lowercase) && !word.starts_with('-');
    match parse(words) {
        Ok(matches) => {
            let is_bare = |word: &&&String| word.chars().all(|c| c.is_ascii_lowercase());
            let prompt = prompt_of(&matches);
            prompt.first().filter(is_bare).map(|word| format!("`{word}` is no command"))
        }
        Err(error) => match error.kind() {
            ErrorKind::DisplayHelp | ErrorKind::DisplayVersion => None,
            ErrorKind::MissingRequiredArgument
            | ErrorKind::MissingSubcommand
            | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand
                if is_mention =>
            {
                None
            }
            ErrorKind::InvalidValue | ErrorKind::ValueValidation
                if is_mention
                    && words.last().is_some_and(|it| is_placeholder(it) || it.starts_with('-')) =>
            {
                None
            }
            _ => Some(error.to_string()),
        },
    }
}

#[test]
fn every_command_line_parses() {
    let mut faults = Vec::new();
    for page in Page::all().iter().filter(|page| page.name() != "docs/commands.md") {
        let mentions = page.events().filter_map(|event| match event {
            Event::Code(code) => Some((code.replace(['[', ']'], ""), true)),
            _ => None,
        });
        for (line, is_mention) in
            page.shell_lines().into_iter().map(|it| (it, false)).chain(mentions)
        {
            let found = kit_commands(&line).into_iter().filter_map(|it| fault_in(&it, is_mention));
            faults.extend(found.map(|fault| format!("{}: {line}\n{fault}", page.name())));
        }
    }
    assert_none(faults);
}
