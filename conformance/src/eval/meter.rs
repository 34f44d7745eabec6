//! A proxy between the agent and the model, so that every agent is counted and bounded alike.

use std::io::{BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Duration;
use std::{env, mem, thread};

use anyhow::Result;
use parking_lot::{Mutex, RwLock};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, RequestBuilder, redirect};
use serde::Serialize;
use serde_json::Value;

use super::Options;
use super::usage::Usage;
use crate::model::http::read_request;
use crate::{Endpoint, Request};

/// Each wire's path, and its field for the output limit.
const WIRES: [(&str, &str); 3] = [
    ("/chat/completions", "max_tokens"),
    ("/responses", "max_output_tokens"),
    ("/messages", "max_tokens"),
];
const PASSED_HEADERS: [&str; 2] = ["anthropic-version", "anthropic-beta"];
/// A wrong key, address or model, no credit, or a model that is still loading.
const NOT_THE_AGENTS_FAULT: [u16; 6] = [401, 402, 403, 404, 429, 503];

#[derive(Serialize)]
pub struct Exchange {
    request: Value,
    reply: String,
    pub usage: Option<Usage>,
}

#[derive(Default)]
pub struct Reading {
    pub exchanges: Vec<Exchange>,
    /// Why the model could not be asked.
    pub fault: Option<String>,
    steps: u32,
}

pub struct Meter {
    options: Options,
    address: SocketAddr,
    reading: Mutex<Reading>,
    /// Each request holds it for reading while it is under way.
    traffic: RwLock<()>,
}

impl Meter {
    pub fn start(options: &Options) -> Result<Arc<Self>> {
        #[expect(deprecated, reason = "it is the provider that kit is built with")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let meter = Arc::new(Self {
            options: options.clone(),
            address: listener.local_addr()?,
            reading: Mutex::default(),
            traffic: RwLock::default(),
        });
        let server = meter.clone();
        thread::spawn(move || {
            for agent in listener.incoming().flatten() {
                let server = server.clone();
                thread::spawn(move || server.serve(&agent));
            }
        });
        Ok(meter)
    }

    /// The real key stays here, out of reach of the model's commands.
    pub fn endpoint(&self) -> Endpoint {
        let url = format!("http://{}", self.address);
        Endpoint { url, model: self.options.model.clone(), key: "metered".into() }
    }

    pub fn reason_to_stop(&self) -> Option<String> {
        let reading = self.reading.lock();
        let is_spent = reading.steps > self.options.max_steps.get();
        reading.fault.clone().or_else(|| is_spent.then(|| "step limit".into()))
    }

    /// Waits for the requests under way: a title that nobody will see is paid for too.
    pub fn finish(&self) -> Reading {
        let _quiet = self.traffic.write();
        mem::take(&mut self.reading.lock())
    }

    fn serve(&self, mut agent: &TcpStream) -> Result<()> {
        let Some((mut request, _)) = read_request(&mut BufReader::new(agent))? else {
            return Ok(());
        };
        let _busy = self.traffic.read();
        let path = request.path.split('?').next().unwrap_or_default();
        let wire = WIRES.into_iter().find(|(ending, _)| path.ends_with(ending));
        let Some((path, limit)) = wire.filter(|_| request.body.is_object()) else {
            return Ok(agent.write_all(&head(404, "text/plain"))?);
        };
        // A title or a summary is no step, lest it cost an agent one.
        self.reading.lock().steps += u32::from(!crate::items(&request.body["tools"]).is_empty());
        if self.reason_to_stop().is_some() {
            return Ok(agent.write_all(&head(400, "text/plain"))?);
        }
        for (name, value) in &self.options.fields {
            request.body[name] = value.clone();
        }
        self.bound(&mut request.body, limit);
        if path == "/chat/completions" && request.body["stream"] == true {
            request.body["stream_options"] = serde_json::json!({"include_usage": true});
        }

        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let reply = runtime.block_on(self.relay(path, &request, agent));
        let mut reading = self.reading.lock();
        match reply {
            Ok(reply) => {
                let usage = Usage::of(&reply);
                reading.exchanges.push(Exchange { request: request.body, reply, usage });
            }
            Err(error) => reading.fault = Some(format!("cannot ask the model at --url: {error:#}")),
        }
        Ok(())
    }

    fn bound(&self, body: &mut Value, usual_field: &str) {
        let newer_field = "max_completion_tokens";
        let field = if body.get(newer_field).is_some() { newer_field } else { usual_field };
        let asked = body[field].as_u64().unwrap_or(u64::MAX);
        body[field] = asked.min(self.options.max_output.get().into()).into();
    }

    /// Passes the reply on as it comes, and reads it to its end even if the agent has gone.
    async fn relay(&self, path: &str, request: &Request, mut agent: &TcpStream) -> Result<String> {
        let mut response = self.upstream(path, request)?.send().await?;
        let status = response.status();
        if NOT_THE_AGENTS_FAULT.contains(&status.as_u16()) || status.is_redirection() {
            anyhow::bail!("{status}, {:?}", response.text().await?);
        }
        let kind = response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
        let _ = agent.write_all(&head(status.as_u16(), kind.unwrap_or("application/json")));
        let mut reply = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            let _ = agent.write_all(&chunk);
            reply.extend(chunk);
        }
        Ok(String::from_utf8_lossy(&reply).into())
    }

    fn upstream(&self, path: &str, request: &Request) -> Result<RequestBuilder> {
        let client = Client::builder()
            .no_proxy()
            .redirect(redirect::Policy::none())
            .timeout(Duration::from_secs(self.options.timeout.into()))
            .build()?;
        let url = format!("{}{path}", self.options.url.as_str().trim_end_matches('/'));
        let mut upstream = client.post(url).json(&request.body);
        for (name, value) in &request.headers {
            if PASSED_HEADERS.contains(&name.as_str()) {
                upstream = upstream.header(name, value);
            }
        }
        Ok(match env::var("EVAL_API_KEY") {
            Ok(key) if path == "/messages" => upstream.header("x-api-key", key),
            Ok(key) => upstream.bearer_auth(key),
            Err(_) => upstream,
        })
    }
}

/// The body runs until the connection closes.
fn head(status: u16, content_type: &str) -> Vec<u8> {
    format!(
        "HTTP/1.1 {status} Metered\r\ncontent-type: {content_type}\r\nconnection: close\r\n\r\n"
    )
    .into()
}
