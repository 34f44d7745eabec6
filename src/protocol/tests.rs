use conformance::testing::assert_generated;

use super::messages::*;
use super::persistent::*;
use super::{Launch, extension_ui};

/// A JSON Schema of everything that kit adds to ACP.
fn schema() -> serde_json::Value {
    let mut generator = schemars::SchemaGenerator::default();
    macro_rules! define {
        ($($message:ty),*) => { $(generator.subschema_for::<$message>();)* };
    }
    define!(Launch, ClientExtras, ForkPoint, Attachment, TurnReport, PermissionNote, CommandOrigin);
    define!(
        Steer,
        Steered,
        GetTree,
        Tree,
        FindMentions,
        Mentions,
        ListProviders,
        Providers,
        Connect,
        Done
    );
    define!(Introduce, Detach, ListLiveSessions, LiveSessions, FindSession, FoundSession);
    define!(ListFolders, Folders, Bookmark);
    define!(ListSubagents, Subagents, GetSubagentTranscript, Transcript);
    define!(OpenSession, ActivityChanged, ReplyDropped, CallTool, ToolOutput);
    define!(extension_ui::ExtensionUi);
    serde_json::json!({
        "$schema": generator.settings().meta_schema,
        "title": "kit's additions to ACP",
        "$defs": generator.take_definitions(true),
    })
}

#[test]
fn the_schema_of_kits_messages_is_current() {
    assert_generated("schema/protocol.json", &format!("{:#}\n", schema()));
}
