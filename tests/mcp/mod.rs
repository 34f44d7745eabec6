mod command;
mod failures;
mod login;
pub mod mock;
mod prompts;
mod tools;

use crate::support::{Rig, Session, Value, json};

/// A rig whose user has configured these servers.
fn rig_with(servers: Value) -> Rig {
    let rig = Rig::new();
    rig.write("~/.kit.json", json!({"mcpServers": servers}).to_string());
    rig
}

/// A session with one server, named `mock`.
fn session_with(server: Value) -> (Rig, Session) {
    let rig = rig_with(json!({"mock": server}));
    let session = rig.session(&[]);
    (rig, session)
}

/// What the agent has said so far, without the escapes of Markdown.
fn said(session: &Session) -> String {
    session.everything().text().replace('\\', "")
}
