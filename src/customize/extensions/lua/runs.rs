//! The functions that are running in this process, and their limits.
//!
//! A function that waits for the server blocks, and whatever the server starts meanwhile runs on
//! top of it. So `kit` works anywhere in Lua, inside a coroutine or a `gsub` callback too.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result};
use mlua::{Function, Lua};
use parking_lot::Mutex;
use serde_json::Value;

use super::json;
use crate::customize::extensions::messages::{FromLua, Handler, Request, Returned, RunId, ToLua};
use crate::platform::process::{start_watchdog, stop_watchdog};

pub const MAX_MEMORY: usize = 128 << 20;
/// How long one function may run, not counting its waits for the server.
const MAX_SECONDS: u32 = 5;
const MAX_REQUESTS: u32 = 1000;

pub fn too_slow() -> String {
    format!("it ran for longer than the limit of {MAX_SECONDS} seconds")
}

pub struct Runs {
    input: Mutex<BufReader<File>>,
    output: File,
    dispatch: OnceLock<Function>,
    /// The last one is running, and the others wait for the server.
    stack: Mutex<Vec<Run>>,
}

struct Run {
    id: RunId,
    reply: Option<Returned>,
    is_cancelled: bool,
    requests: u32,
    spent: Duration,
    resumed: Instant,
}

impl Runs {
    pub fn new(input: File, output: File) -> Self {
        let input = Mutex::new(BufReader::new(input));
        Self { input, output, dispatch: OnceLock::new(), stack: Mutex::default() }
    }

    pub fn serve(&self, lua: &Lua, dispatch: Function) -> ! {
        self.dispatch.get_or_init(|| dispatch);
        loop {
            self.receive(lua);
        }
    }

    pub fn exit_with(&self, why: String) -> ! {
        self.send(&FromLua::Fatal(why));
        std::process::exit(1)
    }

    /// Asks the server for something, on behalf of the running function.
    pub fn request(&self, lua: &Lua, request: Request) -> Result<Value> {
        let (id, is_cancelled) = self.pause().context("no function of the extension is running")?;
        if !is_cancelled {
            self.send(&FromLua::Request(id, request));
        }
        let reply = loop {
            match self.with_run(id, Run::take_reply).flatten() {
                Some(reply) => break reply,
                None => self.receive(lua),
            }
        };
        self.with_run(id, Run::resume);
        reply.map_err(Error::msg)
    }

    fn pause(&self) -> Option<(RunId, bool)> {
        let mut stack = self.stack.lock();
        let run = stack.last_mut()?;
        stop_watchdog();
        run.spent += run.resumed.elapsed();
        run.requests += 1;
        if run.spent.as_secs() >= MAX_SECONDS.into() {
            self.exit_with(too_slow());
        } else if run.requests > MAX_REQUESTS {
            self.exit_with(format!(
                "one function called kit over the limit of {MAX_REQUESTS} times"
            ));
        }
        Some((run.id, run.is_cancelled))
    }

    fn receive(&self, lua: &Lua) {
        let mut line = String::new();
        if self.input.lock().read_line(&mut line).unwrap_or(0) == 0 {
            std::process::exit(0);
        }
        match serde_json::from_str(&line) {
            Ok(ToLua::Start(id, handler, input)) => self.run(lua, id, handler, &input),
            Ok(ToLua::Reply(id, reply)) => _ = self.with_run(id, |run| run.reply = Some(reply)),
            Ok(ToLua::Cancel(id)) => _ = self.with_run(id, |run| run.is_cancelled = true),
            Err(error) => self.exit_with(format!("it could not read an event: {error}")),
        }
    }

    fn run(&self, lua: &Lua, id: RunId, handler: Handler, input: &Value) {
        self.stack.lock().push(Run::start(id));
        let returned = self.call(lua, handler, input).unwrap_or_else(|it| Err(format!("{it:#}")));
        stop_watchdog();
        self.stack.lock().pop();
        if returned.as_ref().is_err_and(|error| error.ends_with("not enough memory")) {
            self.exit_with(format!("it used more than the limit of {} MiB", MAX_MEMORY >> 20));
        }
        self.send(&FromLua::Done(id, returned));
    }

    fn call(&self, lua: &Lua, handler: Handler, input: &Value) -> Result<Returned> {
        let dispatch = self.dispatch.get().context("the extension has not loaded")?;
        let (worked, value): (bool, mlua::Value) =
            dispatch.call((handler, json::to_lua(lua, input)?))?;
        Ok(if worked { Ok(json::from_lua(&value)?) } else { Err(value.to_string()?) })
    }

    fn with_run<T>(&self, id: RunId, act: impl FnOnce(&mut Run) -> T) -> Option<T> {
        self.stack.lock().iter_mut().find(|run| run.id == id).map(act)
    }

    fn send(&self, message: &FromLua) {
        let line = serde_json::to_string(message).unwrap_or_default() + "\n";
        // A server that is gone shows as the end of the input.
        let _ = (&self.output).write_all(line.as_bytes());
    }
}

impl Run {
    fn start(id: RunId) -> Self {
        let (spent, resumed) = (Duration::ZERO, Instant::now());
        let mut run = Self { id, reply: None, is_cancelled: false, requests: 0, spent, resumed };
        run.resume();
        run
    }

    /// The watchdog kills the process, even inside a C function, where no Lua hook would fire.
    fn resume(&mut self) {
        self.resumed = Instant::now();
        start_watchdog(MAX_SECONDS);
    }

    fn take_reply(&mut self) -> Option<Returned> {
        if self.is_cancelled { Some(Err("cancelled".into())) } else { self.reply.take() }
    }
}
