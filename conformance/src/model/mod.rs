//! A model server on loopback that says what it is told to, and records what it was asked.

use std::collections::{HashMap, VecDeque};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use parking_lot::{Condvar, Mutex};
use serde_json::{Value, json};

use crate::PATIENCE;

#[derive(Clone, Default)]
pub struct Reply {
    thought: String,
    chunks: Vec<String>,
    calls: Vec<(String, Value)>,
    usage: Option<(u64, u64)>,
    error: Option<(u16, String)>,
    stalls: bool,
    is_cut: bool,
    held_by: Option<Gate>,
}

impl Reply {
    pub fn text(text: impl Into<String>) -> Self {
        Self::chunks([text])
    }

    pub fn chunks(chunks: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { chunks: chunks.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    pub fn call(tool: &str, arguments: Value) -> Self {
        Self::default().and_call(tool, arguments)
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self { error: Some((status, message.into())), ..Self::default() }
    }

    pub fn and_call(mut self, tool: &str, arguments: Value) -> Self {
        self.calls.push((tool.into(), arguments));
        self
    }

    pub fn thinking(self, thought: &str) -> Self {
        Self { thought: thought.into(), ..self }
    }

    /// By default, a token is four bytes of the request.
    pub fn usage(self, input: u64, output: u64) -> Self {
        Self { usage: Some((input, output)), ..self }
    }

    /// Sends its content, and then nothing until the agent hangs up.
    pub fn stalling(self) -> Self {
        Self { stalls: true, ..self }
    }

    /// Sends its content, and hangs up with no ending.
    pub fn cut(self) -> Self {
        Self { is_cut: true, ..self }
    }

    /// Sends its content, and its ending only once the gate is open.
    pub fn held_by(self, gate: &Gate) -> Self {
        Self { held_by: Some(gate.clone()), ..self }
    }
}

#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<bool>, Condvar)>);

impl Gate {
    pub fn open(&self) {
        *self.0.0.lock() = true;
        self.0.1.notify_all();
    }

    fn pass(&self) {
        self.0.1.wait_while_for(&mut self.0.0.lock(), |open| !*open, PATIENCE);
    }
}

#[derive(Clone, Debug)]
pub struct Request {
    pub path: String,
    /// By lower-case name.
    pub headers: HashMap<String, String>,
    pub body: Value,
}

impl Request {
    pub fn messages(&self) -> &[Value] {
        self.body["messages"].as_array().map_or(&[], Vec::as_slice)
    }

    /// The text of each message in this role.
    pub fn texts(&self, role: &str) -> Vec<String> {
        let text = |content: &Value| match content {
            Value::Array(parts) => {
                parts.iter().filter_map(|part| part["text"].as_str()).collect::<Vec<_>>().join("\n")
            }
            content => content.as_str().unwrap_or_default().into(),
        };
        self.messages()
            .iter()
            .filter(|message| message["role"] == role)
            .map(|message| text(&message["content"]))
            .collect()
    }

    pub fn system(&self) -> String {
        self.texts("system").concat()
    }

    pub fn tool_results(&self) -> Vec<String> {
        self.texts("tool")
    }

    pub fn tool_names(&self) -> Vec<String> {
        let tools = self.body["tools"].as_array().into_iter().flatten();
        tools.filter_map(|tool| tool["function"]["name"].as_str().map(String::from)).collect()
    }

    /// Whether any message holds this text.
    pub fn mentions(&self, text: &str) -> bool {
        ["system", "user", "assistant", "tool"]
            .iter()
            .flat_map(|role| self.texts(role))
            .any(|said| said.contains(text))
    }

    /// Why a real server would refuse this conversation.
    pub fn fault(&self) -> Option<String> {
        let mut open: Vec<&Value> = Vec::new();
        for message in self.messages() {
            if message["role"] == "tool" {
                let Some(at) = open.iter().position(|id| **id == message["tool_call_id"]) else {
                    return Some(format!("a result answers no call: {message}"));
                };
                open.remove(at);
            } else if !open.is_empty() {
                break;
            }
            open.extend(
                message["tool_calls"].as_array().into_iter().flatten().map(|call| &call["id"]),
            );
        }
        open.first().map(|id| format!("call {id} has no result"))
    }
}

type Responder = Box<dyn FnMut(&Request) -> Reply + Send>;

#[derive(Default)]
struct Script {
    replies: VecDeque<Reply>,
    otherwise: Option<Responder>,
    requests: Vec<Request>,
}

#[derive(Clone)]
pub struct ScriptedModel {
    address: SocketAddr,
    shared: Arc<(Mutex<Script>, Condvar)>,
}

impl ScriptedModel {
    pub fn start() -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let model = Self { address: listener.local_addr()?, shared: Arc::default() };
        let server = model.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let server = server.clone();
                thread::spawn(move || server.serve(stream));
            }
        });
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

    pub fn requests(&self) -> Vec<Request> {
        self.shared.0.lock().requests.clone()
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

    fn serve(&self, mut stream: TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let mut reader = BufReader::new(stream.try_clone()?);
        while let Some((request, bytes)) = read_request(&mut reader)? {
            let reply = if request.path.ends_with("/chat/completions") {
                self.decide(request)
            } else {
                Reply::error(404, "not found")
            };
            if let Some((status, message)) = &reply.error {
                let body = json!({"error": {"message": message}}).to_string();
                let length = body.len();
                write!(
                    stream,
                    "HTTP/1.1 {status} Scripted\r\nretry-after-ms: 1\r\ncontent-type: application/json\r\ncontent-length: {length}\r\n\r\n{body}"
                )?;
                continue;
            }
            let (content, ending) = events(&reply, bytes);
            let chunk = |events: &str| format!("{:x}\r\n{events}\r\n", events.len());
            let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n";
            stream.write_all([head, &chunk(&content)].concat().as_bytes())?;
            if reply.stalls {
                reader.fill_buf()?;
            }
            if reply.stalls || reply.is_cut {
                break;
            }
            reply.held_by.inspect(|gate| gate.pass());
            stream.write_all((chunk(&ending) + &chunk("")).as_bytes())?;
        }
        Ok(())
    }

    fn decide(&self, request: Request) -> Reply {
        let mut script = self.shared.0.lock();
        let reply = (request.fault().map(|fault| Reply::error(400, &fault)))
            .or_else(|| script.replies.pop_front())
            .or_else(|| script.otherwise.as_mut().map(|respond| respond(&request)));
        script.requests.push(request);
        self.shared.1.notify_all();
        reply.unwrap_or_else(|| Reply::error(400, "the script is over"))
    }
}

fn read_request(reader: &mut impl BufRead) -> io::Result<Option<(Request, usize)>> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        if reader.read_until(b'\n', &mut head)? == 0 {
            return Ok(None);
        }
    }
    let mut fields = [httparse::EMPTY_HEADER; 64];
    let mut parsed = httparse::Request::new(&mut fields);
    parsed.parse(&head).map_err(io::Error::other)?;
    let headers: HashMap<_, String> = parsed
        .headers
        .iter()
        .map(|field| (field.name.to_lowercase(), String::from_utf8_lossy(field.value).into()))
        .collect();
    let mut body = Vec::new();
    reader
        .take(headers.get("content-length").and_then(|length| length.parse().ok()).unwrap_or(0))
        .read_to_end(&mut body)?;
    let path = parsed.path.unwrap_or_default().into();
    Ok(Some((
        Request { path, headers, body: serde_json::from_slice(&body).unwrap_or_default() },
        body.len(),
    )))
}

/// Calls are numbered afresh in each reply, as some real servers do.
fn events(reply: &Reply, request_bytes: usize) -> (String, String) {
    let delta = |delta: Value, finish: Option<&str>| {
        format!(
            "data: {}\n\n",
            json!({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})
        )
    };
    let mut content = delta(json!({"role": "assistant", "reasoning_content": reply.thought}), None);
    content.extend(reply.chunks.iter().map(|text| delta(json!({"content": text}), None)));
    content.extend(reply.calls.iter().enumerate().map(|(index, (name, arguments))| {
        let function = json!({"name": name, "arguments": arguments.to_string()});
        delta(json!({"tool_calls": [{"index": index, "id": format!("call_{index}"), "type": "function", "function": function}]}), None)
    }));
    let (input, output) = reply.usage.unwrap_or((request_bytes as u64 / 4, 10));
    let usage =
        json!({"choices": [], "usage": {"prompt_tokens": input, "completion_tokens": output}});
    let finish = delta(json!({}), Some(if reply.calls.is_empty() { "stop" } else { "tool_calls" }));
    (content, format!("{finish}data: {usage}\n\ndata: [DONE]\n\n"))
}
