//! GitHub's API for the repository acme/shop, on loopback.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use parking_lot::Mutex;

use super::*;

#[derive(Clone)]
pub struct Hub {
    pub url: String,
    shared: Arc<Mutex<Shared>>,
}

struct Shared {
    /// By method and path. A number stands for an error of that status.
    replies: Value,
    calls: Vec<Call>,
}

#[derive(Clone)]
pub struct Call {
    pub route: String,
    pub authorization: Option<String>,
    pub body: Value,
}

impl Hub {
    pub fn start() -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let replies = serde_json::from_str(include_str!("github-replies.json")).unwrap();
        let hub = Self {
            url: format!("http://{}/api/v3", listener.local_addr().unwrap()),
            shared: Arc::new(Mutex::new(Shared { replies, calls: Vec::new() })),
        };
        let routes = axum::Router::new().fallback(answer).with_state(hub.clone());
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            runtime.unwrap().block_on(async {
                axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), routes).await
            })
        });
        hub
    }

    pub fn change(&self, route: &str, change: impl FnOnce(&mut Value)) {
        change(&mut self.shared.lock().replies[route]);
    }

    pub fn calls(&self) -> Vec<Call> {
        self.shared.lock().calls.clone()
    }

    pub fn sent_to(&self, route: &str) -> Vec<Value> {
        self.calls().into_iter().filter(|call| call.route == route).map(|call| call.body).collect()
    }
}

async fn answer(
    State(hub): State<Hub>,
    Query(query): Query<HashMap<String, usize>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> (StatusCode, Json<Value>) {
    let route = format!("{method} {}", uri.path().trim_start_matches("/api/v3/repos/acme/shop/"));
    let mut shared = hub.shared.lock();
    let reply = shared.replies[&route].clone();
    let authorization = headers.get("authorization").map(|it| it.to_str().unwrap().into());
    let body = serde_json::from_str(&body).unwrap_or_default();
    shared.calls.push(Call { route, authorization, body });
    let (status, reply) = match reply {
        Value::Array(all) => {
            let (size, page) = (query["per_page"].min(100), query["page"]);
            (200, all.into_iter().skip(size * (page - 1)).take(size).collect())
        }
        Value::Object(_) => (if method == Method::POST { 201 } else { 200 }, reply),
        status => (status.as_u64().unwrap_or(404) as u16, json!({"message": "Not today"})),
    };
    (StatusCode::from_u16(status).unwrap(), Json(reply))
}
