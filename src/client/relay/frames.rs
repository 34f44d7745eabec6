//! JSON-RPC frames, one a line. The relay takes them as they come, valid ACP or not.

use serde_json::{Value, json};
use tokio::io::{
    self, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, BufWriter,
};

use crate::base::text;
use crate::protocol::{MAX_FRAME, Pipe};

/// Starts the id of each request that the relay makes itself.
pub const OWN_ID_PREFIX: &str = "kit-relay:";

/// One side of the relay: the client, or the daemon.
pub struct Peer {
    pub reader: LineReader,
    pub writer: Writer,
}

pub type Writer = BufWriter<Box<dyn AsyncWrite + Send + Unpin>>;

pub struct LineReader {
    reader: BufReader<Box<dyn AsyncRead + Send + Unpin>>,
    partial: Vec<u8>,
}

impl From<Pipe> for Peer {
    fn from(pipe: Pipe) -> Self {
        let reader = LineReader { reader: BufReader::new(pipe.reader), partial: Vec::new() };
        Self { reader, writer: BufWriter::new(pipe.writer) }
    }
}

impl LineReader {
    /// A line past the limit comes in pieces. Dropping the future loses nothing.
    pub async fn next(&mut self) -> Option<Vec<u8>> {
        let room = (MAX_FRAME + 1).saturating_sub(self.partial.len());
        (&mut self.reader).take(room as u64).read_until(b'\n', &mut self.partial).await.ok()?;
        Some(std::mem::take(&mut self.partial)).filter(|line| !line.is_empty())
    }

    pub fn has_buffered_line(&self) -> bool {
        self.reader.buffer().contains(&b'\n')
    }
}

pub async fn send(to: &mut Writer, frames: impl IntoIterator<Item = Value>) -> io::Result<()> {
    for frame in frames {
        to.write_all(format!("{frame}\n").as_bytes()).await?;
    }
    to.flush().await
}

pub fn parse(line: &[u8]) -> Option<Value> {
    let json = text::mend_surrogates(str::from_utf8(line).ok()?);
    serde_json::from_str(&json).ok().filter(Value::is_object)
}

pub fn is_request(frame: &Value) -> bool {
    frame.get("id").is_some() && frame.get("method").is_some()
}

pub fn is_reply(frame: &Value) -> bool {
    frame.get("result").is_some() || frame.get("error").is_some()
}

pub fn session_of(frame: &Value) -> &str {
    frame["params"]["sessionId"].as_str().unwrap_or_default()
}

/// The object at `path` inside the object `parent`, created in place of anything else there.
pub fn object_at<'a>(parent: &'a mut Value, path: &[&str]) -> &'a mut Value {
    path.iter().fold(parent, |parent, name| {
        let child = &mut parent[*name];
        if !child.is_object() {
            *child = json!({});
        }
        child
    })
}

pub fn own_request(name: &str, method: &str, params: Value) -> Value {
    let id = format!("{OWN_ID_PREFIX}{name}");
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

pub fn notification(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": method, "params": params})
}

pub fn prompt_reply(id: Value, stop_reason: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "result": {"stopReason": stop_reason}})
}
