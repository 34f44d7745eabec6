//! Requests to a server that is connected. They travel as plain JSON, so that one odd tool or
//! content block costs only itself.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use rmcp::model::{
    CancelledNotificationParam, ClientRequest, CustomRequest, ProgressToken, RequestId,
    SubscriptionFilter,
};
use rmcp::service::PeerRequestOptions;
use rmcp::{Peer, RoleClient};
use serde_json::{Map, Value, json};

use super::failure::{self, Rejected};
use super::handler::{InFlight, Inbox};
use super::handshake::{START_TIMEOUT, Service};
use crate::tools::{Context, Progress};

const MAX_INPUT_ROUNDS: usize = 20;
const MAX_PAGES: usize = 1000;
const URL_ELICITATION_REQUIRED: i32 = -32042;

#[derive(Clone)]
pub struct Connection {
    peer: Peer<RoleClient>,
    pub inbox: Arc<Inbox>,
    capabilities: Arc<Value>,
}

impl Connection {
    pub fn new(service: &Service) -> Self {
        let peer = service.peer().clone();
        let capabilities = peer.peer_info().map(|info| json!(info.capabilities));
        let capabilities = Arc::new(capabilities.unwrap_or_default());
        Self { peer, inbox: service.service().0.clone(), capabilities }
    }

    /// Whether the server says that its list of this kind may change.
    pub fn may_change(&self, kind: &str) -> bool {
        self.capabilities[kind]["listChanged"] == true
    }

    /// The server's `tools`, `prompts` or `resources`, page by page until there are `enough`.
    pub async fn list(&self, kind: &str, enough: usize) -> Result<Vec<Value>> {
        let (mut items, mut params) = (Vec::new(), json!({}));
        if self.capabilities[kind].is_null() {
            return Ok(items);
        }
        for _ in 0..MAX_PAGES {
            let method = format!("{kind}/list");
            let mut page = self.exchange(&method, params.clone(), START_TIMEOUT, None).await?;
            if let Some(Value::Array(more)) = page.get_mut(kind) {
                items.append(more);
            }
            match page["nextCursor"].as_str().filter(|next| !next.is_empty()) {
                Some(next) if items.len() < enough && params["cursor"] != next => {
                    params = json!({"cursor": next})
                }
                _ => return Ok(items),
            }
        }
        bail!("its list of {kind} has more than {MAX_PAGES} pages")
    }

    /// Follows list changes on the protocol versions since 2026, which send them only on request.
    pub async fn subscribe(&self) {
        if self.peer.peer_info().is_none_or(|info| info.protocol_version.has_initialize()) {
            return;
        }
        let lists = SubscriptionFilter::builder().tools_list_changed().prompts_list_changed();
        if let Ok(mut changes) = self.peer.listen(lists.resources_list_changed().build()).await {
            while let Ok(Some(change)) = changes.next().await {
                self.inbox.on_notification(change);
            }
        }
    }

    /// Sends a request, and again with the user's answers for as long as the server wants some.
    /// `idle_timeout` is how long the server may stay silent. Dropping the future cancels the request.
    pub async fn request(
        &self,
        method: &str,
        params: Value,
        idle_timeout: Duration,
        call: Option<&Context>,
    ) -> Result<Value> {
        let call_id = call.map(|call| call.call_id.as_str());
        let mut round = params.clone();
        for _ in 0..MAX_INPUT_ROUNDS {
            let result = match self.exchange(method, round, idle_timeout, call).await {
                Ok(result) if result["resultType"] == "input_required" => result,
                Err(error) => return Err(self.show_required_pages(error, call_id).await),
                complete => return complete,
            };
            let mut answers = Map::new();
            for (key, question) in result["inputRequests"].as_object().into_iter().flatten() {
                let answer = self.inbox.answer(question, call_id).await.map_err(Rejected)?;
                answers.insert(key.clone(), answer);
            }
            round = params.clone();
            if answers.is_empty() {
                // The server is still at work, and wants to be polled.
                tokio::time::sleep(Duration::from_millis(250)).await;
            } else {
                round["inputResponses"] = answers.into();
            }
            if let Some(state) = result.get("requestState") {
                round["requestState"] = state.clone();
            }
        }
        bail!("it still wanted more input after {MAX_INPUT_ROUNDS} rounds")
    }

    /// An error may list pages that the user has to visit first.
    async fn show_required_pages(
        &self,
        error: anyhow::Error,
        call_id: Option<&str>,
    ) -> anyhow::Error {
        if let Some(Rejected(rejection)) = error.downcast_ref()
            && rejection.code.0 == URL_ELICITATION_REQUIRED
            && let Some(pages) = rejection.data.as_ref().and_then(|d| d["elicitations"].as_array())
        {
            for page in pages {
                let question = json!({"method": "elicitation/create", "params": page});
                let _ = self.inbox.answer(&question, call_id).await;
            }
        }
        error
    }

    /// One request and its response. The log names the tool or prompt, and holds nothing else of
    /// either message, since arguments, results and errors can all hold secrets.
    async fn exchange(
        &self,
        method: &str,
        params: Value,
        idle_timeout: Duration,
        call: Option<&Context>,
    ) -> Result<Value> {
        let (name, started) = (params["name"].as_str().map(String::from), Instant::now());
        let result = self.send_and_wait(method, params, idle_timeout, call).await;
        let outcome = match &result {
            Ok(result) if result["isError"] == true => "tool error",
            Ok(_) => "ok",
            Err(error) => failure::label(error),
        };
        let server = &self.inbox.server;
        tracing::debug!(server, method, name, outcome, elapsed = ?started.elapsed(), "MCP request");
        result
    }

    async fn send_and_wait(
        &self,
        method: &str,
        params: Value,
        idle_timeout: Duration,
        call: Option<&Context>,
    ) -> Result<Value> {
        let explain = |error| failure::of_request(error, &self.inbox.health);
        let request = ClientRequest::CustomRequest(CustomRequest::new(method, Some(params)));
        let options = PeerRequestOptions::no_options();
        let sent = self.peer.send_cancellable_request(request, options).await.map_err(explain)?;
        let call_id = call.map(|call| call.call_id.clone());
        let in_flight = Arc::new(InFlight { call_id, ..InFlight::default() });
        let mut progress = in_flight.progress.subscribe();
        let token = sent.progress_token.clone();
        if !method.ends_with("/list") {
            self.inbox.in_flight.lock().insert(token.clone(), in_flight);
        }
        let mut pending = Pending { connection: self, token, unanswered: Some(sent.id.clone()) };
        let mut response = std::pin::pin!(sent.await_response());
        loop {
            tokio::select! {
                biased;
                response = &mut response => {
                    pending.unanswered = None;
                    return Ok(serde_json::to_value(response.map_err(explain)?)?);
                }
                Ok(()) = progress.changed() => if let Some(call) = call {
                    let status = Progress::Status(progress.borrow_and_update().clone());
                    call.host.progress(&call.call_id, status).await;
                },
                // A server that waits for the user's answer is not idle.
                () = tokio::time::sleep(idle_timeout) => if self.inbox.asking.try_write().is_ok() {
                    bail!(self.inbox.health.with_log(&format!("it was silent for {idle_timeout:?}")));
                },
            }
        }
    }
}

/// Tells the server when nobody waits for a request any more.
struct Pending<'a> {
    connection: &'a Connection,
    token: ProgressToken,
    unanswered: Option<RequestId>,
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        if let Some(request) = self.connection.inbox.in_flight.lock().remove(&self.token) {
            request.finished.cancel();
        }
        if let Some(id) = self.unanswered.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            tracing::debug!(server = self.connection.inbox.server, "MCP request cancelled");
            let peer = self.connection.peer.clone();
            let cancellation = CancelledNotificationParam::new(Some(id), None);
            runtime.spawn(async move { peer.notify_cancelled(cancellation).await });
        }
    }
}
