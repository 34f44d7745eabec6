//! A question to the program that embeds kit, and its answer.

use serde_json::Value;

use crate::protocol::acp::{
    self, PermissionOptionKind as Kind, RequestPermissionOutcome as Outcome,
    SelectedPermissionOutcome,
};

/// Something that kit wants to do, and may not do unasked.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Permission {
    /// What a person would be shown; for `shell`, the command.
    pub title: String,
    /// Absent when the question is not about one of the model's own calls: trusting the project,
    /// carrying out a plan, or a subagent's call.
    pub tool: Option<String>,
    pub arguments: Option<Value>,
}

/// The answer to a [`Permission`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decision {
    Allow,
    /// Also records a narrow rule for the project, where there is one.
    AllowAlways,
    Reject,
}

impl Permission {
    pub(super) fn of(request: &acp::RequestPermissionRequest) -> Self {
        let call = &request.tool_call.fields;
        Self {
            title: call.title.clone().unwrap_or_default(),
            tool: call.name.clone(),
            arguments: call.raw_input.clone(),
        }
    }
}

impl Decision {
    pub(super) fn reply_to(
        self,
        request: &acp::RequestPermissionRequest,
    ) -> acp::RequestPermissionResponse {
        let kinds: &[Kind] = match self {
            Self::Allow => &[Kind::AllowOnce],
            Self::AllowAlways => &[Kind::AllowAlways, Kind::AllowOnce],
            Self::Reject => &[Kind::RejectOnce],
        };
        let option = kinds
            .iter()
            .find_map(|kind| request.options.iter().find(|option| option.kind == *kind));
        acp::RequestPermissionResponse::new(match option {
            Some(it) => Outcome::Selected(SelectedPermissionOutcome::new(it.option_id.clone())),
            None => Outcome::Cancelled,
        })
    }
}
