//! kit's additions to ACP for a persistent server: the daemon, whose sessions outlive clients.

use std::fmt;
use std::path::PathBuf;

use agent_client_protocol::{JsonRpcNotification, JsonRpcRequest, JsonRpcResponse};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Launch;
use super::acp::SessionId;
use super::messages::{Activity, Done};

/// Says, before anything else, how the client was started. That then stands in for the server's
/// own launch on this connection.
///
/// Method: `_kit/introduce`.
#[derive(Clone, Serialize, Deserialize, JsonSchema, JsonRpcNotification)]
#[notification(method = "_kit/introduce")]
pub struct Introduce {
    pub launch: Launch,
}

/// Leaves out the launch, which may hold keys.
impl fmt::Debug for Introduce {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Introduce").finish_non_exhaustive()
    }
}

/// Leaves a session, and lets its turn and its questions go on.
///
/// Method: `_kit/detach`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, JsonRpcRequest)]
#[request(method = "_kit/detach", response = Done)]
#[serde(rename_all = "camelCase")]
pub struct Detach {
    pub session_id: SessionId,
}

/// Lists the sessions that the server hosts, by number.
///
/// Method: `_kit/live_sessions`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, JsonRpcRequest)]
#[request(method = "_kit/live_sessions", response = LiveSessions)]
pub struct ListLiveSessions {}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, JsonRpcResponse)]
pub struct LiveSessions {
    pub sessions: Vec<LiveSession>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LiveSession {
    /// A short name, which holds while the session is listed.
    pub number: u32,
    pub session_id: SessionId,
    pub cwd: PathBuf,
    pub title: Option<String>,
    pub activity: Activity,
    pub clients: usize,
}

impl LiveSession {
    pub fn state(&self) -> &'static str {
        match self.activity {
            Activity::Idle => "idle",
            Activity::Working => "working",
            Activity::Waiting => "waiting for you",
        }
    }
}

/// Finds a live session by its number, or any session by its id.
///
/// Method: `_kit/find_session`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, JsonRpcRequest)]
#[request(method = "_kit/find_session", response = FoundSession)]
pub struct FindSession {
    pub name: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, JsonRpcResponse)]
#[serde(rename_all = "camelCase")]
pub struct FoundSession {
    pub session_id: SessionId,
    pub cwd: PathBuf,
}

/// Lists the folders inside one of the server's.
///
/// Method: `_kit/folders`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, JsonRpcRequest)]
#[request(method = "_kit/folders", response = Folders)]
pub struct ListFolders {
    /// A relative path starts from the home folder.
    pub path: PathBuf,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, JsonRpcResponse)]
pub struct Folders {
    pub path: PathBuf,
    /// Sorted, hidden ones last.
    pub names: Vec<String>,
}

/// How much of a session a client has been shown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Position {
    /// The first entry of the journal that it has yet to see.
    pub entry: u32,
    /// The bytes of text that it has seen of the next reply.
    pub streamed: usize,
}

/// `_meta.kit` on each `session/update` that the daemon sends to a client of kit's own. Given back
/// on `session/load`, beside the launch's fields, it has the replay start there.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Bookmark {
    pub position: Option<Position>,
}
