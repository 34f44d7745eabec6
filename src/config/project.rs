//! What a project's config may not do, however far it is trusted.

use serde_json::Value;

use super::lenient::decode;
use super::mcp::may_be_builtin;
use super::{Approval, Layer, Problem, Sandbox, Settings};

/// These widen what commands reach, decide who sees the user's keys, or switch off the user's
/// own guards and records.
const USER_ONLY: [&str; 14] = [
    "no-extensions",
    "daemon-mode",
    "no-daemon",
    "relay",
    "sandbox-write",
    "pass-env",
    "tls-skip-verify",
    "ca-file",
    "providers",
    "trust-project",
    "no-hooks",
    "bare",
    "no-session",
    "config",
];

/// Takes out whatever would loosen the `user`'s settings, each with a warning.
pub(super) fn confine(project: &mut Layer, user: &Settings, unattended: bool) {
    let mut refused = Vec::new();
    let mut refuse = |keys: &[&str], why: &str| {
        refused.push(Problem::new(keys, format_args!("ignored, since a project {why}")));
    };
    let approval = user.approval.unwrap_or(if unattended { Approval::Auto } else { Approval::Ask });
    let sandbox = user.sandbox.unwrap_or(Sandbox::Offline);

    project.values.retain(|key, value| {
        let loosens = match key.as_str() {
            "approval" => decode(value).is_ok_and(|(asked, _): (Approval, _)| asked > approval),
            "sandbox" => decode(value).is_ok_and(|(asked, _): (Sandbox, _)| asked > sandbox),
            _ => false,
        };
        let is_user_only = USER_ONLY.contains(&key.as_str());
        if loosens {
            refuse(&[key], "may only tighten this; give it as a flag, or in ~/.kit.yml");
        } else if is_user_only && *value != false {
            refuse(&[key], "may not set this; give it as a flag, or in ~/.kit.yml");
        }
        !loosens && !is_user_only
    });

    // Built-in entries select the core tools, so one more would bring back a tool left out.
    if let Some(Value::Object(servers)) = project.values.get_mut("mcpServers")
        && user.mcp_servers.values().any(may_be_builtin)
    {
        servers.retain(|name, server| {
            let widens =
                may_be_builtin(server) || user.mcp_servers.get(name).is_some_and(may_be_builtin);
            if widens {
                refuse(&["mcpServers", name], "may not change your choice of built-in tools");
            }
            !widens
        });
    }
    let warnings = Problem::summarize(&refused, |problem| project.describe(problem));
    project.warnings.extend(warnings);
}
