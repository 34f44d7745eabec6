//! kit's additions to ACP: `_kit/` methods, and the fields that it keeps under `_meta.kit`.

use agent_client_protocol::{JsonRpcNotification, JsonRpcRequest, JsonRpcResponse};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::acp::{ContentBlock, SessionId, SessionUpdate};

/// `_meta.kit` on the reply to `session/prompt`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct TurnReport {
    pub model: String,
    pub usage: TurnUsage,
    /// The calls that were refused because nobody could approve them.
    pub needed_approval: Vec<String>,
    /// `max_steps`, `token_budget`, `repetition` or `blocked`, when kit itself ended the turn.
    pub stopped_by: Option<String>,
}

/// One turn's tokens, its subagents' included. `input_tokens` includes the cached ones.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct TurnUsage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub total_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_creation_tokens: u64,
}

/// `_meta.kit` on the reply to `session/request_permission`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PermissionNote {
    /// A word from the user to the model.
    pub feedback: Option<String>,
}

/// `_meta.kit` on each available command.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CommandOrigin {
    /// `skill`, `prompt`, `mcp` or `ext`; absent for a built-in command.
    pub badge: Option<String>,
    pub aliases: Vec<String>,
    /// It is answered at once, even while a turn runs.
    pub immediate: bool,
}

/// `_meta.kit` on `session/fork`, beside the launch's fields.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ForkPoint {
    /// A node of `_kit/tree`: the fork holds what came before that prompt.
    pub before: Option<u32>,
}

/// Puts a message into the running turn, at its next step.
///
/// Method: `_session/steering`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, JsonRpcRequest)]
#[request(method = "_session/steering", response = Steered)]
#[serde(rename_all = "camelCase")]
pub struct Steer {
    pub session_id: SessionId,
    /// ACP content blocks.
    #[schemars(with = "Vec<serde_json::Value>")]
    pub prompt: Vec<ContentBlock>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, JsonRpcResponse)]
#[serde(tag = "outcome", rename_all = "camelCase")]
pub enum Steered {
    Injected,
    /// No turn is running: send the message with `session/prompt`.
    PromptRequired,
}

/// Lists every prompt of a session, on all branches, oldest first.
///
/// Method: `_kit/tree`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, JsonRpcRequest)]
#[request(method = "_kit/tree", response = Tree)]
#[serde(rename_all = "camelCase")]
pub struct GetTree {
    pub session_id: SessionId,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, JsonRpcResponse)]
pub struct Tree {
    pub nodes: Vec<TreeNode>,
}

/// A prompt and the turn that it began. `/tree ID` goes to the end of that turn, and
/// `/tree before ID` to just before it; with `files` added, the files follow.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TreeNode {
    pub id: u32,
    pub parent: Option<u32>,
    pub text: String,
    pub on_current_branch: bool,
}

/// Lists the subagents that a session has run, oldest first.
///
/// Method: `_kit/subagents`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, JsonRpcRequest)]
#[request(method = "_kit/subagents", response = Subagents)]
#[serde(rename_all = "camelCase")]
pub struct ListSubagents {
    pub session_id: SessionId,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, JsonRpcResponse)]
pub struct Subagents {
    pub subagents: Vec<Subagent>,
}

/// `/kill-subagent ID` stops one.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Subagent {
    pub id: String,
    pub agent: String,
    pub task: String,
    pub running: bool,
}

/// Reads all that a subagent has done so far.
///
/// Method: `_kit/subagent_transcript`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, JsonRpcRequest)]
#[request(method = "_kit/subagent_transcript", response = Transcript)]
#[serde(rename_all = "camelCase")]
pub struct GetSubagentTranscript {
    pub session_id: SessionId,
    pub subagent_id: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, JsonRpcResponse)]
pub struct Transcript {
    /// ACP session updates.
    #[schemars(with = "Vec<serde_json::Value>")]
    pub updates: Vec<SessionUpdate>,
}

/// Lists the providers that take a key.
///
/// Method: `_kit/providers`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, JsonRpcRequest)]
#[request(method = "_kit/providers", response = Providers)]
#[serde(rename_all = "camelCase")]
pub struct ListProviders {
    pub session_id: SessionId,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, JsonRpcResponse)]
pub struct Providers {
    pub providers: Vec<Provider>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Provider {
    pub id: String,
    pub name: String,
    pub connected: bool,
}

/// Stores a provider's key, and has the session pick its model afresh.
///
/// Method: `_kit/connect`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, JsonRpcRequest)]
#[request(method = "_kit/connect", response = Done)]
#[serde(rename_all = "camelCase")]
pub struct Connect {
    pub session_id: SessionId,
    pub provider: String,
    pub api_key: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, JsonRpcResponse)]
pub struct Done {}

/// Finds the files and MCP resources that an `@` mention could mean, best first.
///
/// Method: `_kit/mentions`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, JsonRpcRequest)]
#[request(method = "_kit/mentions", response = Mentions)]
#[serde(rename_all = "camelCase")]
pub struct FindMentions {
    pub session_id: SessionId,
    pub query: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, JsonRpcResponse)]
pub struct Mentions {
    /// Paths from the session's folder, and `mcp:SERVER:URI`.
    pub mentions: Vec<String>,
}

/// `_meta.kit` on a `resource_link` in a prompt.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Attachment {
    /// The user asked for this by name: the turn fails if it cannot be attached.
    pub required: bool,
}

/// To the client: `/new`, `/fork` or `/import` made a session that the user will want open.
///
/// Method: `_kit/open_session`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, JsonRpcNotification)]
#[notification(method = "_kit/open_session")]
#[serde(rename_all = "camelCase")]
pub struct OpenSession {
    pub session_id: SessionId,
    pub open: SessionId,
}

/// To the client: what the session is doing, whichever client's prompt began it.
///
/// Method: `_kit/activity`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, JsonRpcNotification)]
#[notification(method = "_kit/activity")]
#[serde(rename_all = "camelCase")]
pub struct ActivityChanged {
    pub session_id: SessionId,
    pub activity: Activity,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    #[default]
    Idle,
    Working,
    /// A question awaits the user.
    Waiting,
}

/// `_meta.kit` among a client's capabilities. A client that gives it gets `_kit/` notifications.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ClientExtras {
    /// Send each call's result, as the model sees it, in `rawOutput`.
    pub raw_output: bool,
    /// It only relays for an editor. It gets positions and `_kit/activity`, and is otherwise
    /// treated as that editor would be.
    pub relay: bool,
}

/// To the client: the reply that was streaming is void, and another follows.
///
/// Method: `_kit/reply_dropped`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, JsonRpcNotification)]
#[notification(method = "_kit/reply_dropped")]
#[serde(rename_all = "camelCase")]
pub struct ReplyDropped {
    pub session_id: SessionId,
}

/// To the client: run one of the tools that it declared.
///
/// Method: `_kit/call_tool`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, JsonRpcRequest)]
#[request(method = "_kit/call_tool", response = ToolOutput)]
pub struct CallTool {
    pub name: String,
    pub arguments: serde_json::Value,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, JsonRpcResponse)]
pub struct ToolOutput {
    pub text: String,
    pub failed: bool,
}
