//! A loopback server that stands in for any site. It speaks HTTP and TLS, and as a proxy it
//! answers in place of the host that was asked for.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

const HOSTS: [&str; 10] = [
    "127.0.0.1",
    "api.anthropic.com",
    "api.githubcopilot.com",
    "api.groq.com",
    "api.openai.com",
    "auth.openai.com",
    "github.com",
    "models.dev",
    "models.test",
    "openrouter.ai",
];

/// The certificate of the authority, in PEM, and a server's setup under it.
static TLS: LazyLock<(String, Arc<ServerConfig>)> = LazyLock::new(|| {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "Test authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let names = CertificateParams::new(HOSTS.map(String::from)).unwrap();
    let chain = vec![names.signed_by(&key, &authority).unwrap().der().clone()];
    let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
    #[expect(deprecated, reason = "the only provider that is built in is ring")]
    let config = ServerConfig::builder().with_no_client_auth().with_single_cert(chain, key);
    (authority.pem(), Arc::new(config.unwrap()))
});

pub fn authority_pem() -> &'static str {
    &TLS.0
}

#[derive(Clone, Debug)]
pub struct Visit {
    /// Such as `api.openai.com/v1/responses`.
    pub place: String,
    pub path: String,
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

impl Visit {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    pub fn form(&self) -> BTreeMap<String, String> {
        form_urlencoded::parse(self.body.as_bytes()).into_owned().collect()
    }

    pub fn key(&self) -> Option<&str> {
        let bearer = self.headers.get("authorization").and_then(|it| it.strip_prefix("Bearer "));
        bearer.or(self.headers.get("x-api-key").map(String::as_str))
    }
}

pub struct Answer {
    pub status: u16,
    pub header: String,
    pub body: String,
}

impl Answer {
    pub fn json(status: u16, body: Value) -> Self {
        Self { status, header: "content-type: application/json".into(), body: body.to_string() }
    }

    pub fn redirect(to: &str) -> Self {
        Self { status: 307, header: format!("location: {to}"), body: String::new() }
    }

    /// "Hello" from a model, on whichever wire was used; anything else is not found.
    pub fn hello(visit: &Visit) -> Self {
        let events = match visit.path.rsplit('/').next().unwrap() {
            "completions" => {
                vec![json!({"choices": [{"delta": {"content": "Hello"}, "finish_reason": "stop"}]})]
            }
            "messages" => vec![
                json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}),
                json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Hello"}}),
                json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}}),
                json!({"type": "message_stop"}),
            ],
            "responses" => vec![
                json!({"type": "response.output_text.delta", "output_index": 0, "delta": "Hello"}),
                json!({"type": "response.completed", "response": {"status": "completed"}}),
            ],
            "chat" => {
                return Self::json(200, json!({"message": {"content": "Hello"}, "done": true}));
            }
            _ => return Self::json(404, json!({})),
        };
        let mut body: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
        if visit.path.ends_with("completions") {
            body += "data: [DONE]\n\n";
        }
        Self { status: 200, header: "content-type: text/event-stream".into(), body }
    }
}

#[derive(Clone)]
pub struct Web {
    pub port: u16,
    visits: Arc<Mutex<Vec<Visit>>>,
    answer: Arc<dyn Fn(&Visit) -> Answer + Send + Sync>,
}

impl Web {
    pub fn start(answer: impl Fn(&Visit) -> Answer + Send + Sync + 'static) -> Self {
        Self::at_port(0, answer)
    }

    pub fn at_port(port: u16, answer: impl Fn(&Visit) -> Answer + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind(("127.0.0.1", port)).unwrap();
        let port = listener.local_addr().unwrap().port();
        let web = Self { port, visits: Arc::default(), answer: Arc::new(answer) };
        let server = web.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let server = server.clone();
                std::thread::spawn(move || server.accept(stream));
            }
        });
        web
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn visits(&self) -> Vec<Visit> {
        self.visits.lock().clone()
    }

    /// The last request for a model's reply.
    pub fn asked(&self) -> Visit {
        let is_prompt = |visit: &Visit| Answer::hello(visit).status == 200;
        self.visits().into_iter().rfind(is_prompt).expect("no model was asked")
    }

    fn accept(&self, mut stream: TcpStream) -> Option<()> {
        const TLS_HANDSHAKE: u8 = 0x16;
        let mut first = [0];
        stream.peek(&mut first).ok()?;
        match first {
            [b'C'] => {
                read_visit(&mut stream)?;
                stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").ok()?;
            }
            [TLS_HANDSHAKE] => {}
            _ => return self.serve(stream),
        }
        self.serve(StreamOwned::new(ServerConnection::new(TLS.1.clone()).ok()?, stream))
    }

    fn serve(&self, mut stream: impl Read + Write) -> Option<()> {
        let visit = read_visit(&mut stream)?;
        self.visits.lock().push(visit.clone());
        let Answer { status, header, body } = (self.answer)(&visit);
        let length = body.len();
        let head = format!("HTTP/1.1 {status} X\r\n{header}\r\ncontent-length: {length}\r\n");
        stream.write_all(format!("{head}connection: close\r\n\r\n{body}").as_bytes()).ok()?;
        stream.flush().ok()
    }
}

fn read_visit(stream: &mut impl Read) -> Option<Visit> {
    let mut reader = BufReader::new(stream);
    let mut lines = (&mut reader).lines().map_while(Result::ok).take_while(|it| !it.is_empty());
    let path = lines.next()?.split(' ').nth(1)?.to_owned();
    let header = |line: String| {
        line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()))
    };
    let headers: BTreeMap<_, _> = lines.filter_map(header).collect();
    let length = headers.get("content-length").map_or(Ok(0), |it| it.parse()).ok()?;
    let mut body = String::new();
    reader.take(length).read_to_string(&mut body).ok()?;
    Some(Visit { place: format!("{}{path}", headers.get("host")?), path, headers, body })
}
