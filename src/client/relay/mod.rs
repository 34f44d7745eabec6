//! Keeps a client joined to a daemon across lost links. Editors and the TUI both go through it.
//!
//! The relay passes frames both ways while a [`Tracker`] follows them. When the link ends, it
//! connects again, loads each session from the last position that the client saw, and answers the
//! requests that were in flight. Nothing that the client asked for is sent twice, except a cancel.

mod frames;
mod session;
mod tracker;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use agent_client_protocol::{JsonRpcMessage, JsonRpcNotification};
use anyhow::Result;
use frames::{LineReader, Peer, Writer, send};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::io::{self, AsyncWriteExt};
use tracker::Tracker;

use super::console::say;
use super::daemons::{Autostart, Daemons, HostRefused, Machine};
use crate::protocol::remote::FrameFilter;
use crate::protocol::{MAX_FRAME, Pipe, acp};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// The `data` of an error by which the TUI knows that the relay gave it, not the daemon.
pub(super) const LINK_LOST_DATA: &str = "link lost";

/// What the relay tells the TUI. It is a notification, so that it stays in order with the updates,
/// but it never leaves the process.
#[derive(Clone, Debug, Serialize, Deserialize, JsonRpcNotification)]
#[notification(method = "_kit/link")]
#[serde(tag = "event", content = "detail")]
pub enum LinkEvent {
    Lost,
    /// The first attempt to reconnect failed for this reason. The relay keeps trying.
    Unreachable(String),
    /// The host no longer accepts this client, for this reason. The relay has given up.
    Refused(String),
    /// The link is back, and the client has been sent what it missed of this session.
    Reloaded(acp::SessionId, Reload),
}

/// How a session stood when it was loaded again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Reload {
    Working,
    Idle,
    /// It is idle, and the prompt that was in flight never arrived.
    PromptLost,
    /// The daemon did not keep it, since nothing was said in it.
    Gone,
    Failed(String),
}

#[derive(Clone, Copy, Default, PartialEq)]
enum ClientKind {
    /// It knows nothing of the link. Its requests wait for the next one, and start a daemon.
    #[default]
    Editor,
    /// It gets [`LinkEvent`]s, and keeps its own queue. While the link is down its requests fail,
    /// so a daemon that the user stopped stays stopped.
    Tui,
}

impl ClientKind {
    fn report(self, event: LinkEvent) -> Option<Value> {
        tracing::debug!(?event, "the link to the daemon changed");
        (self == Self::Tui).then(|| frames::notification(event.method(), json!(event)))
    }

    fn error_reply(self, id: Value, message: &str) -> Value {
        let mut error = json!({"code": -32603, "message": message});
        if self == Self::Tui {
            error["data"] = LINK_LOST_DATA.into();
        }
        json!({"jsonrpc": "2.0", "id": id, "error": error})
    }
}

/// Relays until the editor has left and has had its replies. On a paired host, `workdir` stands in
/// for the editor's folder.
pub async fn serve_editor(
    editor: Pipe,
    daemons: Arc<dyn Daemons>,
    machine: Machine,
    workdir: Option<PathBuf>,
) -> Result<()> {
    let daemon = daemons.connect(&machine, Autostart::Never).await?;
    let filter = (machine != Machine::Local).then(|| FrameFilter::new(workdir));
    let tracker = Tracker::new(ClientKind::Editor).into();
    Relay { client: editor.into(), daemons, machine, filter, tracker }.run(daemon).await
}

/// Returns the TUI's end of a relay, which runs until that end is dropped.
pub async fn connect_tui(daemons: Arc<dyn Daemons>, machine: Machine) -> Result<Pipe> {
    let daemon = daemons.connect(&machine, Autostart::Always).await?;
    let (near, far) = Pipe::pair();
    let tracker = Tracker::new(ClientKind::Tui).into();
    tokio::spawn(Relay { client: far.into(), daemons, machine, filter: None, tracker }.run(daemon));
    Ok(near)
}

struct Relay {
    client: Peer,
    daemons: Arc<dyn Daemons>,
    machine: Machine,
    filter: Option<FrameFilter>,
    /// Both directions use it, within one task.
    tracker: Mutex<Tracker>,
}

#[derive(PartialEq)]
enum Stop {
    ClientLeft,
    LinkLost,
}

impl Relay {
    async fn run(mut self, mut daemon: Pipe) -> Result<()> {
        while self.use_link(daemon.into()).await? == Stop::LinkLost {
            let tracker = self.tracker.get_mut();
            if tracker.client == ClientKind::Editor {
                say("kit: the link to the daemon is lost; reconnecting");
            }
            send(&mut self.client.writer, tracker.on_link_lost()).await?;
            let Some(next) = self.reconnect().await? else { break };
            daemon = next;
        }
        Ok(())
    }

    /// Reloads the client's sessions, and then passes frames both ways. Errors in writing to the
    /// daemon are ignored, since they also show as the end of its lines.
    async fn use_link(&mut self, mut daemon: Peer) -> Result<Stop> {
        let Self { client, filter, tracker, .. } = self;
        let _ = send(&mut daemon.writer, tracker.get_mut().start_reload()).await;
        while tracker.get_mut().is_reloading() {
            if !pass_to_client(&mut daemon.reader, &mut client.writer, tracker).await? {
                return Ok(Stop::LinkLost);
            }
        }
        client.writer.flush().await?;
        let _ = send(&mut daemon.writer, tracker.get_mut().release_held()).await;

        let to_daemon = async {
            while let Some(line) = client.reader.next().await {
                let _ = match parse_filtered(&line, filter) {
                    Some(frame) => {
                        let passed = tracker.lock().on_client_frame(frame);
                        send(&mut daemon.writer, passed).await
                    }
                    // A line that is no frame passes as it is, for the server to refuse.
                    None => daemon.writer.write_all(&line).await.and(daemon.writer.flush().await),
                };
            }
            let _ = daemon.writer.shutdown().await;
        };
        let mut to_client = std::pin::pin!(async {
            while pass_to_client(&mut daemon.reader, &mut client.writer, tracker).await? {}
            client.writer.flush().await
        });
        tokio::select! {
            // What the client sends after the link has ended must wait for the next one.
            biased;
            ended = &mut to_client => Ok(ended.map(|()| Stop::LinkLost)?),
            () = to_daemon => Ok(to_client.await.map(|()| Stop::ClientLeft)?),
        }
    }

    /// Tries until it has a link, the host refuses, or the client leaves, which gives `None`. A
    /// request that arrives meanwhile gets an attempt at once, and fails if that attempt does.
    async fn reconnect(&mut self) -> Result<Option<Pipe>> {
        let Self { client, daemons, machine, filter, tracker } = self;
        let tracker = tracker.get_mut();
        let mut pause = FIRST_PAUSE;
        'attempts: loop {
            let is_urgent = tracker.holds_request();
            let autostart =
                if tracker.needs_daemon() { Autostart::Always } else { Autostart::AfterCrash };
            let attempt = async {
                if !is_urgent {
                    tokio::time::sleep(pause).await;
                }
                daemons.connect(machine, autostart).await
            };
            let mut attempt = Box::pin(attempt);
            let connected = loop {
                let line = tokio::select! {
                    connected = &mut attempt => break connected,
                    line = client.reader.next() => line,
                };
                let Some(line) = line else { return Ok(None) };
                if let Some(frame) = parse_filtered(&line, filter) {
                    send(&mut client.writer, tracker.hold(frame)).await?;
                }
                if tracker.holds_request() && !is_urgent {
                    continue 'attempts;
                }
            };
            drop(attempt);
            let Err(error) = connected else { return connected.map(Some) };
            let reason = format!("{error:#}");
            if error.is::<HostRefused>() {
                send(&mut client.writer, tracker.client.report(LinkEvent::Refused(reason))).await?;
                return Err(error);
            }
            let mut frames = tracker.refuse_held(&reason);
            if pause == FIRST_PAUSE {
                frames.extend(tracker.client.report(LinkEvent::Unreachable(reason)));
            }
            send(&mut client.writer, frames).await?;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
}

fn parse_filtered(line: &[u8], filter: &mut Option<FrameFilter>) -> Option<Value> {
    let mut frame = frames::parse(line)?;
    if let Some(filter) = filter {
        filter.apply(&mut frame);
    }
    Some(frame)
}

/// Passes on one of the daemon's lines. Returns false if there are no more.
async fn pass_to_client(
    daemon: &mut LineReader,
    client: &mut Writer,
    tracker: &Mutex<Tracker>,
) -> io::Result<bool> {
    if !daemon.has_buffered_line() {
        client.flush().await?;
    }
    // Half a line, cut off by the loss of the link, would corrupt the next frame.
    let is_whole = |line: &Vec<u8>| line.ends_with(b"\n") || line.len() > MAX_FRAME;
    let Some(line) = daemon.next().await.filter(is_whole) else { return Ok(false) };
    let mut extra = Vec::new();
    if frames::parse(&line).is_none_or(|frame| tracker.lock().on_daemon_frame(&frame, &mut extra)) {
        client.write_all(&line).await?;
    }
    if !extra.is_empty() {
        send(client, extra).await?;
    }
    Ok(true)
}
