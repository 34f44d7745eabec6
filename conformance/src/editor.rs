//! The editor's half of ACP: permissions, buffers and terminals.

use std::collections::{HashMap, VecDeque};
use std::fs;
use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Arc, OnceLock};
use std::thread;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::client::Input;

/// Given a request's method and params, gives its result or error, or `None` for the usual answer.
type Override = Box<dyn FnMut(&str, &Value) -> Option<Result<Value, Value>> + Send>;

#[derive(Default)]
pub struct Editor {
    /// The answers to the coming permission requests, by option kind or id. Then `allow_once`.
    pub answers: VecDeque<&'static str>,
    /// Unsaved text, served in place of the disk's. A write saves the buffer and clears it.
    pub buffers: HashMap<PathBuf, String>,
    /// The methods that get no answer, unless the test gives one.
    pub ignores: Vec<&'static str>,
    pub overrides: Option<Override>,
    terminals: HashMap<String, Terminal>,
    terminals_made: usize,
}

#[derive(Clone)]
struct Terminal {
    group: Pid,
    output: Arc<Mutex<Vec<u8>>>,
    exit: Arc<OnceLock<Value>>,
}

impl Editor {
    /// The terminals that the agent has not released.
    pub fn open_terminals(&self) -> usize {
        self.terminals.len()
    }

    pub(crate) fn handle(&mut self, request: &Value, agent: &Input) {
        let (id, method, params) =
            (&request["id"], request["method"].as_str().unwrap_or_default(), &request["params"]);
        if self.ignores.contains(&method) {
            return;
        }
        if let Some(outcome) = self.overrides.as_mut().and_then(|answer| answer(method, params)) {
            return agent.reply(id, outcome);
        }
        let terminal = params["terminalId"].as_str().and_then(|id| self.terminals.get(id)).cloned();
        if let ("terminal/wait_for_exit", Some(terminal)) = (method, terminal.clone()) {
            let (agent, id) = (agent.clone(), id.clone());
            thread::spawn(move || agent.reply(&id, Ok(terminal.exit.wait().clone())));
            return;
        }
        let outcome = self.answer(method, params, terminal);
        agent.reply(
            id,
            outcome.map_err(|error| json!({"code": -32603, "message": error.to_string()})),
        );
    }

    fn answer(
        &mut self,
        method: &str,
        params: &Value,
        terminal: Option<Terminal>,
    ) -> io::Result<Value> {
        let path = PathBuf::from(params["path"].as_str().unwrap_or_default());
        Ok(match (method, terminal) {
            ("session/request_permission", _) => {
                let wanted = self.answers.pop_front().unwrap_or("allow_once");
                let mut options = params["options"].as_array().into_iter().flatten();
                let option =
                    options.find(|option| option["kind"] == wanted || option["optionId"] == wanted);
                let option = option.unwrap_or_else(|| panic!("{wanted} is not offered: {params}"));
                json!({"outcome": {"outcome": "selected", "optionId": option["optionId"]}})
            }
            ("fs/read_text_file", _) => {
                json!({"content": self.buffers.get(&path).cloned().map_or_else(|| fs::read_to_string(&path), Ok)?})
            }
            ("fs/write_text_file", _) => {
                path.parent().map(fs::create_dir_all).transpose()?;
                fs::write(&path, params["content"].as_str().unwrap_or_default())?;
                self.buffers.remove(&path);
                json!({})
            }
            ("terminal/create", _) => {
                self.terminals_made += 1;
                let id = format!("terminal-{}", self.terminals_made);
                self.terminals.insert(id.clone(), Terminal::start(params)?);
                json!({"terminalId": id})
            }
            ("terminal/output", Some(terminal)) => {
                json!({"output": String::from_utf8_lossy(&terminal.output.lock()), "truncated": false, "exitStatus": terminal.exit.get()})
            }
            ("terminal/kill" | "terminal/release", Some(terminal)) => {
                if terminal.exit.get().is_none() {
                    let _ = killpg(terminal.group, Signal::SIGKILL);
                }
                self.terminals
                    .retain(|id, _| method == "terminal/kill" || *id != params["terminalId"]);
                json!({})
            }
            _ => return Err(io::Error::other(format!("this editor cannot answer {method}"))),
        })
    }
}

impl Terminal {
    /// As in a real editor, the command gets none of the agent's environment.
    fn start(params: &Value) -> io::Result<Self> {
        let list = |name: &str| params[name].as_array().into_iter().flatten();
        let (mut reader, writer) = io::pipe()?;
        let mut child = Command::new(params["command"].as_str().unwrap_or_default())
            .args(list("args").filter_map(Value::as_str))
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .envs(list("env").filter_map(|variable| {
                Some((variable["name"].as_str()?, variable["value"].as_str()?))
            }))
            .current_dir(params["cwd"].as_str().unwrap_or("/"))
            .process_group(0)
            .stdin(Stdio::null())
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .spawn()?;
        let terminal = Self {
            group: Pid::from_raw(child.id().cast_signed()),
            output: Arc::default(),
            exit: Arc::default(),
        };
        let Self { output, exit, .. } = terminal.clone();
        thread::spawn(move || {
            let mut buffer = [0; 8192];
            while let Ok(length @ 1..) = reader.read(&mut buffer) {
                output.lock().extend_from_slice(&buffer[..length]);
            }
            exit.set(json!({"exitCode": child.wait().ok().and_then(|status| status.code())}))
        });
        Ok(terminal)
    }
}
