//! Joins an editor, on standard input and output, to a daemon, and hides a lost link from it.

mod customs;
mod frames;
mod ledger;

use std::time::Duration;

use anyhow::Result;
pub use customs::Customs;
use frames::parse;
use ledger::Ledger;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::io::{
    self, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, BufWriter,
};

use crate::client::console::say;
use crate::client::daemons::{Daemons, Place, TurnedAway, Wake};
use crate::protocol::{MAX_FRAME, Pipe};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

type Writer = BufWriter<Box<dyn AsyncWrite + Send + Unpin>>;

struct Lines {
    reader: BufReader<Box<dyn AsyncRead + Send + Unpin>>,
    unfinished: Vec<u8>,
}

/// The editor's end, or the daemon's.
struct End {
    lines: Lines,
    writer: Writer,
}

struct Bridge<'a> {
    editor: End,
    daemons: &'a dyn Daemons,
    place: Place,
    customs: Option<Customs>,
    ledger: Mutex<Ledger>,
}

/// Runs until the editor has left and has had its replies.
pub async fn run(
    editor: Pipe,
    daemons: &dyn Daemons,
    place: Place,
    customs: Option<Customs>,
) -> Result<()> {
    let mut daemon = End::from(daemons.dial(&place, Wake::Never).await?);
    let mut bridge =
        Bridge { editor: editor.into(), daemons, place, customs, ledger: Mutex::default() };
    loop {
        if bridge.catch_up(&mut daemon).await? && bridge.relay(daemon).await? {
            return Ok(());
        }
        say("kit: the link to the daemon is lost; reconnecting");
        send(&mut bridge.editor.writer, bridge.ledger.get_mut().lose()).await?;
        let Some(next) = bridge.reconnect().await? else { return Ok(()) };
        daemon = next.into();
    }
}

impl Bridge<'_> {
    /// Reopens the editor's sessions. False if the link is lost meanwhile.
    async fn catch_up(&mut self, daemon: &mut End) -> Result<bool> {
        // A write that fails shows as the end of the daemon's lines, here and below.
        let _ = send(&mut daemon.writer, self.ledger.get_mut().rejoin()).await;
        while self.ledger.get_mut().is_rejoining() {
            if !pass_outward(&mut daemon.lines, &mut self.editor.writer, &self.ledger).await? {
                return Ok(false);
            }
        }
        self.editor.writer.flush().await?;
        let _ = send(&mut daemon.writer, self.ledger.get_mut().release_held()).await;
        Ok(true)
    }

    /// True once the editor has left; false if the link is lost first.
    async fn relay(&mut self, mut daemon: End) -> Result<bool> {
        let Self { editor, customs, ledger, .. } = self;
        let ledger = &*ledger;
        let inward = async {
            while let Some(line) = editor.lines.next().await {
                let _ = match editors_frame(&line, customs) {
                    Some(frame) => {
                        let passed = ledger.lock().note_inward(frame);
                        send(&mut daemon.writer, passed).await
                    }
                    // It passes as it is, for the server to refuse.
                    None => daemon.writer.write_all(&line).await.and(daemon.writer.flush().await),
                };
            }
            let _ = daemon.writer.shutdown().await;
        };
        let mut outward = std::pin::pin!(async {
            while pass_outward(&mut daemon.lines, &mut editor.writer, ledger).await? {}
            editor.writer.flush().await
        });
        tokio::select! {
            // What the editor sends after the link has ended must wait for the next one.
            biased;
            ended = &mut outward => Ok(ended.map(|()| false)?),
            () = inward => Ok(outward.await.map(|()| true)?),
        }
    }

    /// `None` if the editor leaves first. A request of the editor's is worth a try at once, and
    /// starting a daemon that was stopped; it fails if that try does.
    async fn reconnect(&mut self) -> Result<Option<Pipe>> {
        let Self { editor, daemons, place, customs, ledger } = self;
        let (ledger, mut pause) = (ledger.get_mut(), FIRST_PAUSE);
        'tries: loop {
            let (is_needed, wait) = (ledger.holds_request(), pause);
            pause = LONGEST_PAUSE.min(pause * 2);
            // Only a daemon can say what became of a prompt.
            let wake = if ledger.has_orphan() { Wake::Always } else { Wake::AfterCrash };
            let mut attempt = std::pin::pin!(async {
                if is_needed {
                    return daemons.dial(place, Wake::Always).await;
                }
                tokio::time::sleep(wait).await;
                daemons.dial(place, wake).await
            });
            let dialled = loop {
                tokio::select! {
                    dialled = &mut attempt => break dialled,
                    line = editor.lines.next() => {
                        let Some(line) = line else { return Ok(None) };
                        let replies = editors_frame(&line, customs).map(|it| ledger.hold(it));
                        send(&mut editor.writer, replies.into_iter().flatten()).await?;
                        if ledger.holds_request() && !is_needed {
                            continue 'tries;
                        }
                    }
                }
            };
            match dialled {
                Ok(pipe) => return Ok(Some(pipe)),
                Err(error) if error.is::<TurnedAway>() => return Err(error),
                Err(error) => {
                    send(&mut editor.writer, ledger.refuse_held(&format!("{error:#}"))).await?
                }
            }
        }
    }
}

fn editors_frame(line: &[u8], customs: &mut Option<Customs>) -> Option<Value> {
    let mut frame = parse(line)?;
    customs.as_mut().map(|customs| customs.clear(&mut frame));
    Some(frame)
}

/// Passes on one of the daemon's lines. False if there are no more.
async fn pass_outward(
    from: &mut Lines,
    to: &mut Writer,
    ledger: &Mutex<Ledger>,
) -> io::Result<bool> {
    if !from.reader.buffer().contains(&b'\n') {
        to.flush().await?;
    }
    let is_whole = |line: &Vec<u8>| line.ends_with(b"\n") || line.len() > MAX_FRAME;
    let Some(line) = from.next().await.filter(is_whole) else { return Ok(false) };
    let (passes, reply) = parse(&line).map_or((true, None), |it| ledger.lock().note_outward(&it));
    if passes {
        to.write_all(&line).await?;
    }
    if reply.is_some() {
        send(to, reply).await?;
    }
    Ok(true)
}

async fn send(to: &mut Writer, frames: impl IntoIterator<Item = Value>) -> io::Result<()> {
    for frame in frames {
        to.write_all(format!("{frame}\n").as_bytes()).await?;
    }
    to.flush().await
}

impl Lines {
    /// A line past the limit comes in pieces. Dropping the future loses nothing.
    async fn next(&mut self) -> Option<Vec<u8>> {
        let room = (MAX_FRAME + 1).saturating_sub(self.unfinished.len());
        (&mut self.reader).take(room as u64).read_until(b'\n', &mut self.unfinished).await.ok()?;
        Some(std::mem::take(&mut self.unfinished)).filter(|line| !line.is_empty())
    }
}

impl From<Pipe> for End {
    fn from(pipe: Pipe) -> Self {
        let lines = Lines { reader: BufReader::new(pipe.reader), unfinished: Vec::new() };
        Self { lines, writer: BufWriter::new(pipe.writer) }
    }
}
