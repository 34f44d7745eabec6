//! The terminal UI. It is only an ACP client, and can drive any agent.

mod app;
mod appearance;
mod commands;
mod composer;
mod conversation;
mod desktop;
mod dialogs;
mod editor;
mod flows;
mod keys;
mod list;
pub mod render;
mod session;
mod status;
mod terminal;
pub mod theme;
mod transcript;
mod ui;

use std::path::PathBuf;
use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use app::App;
use conversation::Conversation;
use flows::sessions::First;
use futures::future::{BoxFuture, OptionFuture};
use terminal::Terminal;
use tokio::sync::mpsc::UnboundedReceiver;
use ui::{Message, Ui};

use crate::client::{Connection, Inbox, Start};
use crate::config::Settings;
use crate::protocol::{Launch, Pipe, acp};

/// The agent's updates are drawn at most this often; the user's keys, at once.
const FRAME: Duration = Duration::from_millis(16);
/// So many updates are taken in before the keyboard is looked at again.
const BATCH: usize = 64;
const TIME_TO_CLOSE: Duration = Duration::from_secs(2);

/// Reaches the agent; called again to reconnect.
pub type Dial = Box<dyn Fn() -> BoxFuture<'static, Result<Pipe>> + Send + Sync>;

pub struct Options {
    pub dial: Dial,
    /// The user's own settings, for the theme and keys.
    pub settings: Settings,
    pub launch: Launch,
    /// The agent is kit on this machine, so it is sent `launch`, environment and all.
    pub is_local_kit: bool,
    pub cwd: PathBuf,
    pub start: Start,
    /// Open the session picker first.
    pub pick_session: bool,
    /// Open the folder picker first.
    pub pick_dir: bool,
}

/// How the UI ended. The terminal is back as it was.
pub struct Ended {
    /// The exit code, or what went wrong.
    pub result: Result<u8>,
    /// The session that was open and its folder, if it can be resumed.
    pub session: Option<(acp::SessionId, PathBuf)>,
}

/// The UI has a thread of its own and leaves its tasks to the runtime's, so that a busy agent
/// cannot hold up a keystroke, nor a slow terminal the agent.
pub async fn run(options: Options) -> Result<Ended> {
    let runtime = tokio::runtime::Handle::current();
    tokio::task::spawn_blocking(move || runtime.block_on(show(options))).await?
}

async fn show(options: Options) -> Result<Ended> {
    let Options { dial, settings, launch, is_local_kit, cwd, start, pick_session, pick_dir } =
        options;
    let (ui, messages) = Ui::channel();
    let env = launch.env.clone();
    let conversation = Conversation::new(ui.clone(), launch, is_local_kit);
    let mut app = App::new(Terminal::open(&env)?, conversation, &settings, env, cwd.clone(), ui);
    let result =
        serve(&mut app, &dial, First { start, cwd, pick_dir, pick_session }, messages).await;
    app.wind_up();

    let App { terminal, mut conversation, .. } = app;
    drop(terminal);
    conversation.cancel();
    let is_stored = conversation.session.has_begun && !settings.no_session;
    let link = conversation
        .link
        .clone()
        .filter(|link| is_stored && link.agent.agent.agent_capabilities.load_session);
    let _ = tokio::time::timeout(TIME_TO_CLOSE, OptionFuture::from(conversation.close())).await;
    Ok(Ended { result, session: link.map(|link| (link.id, link.cwd)) })
}

async fn serve(
    app: &mut App,
    dial: &Dial,
    first: First,
    mut messages: UnboundedReceiver<Message>,
) -> Result<u8> {
    // The prompt is on the screen, and takes keys, before the agent is even started.
    app.draw()?;
    let mut connecting = pin!(async { Connection::open(dial().await?, capabilities()).await });
    let (mut inbox, mut batch): (Option<Inbox>, _) = (None, Vec::new());
    let (mut drawn, mut due) = (Instant::now(), None::<Instant>);
    loop {
        let is_connected = inbox.is_some();
        let timer = OptionFuture::from(due.map(|due| tokio::time::sleep_until(due.into())));
        let updates =
            OptionFuture::from(inbox.as_mut().map(|inbox| inbox.recv_many(&mut batch, BATCH)));
        let is_urgent = tokio::select! {
            biased;
            event = app.terminal.next() => {
                app.on_terminal(event).await;
                true
            }
            Some(()) = timer => true,
            connected = &mut connecting, if !is_connected => {
                let (agent, incoming) = connected.context("cannot start the agent")?;
                inbox = Some(incoming);
                app.on_connected(agent, first.clone());
                false
            }
            Some(count) = updates => {
                if count == 0 {
                    bail!("the agent has stopped");
                }
                batch.drain(..).for_each(|incoming| app.on_agent(incoming));
                false
            }
            Some(message) = messages.recv() => {
                // A reply must not overtake the updates that came before it.
                if let Some(inbox) = &mut inbox {
                    let earlier = (0..inbox.len()).map_while(|_| inbox.try_recv().ok());
                    earlier.for_each(|incoming| app.on_agent(incoming));
                }
                app.on_message(message);
                false
            }
        };
        if let Some(exit) = app.exit.take() {
            return exit;
        }
        due = Some(drawn + FRAME);
        if is_urgent || drawn.elapsed() >= FRAME {
            app.draw()?;
            (drawn, due) = (Instant::now(), app.next_change());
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
