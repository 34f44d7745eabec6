//! A scripted model whose own cost does not show in a measurement: it renders its replies before
//! they are due, and parses no request of a turn.

use std::collections::VecDeque;
use std::io::{self, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use memchr::memmem;
use parking_lot::Mutex;

use super::http::{self, RawRequest};
use super::wires::{self, Answer, Wire};
use super::{LOOPBACK, Reply, accept};

/// Between the events of a slow reply.
const PACE: Duration = Duration::from_millis(20);
const NOT_FOUND: &[u8] = b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n";

pub struct RapidModel {
    pub address: SocketAddr,
    script: Arc<Mutex<Script>>,
}

/// A request that took a reply from the script.
pub struct Heard {
    pub request: RawRequest,
    pub at: Instant,
}

#[derive(Default)]
struct Script {
    cues: VecDeque<Cue>,
    heard: Vec<Heard>,
    /// The latest request's, and so most likely the next one's.
    path: String,
}

struct Cue {
    reply: Reply,
    is_slow: bool,
    /// The path that `writes` answer.
    path: String,
    writes: Vec<Vec<u8>>,
}

impl RapidModel {
    pub fn start() -> io::Result<Self> {
        let listener = TcpListener::bind(LOOPBACK)?;
        let model = Self { address: listener.local_addr()?, script: Arc::default() };
        let script = model.script.clone();
        accept(listener, move |stream| serve(stream, &script));
        Ok(model)
    }

    /// Replaces the script: one reply for each request to come.
    pub fn say(&self, replies: impl IntoIterator<Item = Reply>) {
        self.cue(replies, false);
    }

    /// Replaces the script with one reply, which trickles.
    pub fn say_slowly(&self, reply: Reply) {
        self.cue([reply], true);
    }

    /// The requests since the script was replaced.
    pub fn take_heard(&self) -> Vec<Heard> {
        std::mem::take(&mut self.script.lock().heard)
    }

    fn cue(&self, replies: impl IntoIterator<Item = Reply>, is_slow: bool) {
        let mut script = self.script.lock();
        let cues = replies.into_iter().map(|reply| Cue::new(reply, is_slow, &script.path));
        script.cues = cues.collect();
        script.heard.clear();
    }
}

impl Cue {
    fn new(reply: Reply, is_slow: bool, path: &str) -> Self {
        let mut writes = wires::at(path).map(|wire| render(wire, &reply)).unwrap_or_default();
        if !is_slow {
            writes = vec![writes.concat()];
        }
        Self { reply, is_slow, path: path.into(), writes }
    }

    fn play(self, path: &str, stream: &mut TcpStream) -> io::Result<()> {
        let cue = if self.path == path { self } else { Self::new(self.reply, self.is_slow, path) };
        for (index, bytes) in cue.writes.iter().enumerate() {
            if index > 0 {
                thread::sleep(PACE);
            }
            stream.write_all(bytes)?;
        }
        Ok(())
    }
}

impl Heard {
    pub fn holds(&self, text: &str) -> bool {
        memmem::find(&self.request.body, text.as_bytes()).is_some()
    }
}

fn serve(mut stream: TcpStream, script: &Mutex<Script>) -> io::Result<()> {
    let mut reader = BufReader::new(stream.try_clone()?);
    while let Some(request) = http::read_raw(&mut reader)? {
        let (at, path) = (Instant::now(), request.path.clone());
        let Some(wire) = wires::at(&path) else {
            stream.write_all(NOT_FOUND)?;
            continue;
        };
        if is_side_work(&request.body) {
            let reply = Reply::text("Scripted");
            stream.write_all(&match wire.streams(&request.parse()) {
                true => render(wire, &reply).concat(),
                false => http::whole(200, &wire.whole(&answer(&reply)).to_string(), &reply),
            })?;
            continue;
        }
        let cue = {
            let mut script = script.lock();
            script.path.clone_from(&path);
            script.heard.push(Heard { request, at });
            script.cues.pop_front()
        };
        match cue {
            Some(cue) => cue.play(&path, &mut stream)?,
            None => stream.write_all(&http::whole(400, "the script is over", &Reply::default()))?,
        }
    }
    Ok(())
}

/// A request for a title or the like offers no tools, or fixes the form of its answer. Quotes
/// inside a JSON string are escaped, so no text is mistaken for these.
fn is_side_work(body: &[u8]) -> bool {
    let offers_tools = memmem::find_iter(body, r#""tools""#).any(|at| {
        let rest = body.iter().skip(at).filter(|byte| !byte.is_ascii_whitespace());
        rest.take(10).eq(br#""tools":[{"#)
    });
    !offers_tools || memmem::find(body, br#""json_schema""#).is_some()
}

/// The usage is small, so that no agent compacts its history.
fn answer(reply: &Reply) -> Answer<'_> {
    Answer::new(reply, "custom".into(), (100, 10))
}

/// The head, each event of the content, and the ending.
fn render(wire: &dyn Wire, reply: &Reply) -> Vec<Vec<u8>> {
    let (content, ending) = wire.events(&answer(reply));
    let mut writes = vec![http::head(200, wire.content_type(), reply)];
    writes.extend(content.chunks(1).map(|event| http::chunks(event, reply)));
    writes.push([&http::chunks(&ending, reply), http::END].concat());
    writes
}
