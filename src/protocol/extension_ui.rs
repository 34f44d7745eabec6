//! What extensions show, as data that a client lays out as it likes.

use agent_client_protocol::JsonRpcNotification;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::acp::SessionId;

/// To the client: all that the session's extensions show, in place of what they showed before.
///
/// Method: `_kit/extension_ui`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, JsonRpcNotification)]
#[notification(method = "_kit/extension_ui")]
#[serde(rename_all = "camelCase")]
pub struct ExtensionUi {
    pub session_id: SessionId,
    pub panel: Panel,
}

/// Every text is plain, and one line long.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Panel {
    /// For the status line.
    pub status: Vec<String>,
    /// Lines for above the composer.
    pub widget: Vec<String>,
    pub shortcuts: Vec<Shortcut>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Shortcut {
    /// As in the `keys` setting, such as `alt+t`. The client's own keys come first.
    pub key: String,
    /// The slash command that the key sends as a prompt, such as `/todo list`.
    pub command: String,
    pub description: String,
}
