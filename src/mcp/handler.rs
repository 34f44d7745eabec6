//! What a server sends unasked: progress, list changes and questions for the user.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use rmcp::RoleClient;
use rmcp::model::{
    ClientCapabilities, ClientConfig, ClientResult, CustomResult, ElicitationCapability, ErrorCode,
    ErrorData, Implementation, ProgressNotificationParam, ProgressToken, ProtocolVersion,
    ServerNotification, ServerRequest,
};
use rmcp::service::{NotificationContext, RequestContext};
use serde_json::{Map, Value, json};
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

use super::transport::Health;
use crate::base::text;
use crate::tools::{Elicitation, Elicited, Elicitor};

#[derive(Clone)]
pub struct Handler(pub Arc<Inbox>);

/// The state that a connection shares with the handler of its incoming messages.
#[derive(Default)]
pub struct Inbox {
    pub health: Arc<Health>,
    pub tools_or_prompts_changed: Notify,
    pub resources_changed: Notify,
    /// kit's unanswered requests, other than those for lists.
    pub in_flight: Mutex<HashMap<ProgressToken, Arc<InFlight>>>,
    /// Read-locked while the user is being asked something.
    pub asking: tokio::sync::RwLock<()>,
    pub server: String,
    pub host: Option<Arc<dyn Elicitor>>,
}

#[derive(Default)]
pub struct InFlight {
    pub call_id: Option<String>,
    pub progress: watch::Sender<String>,
    /// Cancelled once nobody waits for the request, which dismisses its questions.
    pub finished: CancellationToken,
}

impl Inbox {
    pub fn on_notification(&self, notification: ServerNotification) {
        match notification {
            ServerNotification::ToolListChangedNotification(_)
            | ServerNotification::PromptListChangedNotification(_) => {
                self.tools_or_prompts_changed.notify_one()
            }
            ServerNotification::ResourceListChangedNotification(_) => {
                self.resources_changed.notify_one()
            }
            ServerNotification::ProgressNotification(progress) => {
                if let Some(request) = self.in_flight.lock().get(&progress.params.progress_token) {
                    request.progress.send_replace(describe(&progress.params));
                }
            }
            _ => {}
        }
    }

    /// The result for a server's request, which is given as JSON.
    pub async fn answer(&self, request: &Value, call_id: Option<&str>) -> Result<Value, ErrorData> {
        let _asking = self.asking.read().await;
        let method = request["method"].as_str().unwrap_or_default();
        tracing::debug!(server = self.server, method, "MCP server made a request");
        match method {
            "ping" => Ok(json!({})),
            "elicitation/create" => Ok(self.elicit(&request["params"], call_id).await),
            _ => Err(ErrorData::new(
                ErrorCode::METHOD_NOT_FOUND,
                format!("kit does not offer {method}"),
                None,
            )),
        }
    }

    /// Passes a server's question on to the user.
    async fn elicit(&self, params: &Value, call_id: Option<&str>) -> Value {
        let Some(host) = &self.host else { return dismissed() };
        let text = |key: &str| params[key].as_str().unwrap_or_default().to_owned();
        let message = format!("{} asks: {}", self.server, text("message"));
        let schema = &params["requestedSchema"];
        let is_form = params["mode"] != "url";
        let question = if is_form {
            Elicitation::Form { message, schema: schema.clone() }
        } else {
            match url::Url::parse(&text("url")) {
                Ok(url) if matches!(url.scheme(), "http" | "https") => {
                    Elicitation::Url { message, url: url.into(), id: text("elicitationId") }
                }
                _ => return json!({"action": "decline"}),
            }
        };
        match host.elicit(call_id, question).await {
            Elicited::Accepted(answers) if is_form => {
                json!({"action": "accept", "content": with_defaults(answers, schema)})
            }
            Elicited::Accepted(_) => json!({"action": "accept"}),
            Elicited::Declined => json!({"action": "decline"}),
            Elicited::Cancelled => dismissed(),
        }
    }

    /// A question does not say which request it belongs to, so that is known only if just one is open.
    fn sole_request(&self) -> Arc<InFlight> {
        let in_flight = self.in_flight.lock();
        in_flight.values().next().filter(|_| in_flight.len() == 1).cloned().unwrap_or_default()
    }
}

impl rmcp::Service<RoleClient> for Handler {
    async fn handle_request(
        &self,
        request: ServerRequest,
        context: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        let (request, origin) = (json!(request), self.0.sole_request());
        let result = tokio::select! {
            biased;
            result = self.0.answer(&request, origin.call_id.as_deref()) => result?,
            () = context.ct.cancelled() => dismissed(),
            () = origin.finished.cancelled() => dismissed(),
        };
        Ok(ClientResult::CustomResult(CustomResult(result)))
    }

    async fn handle_notification(
        &self,
        notification: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        self.0.on_notification(notification);
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        let mut elicitation = ElicitationCapability::default();
        elicitation.form = Some(Default::default());
        elicitation.url = Some(Default::default());
        let mut capabilities = ClientCapabilities::default();
        capabilities.elicitation = Some(elicitation);
        ClientConfig::new(capabilities, Implementation::new("kit", env!("CARGO_PKG_VERSION")))
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }
}

fn dismissed() -> Value {
    json!({"action": "cancel"})
}

fn with_defaults(answers: Value, schema: &Value) -> Map<String, Value> {
    let mut answers = if let Value::Object(answers) = answers { answers } else { Map::new() };
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        if let Some(default) = field.get("default") {
            answers.entry(name).or_insert_with(|| default.clone());
        }
    }
    answers
}

fn describe(report: &ProgressNotificationParam) -> String {
    let amount = match report.total {
        Some(total) if total > 0.0 => format!("{:.0}%", report.progress / total * 100.0),
        _ => report.progress.to_string(),
    };
    text::one_line(&format!("{amount} {}", report.message.as_deref().unwrap_or_default()), 200)
}
