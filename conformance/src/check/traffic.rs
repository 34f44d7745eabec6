//! Requirements on everything that an agent sends. No scenario offers more than files and
//! terminals, so whatever needs another capability of the client's is a fault.

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::{Level, Requirement, Test, Transcript, items};
use crate::driver::PERMISSION;

pub(super) const REQUIREMENTS: &[Requirement] = &[
    Requirement {
        name: "utf-8",
        level: Level::Must,
        place: "transports",
        text: "Writes UTF-8",
        test: Test::Traffic(utf_8),
    },
    Requirement {
        name: "stdout",
        level: Level::Must,
        place: "transports#stdio",
        text: "Writes only JSON-RPC messages, one to a line",
        test: Test::Traffic(stdout),
    },
    Requirement {
        name: "responses",
        level: Level::Must,
        place: "overview#error-handling",
        text: "Answers with a result, or with an error's code and message",
        test: Test::Traffic(responses),
    },
    Requirement {
        name: "one-response",
        level: Level::Must,
        place: "overview#communication-model",
        text: "Answers each request once",
        test: Test::Traffic(one_response),
    },
    Requirement {
        name: "schema",
        level: Level::Must,
        place: "schema",
        text: "Sends only what the schema allows",
        test: Test::Schema,
    },
    Requirement {
        name: "update-session",
        level: Level::Must,
        place: "session-setup#session-id",
        text: "Names a known session in each update",
        test: Test::Traffic(update_session),
    },
    Requirement {
        name: "absolute-paths",
        level: Level::Must,
        place: "overview#argument-requirements",
        text: "Sends absolute paths",
        test: Test::Traffic(absolute_paths),
    },
    Requirement {
        name: "line-numbers",
        level: Level::Must,
        place: "overview#argument-requirements",
        text: "Counts lines from 1",
        test: Test::Traffic(line_numbers),
    },
    Requirement {
        name: "option-defaults",
        level: Level::Must,
        place: "session-config-options#default-values-and-graceful-degradation",
        text: "Gives every option a value",
        test: Test::Traffic(option_defaults),
    },
    Requirement {
        name: "unoffered-fs",
        level: Level::Must,
        place: "file-system#checking-support",
        text: "Calls fs/* only if it is offered",
        test: Test::Traffic(unoffered_fs),
    },
    Requirement {
        name: "unoffered-terminal",
        level: Level::Must,
        place: "terminals#checking-support",
        text: "Calls terminal/* only if it is offered",
        test: Test::Traffic(unoffered_terminal),
    },
    Requirement {
        name: "unoffered-questions",
        level: Level::Must,
        place: "elicitation#checking-support",
        text: "Elicits only if that is offered",
        test: Test::Traffic(unoffered_questions),
    },
    Requirement {
        name: "unoffered-booleans",
        level: Level::Must,
        place: "session-config-options#boolean-config-options",
        text: "Has boolean options only if they are offered",
        test: Test::Traffic(unoffered_booleans),
    },
    Requirement {
        name: "unoffered-login",
        level: Level::Must,
        place: "initialization#terminal-authentication",
        text: "Has a terminal login only if that is offered",
        test: Test::Traffic(unoffered_login),
    },
    Requirement {
        name: "unoffered-updates",
        level: Level::Must,
        place: "initialization#capabilities",
        text: "Sends notices and compaction updates only if they are offered",
        test: Test::Traffic(unoffered_updates),
    },
];

fn utf_8(transcript: &Transcript) -> Result<()> {
    for line in &transcript.lines {
        str::from_utf8(line).with_context(|| format!("it wrote {}", line.escape_ascii()))?;
    }
    Ok(())
}

fn stdout(transcript: &Transcript) -> Result<()> {
    for line in transcript.lines.iter().map(|line| String::from_utf8_lossy(line)) {
        let frame: Value = serde_json::from_str(&line).unwrap_or_default();
        let is_message = frame["method"].is_string() || frame.get("id").is_some();
        ensure!(frame["jsonrpc"] == "2.0" && is_message, "it wrote {line:?}");
    }
    Ok(())
}

fn responses(transcript: &Transcript) -> Result<()> {
    none_of(transcript.responses(), |response| {
        match (response.get("result"), response.get("error")) {
            (Some(_), None) => false,
            (None, Some(error)) => !(error["code"].is_i64() && error["message"].is_string()),
            _ => true,
        }
    })
}

fn one_response(transcript: &Transcript) -> Result<()> {
    let mut answered = HashSet::new();
    for id in transcript.responses().map(|response| &response["id"]) {
        ensure!(id.is_null() || answered.insert(id), "it answered request {id} twice");
    }
    Ok(())
}

fn update_session(transcript: &Transcript) -> Result<()> {
    // A scenario can end between a session's first update and the response that names it.
    let is_cut_short = transcript.responses().count() < transcript.requests.len();
    let known: HashSet<_> = results(transcript).filter_map(|it| it.get("sessionId")).collect();
    none_of(transcript.sent("session/update"), |params| {
        !is_cut_short && !known.contains(&params["sessionId"])
    })
}

fn absolute_paths(transcript: &Transcript) -> Result<()> {
    let sessions = results(transcript).flat_map(|result| items(&result["sessions"]));
    none_of(places(transcript).chain(sessions), |place| {
        let mut paths = ["path", "cwd"].into_iter().filter_map(|key| place[key].as_str());
        paths.any(|path| !path.starts_with('/'))
    })
}

fn line_numbers(transcript: &Transcript) -> Result<()> {
    none_of(places(transcript), |place| place["line"] == 0)
}

fn option_defaults(transcript: &Transcript) -> Result<()> {
    none_of(options(transcript), |option| option["currentValue"].is_null())
}

fn unoffered_fs(transcript: &Transcript) -> Result<()> {
    unoffered(transcript, "fs")
}

fn unoffered_terminal(transcript: &Transcript) -> Result<()> {
    unoffered(transcript, "terminal")
}

fn unoffered_questions(transcript: &Transcript) -> Result<()> {
    unoffered(transcript, "elicitation")
}

fn unoffered_booleans(transcript: &Transcript) -> Result<()> {
    none_of(options(transcript), |option| option["type"] == "boolean")
}

fn unoffered_login(transcript: &Transcript) -> Result<()> {
    let methods = results(transcript).flat_map(|result| items(&result["authMethods"]));
    none_of(methods, |method| method["type"] == "terminal")
}

fn unoffered_updates(transcript: &Transcript) -> Result<()> {
    none_of(transcript.updates(), |update| {
        let kind = update["sessionUpdate"].as_str().unwrap_or_default();
        kind == "notice" || kind.starts_with("compaction_")
    })
}

/// `group` is both a capability and the first part of its methods' names.
fn unoffered(transcript: &Transcript, group: &str) -> Result<()> {
    none_of(transcript.frames.iter(), |frame| {
        let method = frame["method"].as_str().unwrap_or_default();
        method.split('/').next() == Some(group) && transcript.offers.get(group).is_none()
    })
}

fn none_of<'a>(
    mut values: impl Iterator<Item = &'a Value>,
    is_wrong: impl Fn(&Value) -> bool,
) -> Result<()> {
    match values.find(|value| is_wrong(value)) {
        Some(value) => bail!("it sent {value}"),
        None => Ok(()),
    }
}

fn results(transcript: &Transcript) -> impl Iterator<Item = &Value> {
    transcript.responses().map(|response| &response["result"])
}

fn options(transcript: &Transcript) -> impl Iterator<Item = &Value> {
    results(transcript).chain(transcript.updates()).flat_map(|it| items(&it["configOptions"]))
}

/// All that can name a file: locations, diffs, and requests for files and terminals.
fn places(transcript: &Transcript) -> impl Iterator<Item = &Value> {
    let methods = ["fs/read_text_file", "fs/write_text_file", "terminal/create"];
    let asked = transcript.sent(PERMISSION).map(|params| &params["toolCall"]);
    (transcript.updates().chain(asked))
        .flat_map(|call| [&call["locations"], &call["content"]])
        .flat_map(items)
        .chain(methods.into_iter().flat_map(|method| transcript.sent(method)))
}
