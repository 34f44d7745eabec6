//! JSON-RPC lines over a [`Pipe`]: input is capped, output is batched and counted.

use std::borrow::Cow;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use agent_client_protocol::{ConnectTo, Lines, Role};
use serde_json::json;
use tokio::io::{
    AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader,
};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::Pipe;
use crate::base::{json, text};

pub const MAX_FRAME: usize = 64 << 20;
/// Producers pause while this much waits for a slow reader.
const MAX_BACKLOG: usize = 256 << 10;
/// A peer has stalled when this much piles up behind a write that it has not taken in this long.
const STALL_BYTES: usize = 8 << 20;
const STALL_TIME: Duration = Duration::from_secs(2);

/// Returns the transport for an ACP connection, its backlog, and the task that writes the
/// backlog out. That task ends once the connection has, and everything is written.
pub fn transport<R: Role>(pipe: Pipe) -> (impl ConnectTo<R>, Backlog, JoinHandle<()>) {
    let backlog = Backlog::default();
    let writing = tokio::spawn(backlog.clone().write_to(pipe.writer));
    let start = (BufReader::new(pipe.reader), backlog.clone());
    let incoming = futures::stream::unfold(start, async |(mut reader, backlog)| {
        // A failed read is the end of the input, like any other.
        let hung_up = backlog.hung_up();
        let frame =
            hung_up.run_until_cancelled(read_frame(&mut reader, &backlog)).await?.ok()??;
        Some((Ok(frame), (reader, backlog)))
    });
    // Every frame is taken at once. If the ACP library had to wait, frames would pile up in its own
    // queue, where they are not counted.
    let outgoing = futures::sink::unfold(Outgoing(backlog.clone()), |outgoing, frame: String| {
        outgoing.0.push(&frame);
        std::future::ready(io::Result::Ok(outgoing))
    });
    (Lines::new(outgoing, incoming), backlog, writing)
}

/// Lines that cannot be frames are answered here, since the ACP library would hang up on them.
async fn read_frame(
    reader: &mut (impl AsyncBufRead + Unpin),
    replies: &Backlog,
) -> io::Result<Option<String>> {
    let refuse = |code: i32, message: &str| {
        let error = json!({"code": code, "message": message});
        replies.push(&json!({"jsonrpc": "2.0", "id": null, "error": error}).to_string());
    };
    loop {
        let mut line = Vec::new();
        if (&mut *reader).take(MAX_FRAME as u64 + 1).read_until(b'\n', &mut line).await? == 0 {
            return Ok(None);
        }
        if line.len() > MAX_FRAME && !line.ends_with(b"\n") {
            refuse(-32600, "The frame is larger than the limit of 64 MiB.");
            while !line.is_empty() && !line.ends_with(b"\n") {
                line.clear();
                (&mut *reader).take(1 << 16).read_until(b'\n', &mut line).await?;
            }
            continue;
        }
        match String::from_utf8(line) {
            Err(_) => refuse(-32700, "The frame is not UTF-8."),
            Ok(frame) if frame.trim().is_empty() => {}
            Ok(frame) if json::is_too_deep(&frame) => {
                refuse(-32700, "The frame's nesting reaches the limit of 128 levels.")
            }
            Ok(frame) => match text::mend_surrogates(&frame) {
                Cow::Owned(mended) => return Ok(Some(mended)),
                Cow::Borrowed(_) => return Ok(Some(frame)),
            },
        }
    }
}

/// The frames that the peer has yet to read.
#[derive(Clone, Default)]
pub struct Backlog(Arc<watch::Sender<Unwritten>>);

#[derive(Default)]
struct Unwritten {
    bytes: Vec<u8>,
    being_written: usize,
    /// When the write that is under way began.
    writing_since: Option<Instant>,
    closed: bool,
    hangs_up_on_stall: bool,
    hung_up: CancellationToken,
}

impl Backlog {
    /// From now on, a peer that stops reading is hung up on, so that it cannot fill the memory.
    pub fn hang_up_on_stall(&self) {
        self.0.send_modify(|unwritten| unwritten.hangs_up_on_stall = true);
    }

    /// Waits until the peer has nearly caught up, or is gone.
    pub async fn drained(&self) {
        let is_short = |u: &Unwritten| u.closed || u.bytes.len() + u.being_written < MAX_BACKLOG;
        let _ = self.0.subscribe().wait_for(is_short).await;
    }

    fn push(&self, frame: &str) {
        self.0.send_modify(|unwritten| {
            if unwritten.hangs_up_on_stall
                && unwritten.bytes.len() > STALL_BYTES
                && unwritten.writing_since.is_some_and(|since| since.elapsed() > STALL_TIME)
            {
                unwritten.bytes = Vec::new();
                unwritten.closed = true;
                unwritten.hung_up.cancel();
            } else if !unwritten.closed {
                unwritten.bytes.extend_from_slice(frame.as_bytes());
                unwritten.bytes.push(b'\n');
            }
        });
    }

    fn hung_up(&self) -> CancellationToken {
        self.0.borrow().hung_up.clone()
    }

    fn close(&self) {
        self.0.send_modify(|unwritten| unwritten.closed = true);
    }

    async fn write_to(self, mut writer: impl AsyncWrite + Unpin) {
        let (mut changes, hung_up) = (self.0.subscribe(), self.hung_up());
        while changes.wait_for(|u| u.closed || !u.bytes.is_empty()).await.is_ok() {
            let mut batch = Vec::new();
            self.0.send_modify(|unwritten| {
                batch = std::mem::take(&mut unwritten.bytes);
                unwritten.being_written = batch.len();
                unwritten.writing_since = Some(Instant::now());
            });
            let write = async { writer.write_all(&batch).await.and(writer.flush().await) };
            if batch.is_empty() || !matches!(hung_up.run_until_cancelled(write).await, Some(Ok(())))
            {
                break;
            }
            self.0.send_modify(|unwritten| {
                unwritten.being_written = 0;
                unwritten.writing_since = None;
            });
        }
        self.close();
        let _ = writer.shutdown().await;
    }
}

/// Closes the backlog when the ACP library drops its end of the transport.
struct Outgoing(Backlog);

impl Drop for Outgoing {
    fn drop(&mut self) {
        self.0.close();
    }
}
