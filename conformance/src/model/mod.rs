//! A model server on loopback that says what it is told to, and records what it was asked. It
//! speaks the wire that the path names, and rejects what that wire's real API rejects.

pub(crate) mod http;
pub(crate) mod rapid;
mod reply;
mod request;
mod wires;

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use reply::Ending;
pub use reply::{Gate, Reply, Stop};
pub use request::Request;
use wires::Answer;

use crate::PATIENCE;

const LOOPBACK: &str = "127.0.0.1:0";
const PING_INTERVAL: Duration = Duration::from_millis(10);

type Responder = Box<dyn FnMut(&Request) -> Reply + Send>;

#[derive(Default)]
struct Script {
    replies: VecDeque<Reply>,
    otherwise: Option<Responder>,
    requests: Vec<Request>,
    connections: usize,
    is_lenient: bool,
}

#[derive(Clone)]
pub struct ScriptedModel {
    pub(crate) address: SocketAddr,
    shared: Arc<(Mutex<Script>, Condvar)>,
}

impl ScriptedModel {
    pub fn start() -> io::Result<Self> {
        let listener = TcpListener::bind(LOOPBACK)?;
        let model = Self { address: listener.local_addr()?, shared: Arc::default() };
        let server = model.clone();
        accept(listener, move |stream| server.serve(stream));
        Ok(model)
    }

    pub fn url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    /// Adds replies, one for each request to come.
    pub fn say(&self, replies: impl IntoIterator<Item = Reply>) {
        self.shared.0.lock().replies.extend(replies);
    }

    /// Answers once the replies have run out. Without it, such a request gets a 400.
    pub fn otherwise(&self, respond: impl FnMut(&Request) -> Reply + Send + 'static) {
        self.shared.0.lock().otherwise = Some(Box::new(respond));
    }

    /// Rejects no request from now on.
    pub(crate) fn be_lenient(&self) {
        self.shared.0.lock().is_lenient = true;
    }

    pub fn requests(&self) -> Vec<Request> {
        self.shared.0.lock().requests.clone()
    }

    /// The requests so far, which it then forgets, so that a long run takes bounded memory.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.shared.0.lock().requests)
    }

    pub fn last_request(&self) -> Request {
        self.shared.0.lock().requests.last().cloned().expect("the model has had no request")
    }

    pub fn wait_for_requests(&self, count: usize) {
        let waited = self.shared.1.wait_while_for(
            &mut self.shared.0.lock(),
            |script| script.requests.len() < count,
            PATIENCE,
        );
        assert!(!waited.timed_out(), "the model never had {count} requests");
    }

    /// How many connections have carried requests.
    pub fn connections(&self) -> usize {
        self.shared.0.lock().connections
    }

    fn serve(&self, mut stream: TcpStream) -> io::Result<()> {
        let mut reader = BufReader::new(stream.try_clone()?);
        let mut is_new = true;
        while let Some((request, bytes)) = http::read_request(&mut reader)? {
            let Ok(wire) = request.wire() else {
                stream.write_all(&http::whole(404, "not found", &Reply::default()))?;
                continue;
            };
            self.shared.0.lock().connections += usize::from(std::mem::take(&mut is_new));
            let (model, streams) = (wire.model(&request), wire.streams(&request));
            let reply = self.decide(request);
            let answer = Answer::new(&reply, model, reply.usage.unwrap_or((bytes as u64 / 4, 10)));
            if let Some((status, body)) = &reply.raw {
                stream.write_all(&http::whole(*status, body, &reply))?;
                continue;
            } else if !streams {
                stream.write_all(&http::whole(200, &wire.whole(&answer).to_string(), &reply))?;
                continue;
            }
            let (content, mut ending) = wire.events(&answer);
            let head = http::head(200, wire.content_type(), &reply);
            stream.write_all(&[head, http::chunks(&content, &reply)].concat())?;
            match &reply.ending {
                Ending::Proper => {}
                Ending::HeldBy(gate) => gate.pass(),
                Ending::Error(message) => ending = vec![wire.error(message)],
                Ending::Stall => return reader.fill_buf().map(drop),
                Ending::Cut => break,
                Ending::Pings => loop {
                    stream.write_all(&http::chunks(&[wire.ping()], &reply))?;
                    thread::sleep(PING_INTERVAL);
                },
            }
            stream.write_all(&[&http::chunks(&ending, &reply), http::END].concat())?;
        }
        Ok(())
    }

    fn decide(&self, request: Request) -> Reply {
        let mut script = self.shared.0.lock();
        let reply =
            (request.fault().filter(|_| !script.is_lenient).map(|fault| Reply::error(400, &fault)))
                .or_else(|| script.replies.pop_front())
                .or_else(|| script.otherwise.as_mut().map(|respond| respond(&request)));
        script.requests.push(request);
        self.shared.1.notify_all();
        reply.unwrap_or_else(|| Reply::error(400, "the script is over"))
    }
}

/// Serves each connection on a thread of its own.
fn accept(
    listener: TcpListener,
    serve: impl Fn(TcpStream) -> io::Result<()> + Clone + Send + 'static,
) {
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let serve = serve.clone();
            thread::spawn(move || stream.set_nodelay(true).and_then(|()| serve(stream)));
        }
    });
}
