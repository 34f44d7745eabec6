//! `kit ls`: the daemon's sessions.

use std::process::ExitCode;

use anyhow::Result;

use crate::base::text;
use crate::client::console::{print, say};
use crate::client::daemons::{self, Daemons, Machine};
use crate::daemon::{Connector, session_list};
use crate::protocol::Launch;

#[derive(clap::Args)]
pub struct Args {
    /// Also those of every paired host
    #[arg(long)]
    all: bool,
}

pub async fn run(args: Args, launch: Launch) -> Result<ExitCode> {
    let connector = Connector::new(launch.clone())?;
    let machines = if args.all { connector.machines()? } else { vec![Machine::Local] };
    let (mut found, mut code) = (0, ExitCode::SUCCESS);
    for (machine, listed) in daemons::list_sessions(&connector, machines).await {
        let mut sessions = listed.unwrap_or_else(|error| {
            say(format!("kit: {machine}: {error:#}"));
            code = ExitCode::FAILURE;
            Vec::new()
        });
        // A stopped daemon leaves a list of the sessions that it had.
        if machine == Machine::Local
            && super::daemon::connect_if_running(&launch.env).await.is_ok_and(|it| it.is_none())
        {
            sessions = session_list::read(&launch.env);
        }
        if args.all && !sessions.is_empty() {
            print(format!("{machine}:"))?;
        }
        for session in &sessions {
            print(format!(
                "{:>3}  {}  {:<15}  {:<8}  {}  ({})",
                session.number,
                session.session_id,
                session.state(),
                if session.clients > 0 { "attached" } else { "detached" },
                text::one_line(session.title.as_deref().unwrap_or("(untitled)"), 60),
                text::one_line(&session.cwd.to_string_lossy(), 200),
            ))?;
        }
        found += sessions.len();
    }
    if found == 0 {
        say("No live sessions. `kit attach` starts one, and `kit sessions` lists the stored ones.");
    }
    Ok(code)
}
