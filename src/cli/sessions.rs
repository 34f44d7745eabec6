//! `kit sessions`: find and delete stored sessions.

use anyhow::Result;
use clap::Subcommand;
use regex::RegexBuilder;

use crate::base::text;
use crate::client::console::{print, say};
use crate::journal::{Event, Store, Summary};
use crate::protocol::Launch;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// List the sessions of every folder, not just this one
    #[arg(long, global = true)]
    all: bool,
}

#[derive(Subcommand)]
enum Action {
    /// List this folder's sessions, latest first
    List,
    /// Find the sessions, in any folder, whose title or messages hold this text
    Search {
        /// In any letter case
        #[arg(required = true)]
        text: Vec<String>,
    },
    /// Delete a session, with its snapshots and subagents
    Delete {
        /// As `kit sessions` shows it
        id: String,
    },
}

pub fn run(args: Args, launch: &Launch) -> Result<()> {
    let store = Store::of_user(&launch.env);
    let mut found = 0;
    match args.action {
        Some(Action::Delete { id }) => {
            store.delete(&id)?;
            print(format!("Deleted session {id}."))?;
            return Ok(());
        }
        Some(Action::Search { text }) => {
            let wanted = RegexBuilder::new(&regex::escape(&text.join(" ")))
                .case_insensitive(true)
                .build()?;
            for summary in store.list(None, None)? {
                if let Some(excerpt) = find_excerpt(&store, &summary, &wanted) {
                    found += 1;
                    print(format!("{}\n    {excerpt}", row(&summary, true)))?;
                }
            }
        }
        None | Some(Action::List) => {
            for summary in store.list(Some(launch.dir.as_path()).filter(|_| !args.all), None)? {
                found += 1;
                print(row(&summary, args.all))?;
            }
        }
    }
    if found == 0 {
        say("No sessions found. `kit sessions --all` lists those of every folder.");
    }
    Ok(())
}

fn row(Summary { header, title, updated }: &Summary, with_folder: bool) -> String {
    let when = updated.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%F %R");
    let folder = if with_folder { format!("  ({})", header.cwd.display()) } else { String::new() };
    format!("{}  {when}  {}{folder}", header.id, title.as_deref().unwrap_or("(untitled)"))
}

/// The first match in a session, with a little of the text around it.
fn find_excerpt(store: &Store, summary: &Summary, wanted: &regex::Regex) -> Option<String> {
    let stored = store.read(&summary.header.id).ok()?;
    let messages = stored.entries.all().iter().filter_map(|entry| match &entry.event {
        Event::Prompt(prompt) => Some(prompt.as_typed()),
        Event::Reply { message, .. } => Some(message.text()),
        _ => None,
    });
    messages.chain(summary.title.clone()).find_map(|message| {
        let (before, from_match) = message.split_at(wanted.find(&message)?.start());
        let excerpt = [text::tail(before, 30), text::head(from_match, 400)].concat();
        Some(text::one_line(&excerpt, 100))
    })
}
