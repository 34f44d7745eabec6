//! A scripted MCP server that speaks all three transports on loopback.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, LazyLock};

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::sse::Event;
use axum::response::{IntoResponse, Response, Sse};
use axum::routing::{get, post};
use futures::channel::mpsc::{self, UnboundedSender};
use futures::future::BoxFuture;
use futures::{FutureExt, Stream, StreamExt};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Handle};
use tokio::sync::watch;

/// Stands for half a surrogate pair, which no Rust string can hold.
pub const HALF_EMOJI: &str = "<half>";
const PAGE: usize = 100;

/// Tests block, so every mock runs on one thread beside them.
pub static RUNTIME: LazyLock<Handle> = LazyLock::new(|| {
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    let handle = runtime.handle().clone();
    std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
    handle
});

type Reply = Arc<dyn Fn(Request) -> BoxFuture<'static, Value> + Send + Sync>;

#[derive(Clone, Default)]
pub struct Mock(Arc<Inner>);

#[derive(Default)]
struct Inner {
    tools: Mutex<Vec<Value>>,
    replies: Mutex<HashMap<String, Reply>>,
    received: watch::Sender<Vec<Value>>,
    headers: Mutex<Vec<HeaderMap>>,
    event_stream: Mutex<Option<UnboundedSender<String>>>,
}

pub struct Request {
    pub params: Value,
    pub mock: Mock,
    out: UnboundedSender<String>,
}

impl Request {
    pub fn notify(&self, method: &str, params: Value) {
        send(&self.out, json!({"method": method, "params": params}));
    }

    pub async fn ask(&self, method: &str, params: Value) -> Value {
        send(&self.out, json!({"id": "question", "method": method, "params": params}));
        self.mock.wait_for(|message| message["id"] == "question").await["result"].take()
    }

    /// Ends the connection, as a crash would.
    pub fn hang_up(&self) {
        self.out.close_channel();
    }
}

pub fn tool(name: &str) -> Value {
    let schema = json!({"type": "object", "properties": {"text": {"type": "string"}}});
    json!({"name": name, "description": format!("Does {name}"), "inputSchema": schema})
}

pub fn text(text: impl Into<String>) -> Value {
    json!({"content": [{"type": "text", "text": text.into()}]})
}

impl Mock {
    /// Each tool answers with its own name and its `text` argument.
    pub fn with_tools(tools: impl IntoIterator<Item = Value>) -> Self {
        let mock = Self::default();
        tools.into_iter().for_each(|tool| mock.add_tool(tool));
        mock
    }

    pub fn echo() -> Self {
        Self::with_tools([tool("echo")])
    }

    pub fn add_tool(&self, tool: Value) {
        self.0.tools.lock().push(tool);
    }

    /// Replaces the answer to a method. One that holds `error` is sent as that error.
    pub fn on<F>(self, method: &str, reply: impl Fn(Request) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Value> + Send + 'static,
    {
        self.0.replies.lock().insert(method.into(), Arc::new(move |it| reply(it).boxed()));
        self
    }

    pub fn answering(self, method: &str, result: Value) -> Self {
        self.on(method, move |_| std::future::ready(result.clone()))
    }

    pub fn received(&self, method: &str) -> Vec<Value> {
        self.0.received.borrow().iter().filter(|it| it["method"] == method).cloned().collect()
    }

    pub fn headers(&self) -> Vec<HeaderMap> {
        self.0.headers.lock().clone()
    }

    async fn wait_for(&self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        let mut received = self.0.received.subscribe();
        let all = received.wait_for(|all| all.iter().any(&is_wanted)).await.unwrap();
        all.iter().find(|message| is_wanted(message)).unwrap().clone()
    }

    /// A config entry whose command runs `prelude` and then joins its streams to this server.
    pub fn stdio_after(&self, prelude: &str) -> Value {
        let listener = listen();
        let port = listener.local_addr().unwrap().port();
        let mock = self.clone();
        RUNTIME.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(mock.clone().serve_lines(stream));
            }
        });
        let bridge = format!("exec 3<>/dev/tcp/127.0.0.1/{port}; cat <&0 >&3 2>&- & exec cat <&3");
        json!({"command": "bash", "args": ["-c", format!("{prelude}\n{bridge}")]})
    }

    pub fn stdio(&self) -> Value {
        self.stdio_after("")
    }

    /// Streamable HTTP is at `/mcp`, the same with JSON answers at `/json`, and SSE at `/sse`.
    pub fn routes(&self) -> Router {
        Router::new()
            .route("/mcp", post(answer_as_events))
            .route("/json", post(answer_as_json))
            .route("/sse", get(open_event_stream))
            .route("/messages", post(answer_on_event_stream))
            .with_state(self.clone())
    }

    pub fn remote(&self, path: &str) -> Value {
        json!({"url": format!("{}{path}", serve(|_| self.routes()))})
    }

    /// An entry for each way to reach the server.
    pub fn every_way(&self) -> [Value; 4] {
        [self.stdio(), self.remote("/mcp"), self.remote("/json"), self.remote("/sse")]
    }

    async fn serve_lines(self, stream: TcpStream) {
        let (reader, mut writer) = stream.into_split();
        let (out, mut outgoing) = mpsc::unbounded::<String>();
        tokio::spawn(async move {
            while let Some(message) = outgoing.next().await {
                let _ = writer.write_all(format!("{message}\n").as_bytes()).await;
            }
        });
        let mut lines = BufReader::new(reader).lines();
        while let Ok(Some(line)) = lines.next_line().await {
            self.take(&line, out.clone());
        }
    }

    /// Whether the message is a request, whose answer will go to `out`.
    fn take(&self, message: &str, out: UnboundedSender<String>) -> bool {
        let message: Value = message.parse().unwrap();
        self.0.received.send_modify(|all| all.push(message.clone()));
        let (Some(id), Some(method)) = (message.get("id").cloned(), message["method"].as_str())
        else {
            return false;
        };
        let params = message["params"].clone();
        let reply = self.0.replies.lock().get(method).cloned();
        let result = match reply {
            Some(reply) => reply(Request { params, mock: self.clone(), out: out.clone() }),
            None => std::future::ready(self.usual_result(method, &params)).boxed(),
        };
        tokio::spawn(result.map(move |result| match result.get("error") {
            Some(error) => send(&out, json!({"id": id, "error": error})),
            None => send(&out, json!({"id": id, "result": result})),
        }));
        true
    }

    pub fn usual_result(&self, method: &str, params: &Value) -> Value {
        match method {
            "initialize" => json!({
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {"listChanged": true}, "prompts": {}, "resources": {}},
                "serverInfo": {"name": "mock", "version": "1"},
            }),
            "tools/list" => {
                let tools = self.0.tools.lock();
                let start = params["cursor"].as_str().map_or(0, |cursor| cursor.parse().unwrap());
                let next = (start + PAGE < tools.len()).then(|| (start + PAGE).to_string());
                json!({"tools": Vec::from_iter(tools.iter().skip(start).take(PAGE)), "nextCursor": next})
            }
            "tools/call" => text(format!("{} got {}", params["name"], params["arguments"]["text"])),
            "prompts/list" => json!({"prompts": []}),
            "resources/list" => json!({"resources": []}),
            _ => json!({"error": {"code": -32601, "message": "Method not found"}}),
        }
    }
}

/// Serves the routes on a free port. They are given the origin, which is returned too.
pub fn serve(routes: impl FnOnce(&str) -> Router) -> String {
    let listener = listen();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    RUNTIME.spawn(axum::serve(listener, routes(&origin)).into_future());
    origin
}

fn listen() -> TcpListener {
    RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap()
}

fn send(out: &UnboundedSender<String>, mut message: Value) {
    message["jsonrpc"] = "2.0".into();
    let _ = out.unbounded_send(message.to_string().replace(HALF_EMOJI, "\\ud83e"));
}

fn events(events: impl Stream<Item = Event> + Send + 'static) -> Response {
    Sse::new(events.map(Ok::<_, Infallible>)).into_response()
}

async fn answer_as_events(State(mock): State<Mock>, headers: HeaderMap, body: String) -> Response {
    mock.0.headers.lock().push(headers);
    let (out, outgoing) = mpsc::unbounded();
    if !mock.take(&body, out) {
        return StatusCode::ACCEPTED.into_response();
    }
    events(outgoing.map(|message| Event::default().data(message)))
}

async fn answer_as_json(State(mock): State<Mock>, body: String) -> Response {
    let (out, outgoing) = mpsc::unbounded();
    mock.take(&body, out);
    match outgoing.collect::<Vec<_>>().await.pop() {
        Some(answer) => ([("content-type", "application/json")], answer).into_response(),
        None => StatusCode::ACCEPTED.into_response(),
    }
}

async fn open_event_stream(State(mock): State<Mock>) -> Response {
    let (out, outgoing) = mpsc::unbounded();
    *mock.0.event_stream.lock() = Some(out);
    let endpoint = futures::stream::iter([Event::default().event("endpoint").data("/messages")]);
    events(endpoint.chain(outgoing.map(|message| Event::default().data(message))))
}

async fn answer_on_event_stream(State(mock): State<Mock>, body: String) -> StatusCode {
    let out = mock.0.event_stream.lock().clone().unwrap();
    mock.take(&body, out);
    StatusCode::ACCEPTED
}
