//! The agent asks whether a call may run.

use agent_client_protocol::v1::Responder;
use anyhow::Result;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::protocol::acp::{self, RequestPermissionOutcome as Outcome};
use crate::protocol::messages::PermissionNote;
use crate::protocol::to_meta;
use crate::tui::dialogs::Permission;
use crate::tui::ui::{Message, Ui};

pub async fn ask(
    ui: Ui,
    request: acp::RequestPermissionRequest,
    responder: Responder<acp::RequestPermissionResponse>,
    withdrawal: CancellationToken,
    takes_note: bool,
) -> Result<()> {
    let refusal = request.options.iter().find(|o| o.kind == acp::PermissionOptionKind::RejectOnce);
    let refusal = refusal.map(|option| (option.option_id.clone(), None));
    let asking = async {
        let _floor = ui.take_floor().await;
        let (printed, rows) = oneshot::channel();
        ui.send(Message::Preview(request.tool_call.into(), printed));
        let rows = rows.await.ok()?;
        let dialog = |answer| Permission::new(request.options, rows, takes_note, answer);
        ui.open(dialog, true).await.or(refusal)
    };
    let cancellation = responder.cancellation();
    let answer = tokio::select! {
        biased;
        () = withdrawal.cancelled() => None,
        () = cancellation.cancelled() => None,
        answer = asking => answer,
    };
    let response = match answer {
        None => acp::RequestPermissionResponse::new(Outcome::Cancelled),
        Some((id, feedback)) => {
            let note = feedback.is_some().then(|| to_meta(&PermissionNote { feedback }));
            let outcome = Outcome::Selected(acp::SelectedPermissionOutcome::new(id));
            acp::RequestPermissionResponse::new(outcome).meta(note)
        }
    };
    Ok(responder.respond(response)?)
}
