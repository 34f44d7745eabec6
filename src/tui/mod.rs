//! The terminal UI. It is only an ACP client, and can drive any agent.

mod app;
mod commands;
mod composer;
mod conversation;
mod desktop;
mod dialogs;
mod editor;
mod flows;
mod keys;
mod list;
mod render;
mod session;
mod setting;
mod status;
mod terminal;
mod theme;
mod transcript;
mod ui;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use app::App;
use conversation::Conversation;
pub use flows::daemons::{DaemonAccess, Destination};
pub use flows::sessions::Startup;
use futures::FutureExt;
use futures::future::OptionFuture;
use terminal::Terminal;
use tokio::sync::mpsc::UnboundedReceiver;
use ui::{Message, Ui};

use crate::client::daemons::Machine;
use crate::config::Settings;
use crate::protocol::{Launch, Pipe, acp};

/// The agent's updates are drawn at most this often; the user's keys, at once.
const FRAME: Duration = Duration::from_millis(16);
/// At most this many updates are handled before the keyboard is looked at again.
const BATCH: usize = 64;
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

/// Starts the agent.
pub type StartAgent = Box<dyn FnOnce() -> Result<Pipe> + Send>;

pub struct Options {
    pub agent: Agent,
    /// The user's own settings, for the theme and keys.
    pub settings: Settings,
    pub launch: Launch,
}

pub enum Agent {
    /// An agent that the UI starts, and that ends with it.
    Own {
        start: StartAgent,
        /// It is kit on this machine, so it is sent the launch, environment and all.
        is_local_kit: bool,
        startup: Startup,
    },
    Daemon(DaemonAccess, Destination),
}

/// How the UI ended. The terminal is back as it was.
pub struct Ended {
    /// The exit code, or what went wrong.
    pub result: Result<u8>,
    /// The session that was open and its folder, if it can be resumed.
    pub session: Option<(acp::SessionId, PathBuf)>,
    /// The paired host that the UI was last on, if any.
    pub host: Option<String>,
}

/// The UI has a thread of its own and leaves its tasks to the runtime's, so that a busy agent
/// cannot hold up a keystroke, nor a slow terminal the agent.
pub async fn run(options: Options) -> Result<Ended> {
    let runtime = tokio::runtime::Handle::current();
    tokio::task::spawn_blocking(move || runtime.block_on(show(options))).await?
}

async fn show(options: Options) -> Result<Ended> {
    let Options { agent, settings, launch } = options;
    let (ui, messages) = Ui::channel();
    let (env, cwd) = (launch.env.clone(), launch.dir.clone());
    let is_local_kit = matches!(agent, Agent::Own { is_local_kit: true, .. });
    let conversation = Conversation::new(ui.clone(), launch, is_local_kit);
    let mut app = App::new(Terminal::open(&env)?, conversation, &settings, env, cwd, ui);
    let result = serve(&mut app, agent, messages).await;

    // Only the user ends a daemon's session, never a closed window or an error.
    let machine = app.conversation.daemon.as_ref().map(|daemon| daemon.machine.clone());
    let goes_on = machine.is_some() && (app.is_detaching || !matches!(result, Ok(0)));
    if machine.is_none() {
        app.conversation.cancel();
    }
    let leaving = match goes_on {
        true => app.conversation.detach().map(FutureExt::boxed),
        false => app.conversation.close().map(FutureExt::boxed),
    };
    app.finish();
    let App { terminal, conversation, .. } = app;
    drop(terminal);
    let _ = tokio::time::timeout(CLOSE_TIMEOUT, OptionFuture::from(leaving)).await;

    let is_kept = conversation.session.has_begun && (goes_on || !settings.no_session);
    let handle = conversation
        .handle
        .filter(|handle| is_kept && handle.agent.info.agent_capabilities.load_session);
    let host = match machine {
        Some(Machine::Remote(host)) => Some(host),
        _ => None,
    };
    Ok(Ended { result, session: handle.map(|handle| (handle.id, handle.cwd)), host })
}

async fn serve(
    app: &mut App,
    agent: Agent,
    mut messages: UnboundedReceiver<Message>,
) -> Result<u8> {
    // The prompt is on the screen, and takes keys, before the agent is even started.
    app.draw()?;
    app.start(agent)?;
    let (mut batch, mut drawn, mut due) = (Vec::new(), Instant::now(), None::<Instant>);
    loop {
        let timer = OptionFuture::from(due.map(|due| tokio::time::sleep_until(due.into())));
        let updates =
            OptionFuture::from(app.inbox.as_mut().map(|inbox| inbox.recv_many(&mut batch, BATCH)));
        let is_urgent = tokio::select! {
            biased;
            event = app.terminal.next() => {
                app.on_terminal(event).await;
                // A burst of keys is drawn once.
                !app.terminal.has_more()
            }
            Some(()) = timer => true,
            Some(count) = updates => {
                if count == 0 {
                    app.on_agent_gone();
                }
                batch.drain(..).for_each(|incoming| app.on_agent(incoming));
                false
            }
            Some(message) = messages.recv() => {
                // A reply must not overtake the updates that came before it.
                if let Some(inbox) = &mut app.inbox {
                    batch.extend((0..inbox.len()).map_while(|_| inbox.try_recv().ok()));
                }
                batch.drain(..).for_each(|incoming| app.on_agent(incoming));
                let is_awaited =
                    matches!(message, Message::TurnEnded(..) | Message::Completions(..));
                app.on_message(message);
                is_awaited
            }
        };
        if let Some(exit) = app.exit.take() {
            return exit;
        }
        due = Some(drawn + FRAME);
        if is_urgent || drawn.elapsed() >= FRAME {
            app.draw()?;
            drawn = Instant::now();
            due = app.next_change();
        }
    }
}

fn capabilities() -> acp::ClientCapabilities {
    let elicitation = acp::ElicitationCapabilities::new()
        .form(acp::ElicitationFormCapabilities::new())
        .url(acp::ElicitationUrlCapabilities::new());
    let mut meta = crate::protocol::to_meta(&serde_json::Map::new());
    meta.insert("terminal_output".into(), true.into());
    acp::ClientCapabilities::new()
        .session(acp::ClientSessionCapabilities::new().notices(acp::NoticeCapabilities::new()))
        .elicitation(elicitation)
        .meta(meta)
}
