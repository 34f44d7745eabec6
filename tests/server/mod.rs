mod branches;
mod choices;
mod commands;
mod compaction;
mod contracts;
mod gate;
mod journal;
mod one_shot;
mod protocol;
mod script;
mod stdio;
mod subagents;
mod transfer;
mod turns;

use crate::support::*;

fn read(path: &str) -> Reply {
    Reply::call("read", json!({"path": path}))
}

fn write(path: &str, content: &str) -> Reply {
    Reply::call("write", json!({"path": path, "content": content}))
}

fn shell(command: &str) -> Reply {
    Reply::call("shell", json!({"command": command}))
}

fn is_chunk(update: &Value) -> bool {
    update["sessionUpdate"] == "agent_message_chunk"
}

/// The first code span of a command's answer.
fn quoted(answer: &str) -> &str {
    answer.split('`').nth(1).unwrap()
}
