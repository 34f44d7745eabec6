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
use serde_json::{Value, json};
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

use super::elicitation;
use super::transport::Health;
use crate::base::text;
use crate::tools::Elicitor;

#[derive(Clone)]
pub struct Handler(pub Arc<Inbox>);

/// The state that a connection shares with the handler of its incoming messages.
pub struct Inbox {
    pub health: Arc<Health>,
    pub tools_or_prompts_changed: Notify,
    pub resources_changed: Notify,
    /// kit's unanswered requests, other than those for lists.
    pub in_flight: Mutex<HashMap<ProgressToken, Arc<InFlight>>>,
    /// Read-locked while the user is being asked something.
    pub asking: tokio::sync::RwLock<()>,
    pub server: String,
    host: Option<Arc<dyn Elicitor>>,
}

#[derive(Default)]
pub struct InFlight {
    pub call_id: Option<String>,
    pub progress: watch::Sender<String>,
    /// Cancelled once nobody waits for the request, which dismisses its questions.
    pub finished: CancellationToken,
}

impl Handler {
    pub fn new(server: &str, host: Option<Arc<dyn Elicitor>>, health: Arc<Health>) -> Self {
        Self(Arc::new(Inbox {
            health,
            tools_or_prompts_changed: Notify::new(),
            resources_changed: Notify::new(),
            in_flight: Mutex::default(),
            asking: Default::default(),
            server: server.into(),
            host,
        }))
    }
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
            "elicitation/create" => Ok(elicitation::ask(
                self.host.as_deref(),
                &self.server,
                call_id,
                &request["params"],
            )
            .await),
            _ => Err(ErrorData::new(
                ErrorCode::METHOD_NOT_FOUND,
                format!("kit does not offer {method}"),
                None,
            )),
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
            () = context.ct.cancelled() => elicitation::dismissed(),
            () = origin.finished.cancelled() => elicitation::dismissed(),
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

fn describe(report: &ProgressNotificationParam) -> String {
    let amount = match report.total {
        Some(total) if total > 0.0 => format!("{:.0}%", report.progress / total * 100.0),
        _ => report.progress.to_string(),
    };
    text::one_line(&format!("{amount} {}", report.message.as_deref().unwrap_or_default()), 200)
}
