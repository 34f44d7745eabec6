//! `kit --bg`: hands a prompt to the daemon, and returns.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;

use crate::base::text;
use crate::client::console::{print, say};
use crate::client::daemons::{Autostart, Daemons, Machine};
use crate::client::{Connection, Start};
use crate::daemon::Connector;
use crate::protocol::persistent::{Detach, ListLiveSessions};
use crate::protocol::{Launch, acp};

/// How long to wait for a turn to fail at its start, as it does when a model or a file is missing.
const EARLY_FAILURE_WAIT: Duration = Duration::from_millis(300);

pub async fn run(prompt: Vec<acp::ContentBlock>, launch: Launch) -> Result<ExitCode> {
    let (cwd, connector) = (launch.dir.clone(), Connector::new(launch)?);
    connector.control(Autostart::Always).await?;
    let pipe = connector.connect(&Machine::Local, Autostart::Never).await?;
    // Nothing reads the inbox, so a question of the agent's waits for the next client.
    let (agent, _inbox) = Connection::open_headless(pipe, None).await?;
    let id = agent.start(Start::New, &cwd, None, false).await?.id;
    let mut turn = Box::pin(agent.request(acp::PromptRequest::new(id.clone(), prompt)));
    if let Ok(Err(failure)) = tokio::time::timeout(EARLY_FAILURE_WAIT, &mut turn).await {
        agent.request(acp::CloseSessionRequest::new(id)).await?;
        return Err(failure.into());
    }
    agent.request(Detach { session_id: id.clone() }).await?;

    let live = agent.request(ListLiveSessions {}).await?.sessions;
    print(&*id.0)?;
    if let Some(own) = live.iter().find(|session| session.session_id == id) {
        let here = text::count(live.iter().filter(|it| it.cwd == cwd).count(), "session");
        let join = format!("kit attach {}", own.number);
        say(format!("Started in the background; this folder has {here}. To join: {join}"));
    }
    Ok(ExitCode::SUCCESS)
}
