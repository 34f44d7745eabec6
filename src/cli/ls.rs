//! `kit ls`: the daemon's sessions.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;

use crate::base::text;
use crate::client::daemons::{self, Daemons};
use crate::daemon::Dialer;
use crate::headless::say;
use crate::protocol::Launch;

#[derive(clap::Args)]
pub struct Args {
    /// Also those of every paired host
    #[arg(long)]
    all: bool,
}

pub async fn run(args: Args, launch: Launch) -> Result<ExitCode> {
    let dialer = Dialer::new(launch)?;
    let places = if args.all { dialer.places()? } else { vec![None] };
    let (mut out, mut found, mut code) = (io::stdout(), 0, ExitCode::SUCCESS);
    for (place, listed) in daemons::survey(&dialer, places).await {
        let sessions = listed.unwrap_or_else(|error| {
            say(&format!("kit: {}: {error:#}", daemons::name_of(&place)));
            code = ExitCode::FAILURE;
            Vec::new()
        });
        if args.all && !sessions.is_empty() {
            writeln!(out, "{}:", daemons::name_of(&place))?;
        }
        for session in &sessions {
            let row = format!(
                "{:>3}  {}  {:<15}  {:<8}  {}  ({})",
                session.number,
                session.session_id,
                session.state(),
                if session.clients > 0 { "attached" } else { "detached" },
                text::one_line(session.title.as_deref().unwrap_or("(untitled)"), 60),
                text::one_line(&session.cwd.to_string_lossy(), 200),
            );
            writeln!(out, "{}", text::printable(&row))?;
        }
        found += sessions.len();
    }
    if found == 0 {
        say("No live sessions. `kit attach` starts one, and `kit sessions` lists the stored ones.");
    }
    Ok(code)
}
