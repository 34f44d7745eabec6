//! The agent asks whether a call may run.

use agent_client_protocol::v1::Responder;
use anyhow::Result;
use tokio_util::sync::CancellationToken;

use crate::protocol::acp::{self, RequestPermissionOutcome as Outcome};
use crate::protocol::messages::PermissionNote;
use crate::protocol::to_meta;
use crate::tui::dialogs::Permission;
use crate::tui::transcript::Decision;
use crate::tui::ui::{Message, Ui};

pub async fn ask(
    ui: Ui,
    request: acp::RequestPermissionRequest,
    responder: Responder<acp::RequestPermissionResponse>,
    cancel_questions: CancellationToken,
    takes_note: bool,
) -> Result<()> {
    let acp::RequestPermissionRequest { tool_call, options, .. } = request;
    let rejection = options.iter().find(|o| o.kind == acp::PermissionOptionKind::RejectOnce);
    let rejection = rejection.map(|option| option.option_id.clone());
    let asking = async {
        let _only_question = ui.lock_questions().await;
        let call_id = tool_call.tool_call_id.clone();
        let rows = ui.call(|printed| Message::Preview(tool_call.into(), printed)).await?;
        let dialog = |answer| Permission::new(options, rows, takes_note, answer);
        let (chosen, note) =
            ui.open(dialog, true).await.or(rejection.clone().map(|id| (id, None)))?;
        let decision =
            Decision { is_rejected: rejection.as_ref() == Some(&chosen), note: note.clone() };
        ui.call(|noted| Message::Decided(call_id, decision, noted)).await?;
        Some((chosen, note))
    };
    let cancellation = responder.cancellation();
    let answer = tokio::select! {
        biased;
        () = cancel_questions.cancelled() => None,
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
    // A lost connection shows as the end of the inbox.
    let _ = responder.respond(response);
    Ok(())
}
