//! What a project's config may not do, however far it is trusted.

use std::sync::LazyLock;

use schemars::transform::Transform;
use schemars::{Schema, schema_for};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::mcp::may_be_builtin;
use super::{Approval, Layer, Problem, Sandbox, Settings};

/// What a project's config may do with a setting. Each field of [`Settings`] declares it, and the
/// schema carries it from there. A field that declares nothing is closed to projects.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum ProjectMay {
    Set,
    /// Only to a mode that is at least as strict as the user's.
    Tighten,
    /// It widens what commands reach, decides who sees the user's keys, or switches off the user's
    /// own guards and records.
    NotSet,
}

const SCHEMA_KEYWORD: &str = "x-project-may";

impl Transform for ProjectMay {
    fn transform(&mut self, schema: &mut Schema) {
        schema.insert(SCHEMA_KEYWORD.into(), json!(self));
    }
}

impl ProjectMay {
    fn of(key: &str) -> Self {
        static SCHEMA: LazyLock<Value> = LazyLock::new(|| schema_for!(Settings).into());
        Self::deserialize(&SCHEMA["properties"][key][SCHEMA_KEYWORD]).unwrap_or(Self::NotSet)
    }
}

/// Takes out whatever would loosen the `user`'s settings, each with a warning.
pub(super) fn confine(project: &mut Layer, user: &Settings) {
    let mut refused = Vec::new();
    let mut refuse = |keys: &[&str], why: &str| {
        refused.push(Problem::new(keys, format_args!("ignored, since a project {why}")));
    };

    project.values.retain(|key, value| {
        let why = match ProjectMay::of(key) {
            ProjectMay::Set => return true,
            ProjectMay::Tighten if is_as_strict(key, value, user) => return true,
            ProjectMay::Tighten => "may only tighten this",
            // Leaving a switch off is no cause for a warning.
            ProjectMay::NotSet if *value == false => return false,
            ProjectMay::NotSet => "may not set this",
        };
        refuse(&[key], &format!("{why}; give it as a flag, or in ~/.kit.yml"));
        false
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

fn is_as_strict(key: &str, value: &Value, user: &Settings) -> bool {
    match key {
        "approval" => Approval::deserialize(value).is_ok_and(|asked| asked <= user.approval),
        "sandbox" => Sandbox::deserialize(value).is_ok_and(|asked| asked <= user.sandbox),
        _ => false,
    }
}
