//! kit's front ends, each driven as its user would.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use serde_json::json;

use crate::PATIENCE;
use crate::bench::link::{AGENT_TEXT, Link};
use crate::bench::process::Process;
use crate::bench::rig::{Plan, Rig};
use crate::bench::usage::Usage;

/// A terminal program turns bracketed paste on once it reads keys.
const PASTE_ON: &str = "\x1b[?2004h";

pub struct Route {
    pub name: String,
    /// Its name, and a part of its path.
    pub wire: (&'static str, &'static str),
    pub door: Door,
}

pub enum Door {
    Acp,
    OneShot,
    Tui,
    /// ACP, through `kit acp --daemon`.
    Daemon,
    /// A build of `examples/chat.rs`.
    Sdk(PathBuf),
}

pub struct Front<'a> {
    client: Client,
    daemon: Option<Process>,
    rig: &'a Rig,
    route: &'a Route,
    /// The stored session to go on with.
    resumed: Option<&'a str>,
}

enum Client {
    Acp {
        link: Link,
        session: String,
    },
    Tui(Process),
    Sdk(Process),
    /// No process lasts. These are the CPU time of all runs so far, and the latest one's peak and
    /// output.
    Absent(Usage, Vec<u8>),
}

impl<'a> Front<'a> {
    /// Starts nothing but the daemon, which is taken to be running already.
    pub fn new(rig: &'a Rig, route: &'a Route, resumed: Option<&'a str>) -> Result<Self> {
        let client = Client::Absent(Usage::default(), Vec::new());
        let mut front = Self { client, daemon: None, rig, route, resumed };
        if let Door::Daemon = route.door {
            let mut daemon = Process::piped(front.kit(&["daemon"]))?;
            let status = || front.kit(&["daemon", "status"]).output().ok();
            let answer = daemon.wait_for(PATIENCE, || status().filter(|it| it.status.success()))?;
            ensure!(answer.is_some(), "the daemon never answered");
            front.daemon = Some(daemon);
        }
        Ok(front)
    }

    pub fn open(&mut self) -> Result<()> {
        self.client = match &self.route.door {
            Door::Acp => self.connect(&["acp"])?,
            Door::Daemon => self.connect(&["acp", "--daemon"])?,
            Door::OneShot => return Ok(()),
            Door::Tui => {
                let mut terminal = Process::in_terminal(self.resuming(&[]))?;
                terminal.expect(PASTE_ON)?;
                Client::Tui(terminal)
            }
            Door::Sdk(program) => {
                Client::Sdk(Process::piped(self.command(program, self.resumed.as_slice()))?)
            }
        };
        Ok(())
    }

    /// Returns once the user has the whole reply.
    pub fn turn(&mut self, plan: &Plan) -> Result<()> {
        let (prompt, end) = (&plan.prompt, plan.last_word());
        match &mut self.client {
            Client::Acp { link, session } => {
                link.begin(session, prompt).and_then(|()| link.finish("end_turn"))
            }
            Client::Tui(terminal) => enter(terminal, &format!("\x1b[200~{prompt}\x1b[201~\r"), end),
            Client::Sdk(chat) => enter(chat, &format!("{prompt}\n"), end),
            Client::Absent(..) => self.run(self.resuming(&["--no-stdin", "-p", prompt])),
        }
    }

    /// Lists the stored sessions, of which a recent one has this title.
    pub fn list(&mut self, title: &str) -> Result<()> {
        let listed = match &mut self.client {
            Client::Acp { link, .. } => link.call("session/list", json!({}))?.to_string(),
            Client::Tui(terminal) => return enter(terminal, "/resume\r", title),
            Client::Sdk(_) => bail!("the SDK lists no sessions"),
            Client::Absent(..) => self.run(self.kit(&["sessions"])).map(|()| self.shown())?,
        };
        ensure!(listed.contains(title), "a session is not listed");
        Ok(())
    }

    pub fn complete(&mut self, typed: &str, offered: &str) -> Result<()> {
        let Client::Tui(terminal) = &mut self.client else { bail!("only the TUI completes") };
        enter(terminal, &format!("@{typed}"), offered)
    }

    /// What the latest turn or run has put out.
    pub fn shown(&self) -> String {
        String::from_utf8_lossy(match &self.client {
            Client::Acp { link, .. } => return link.text(AGENT_TEXT),
            Client::Tui(process) | Client::Sdk(process) => &process.output,
            Client::Absent(_, output) => output,
        })
        .into()
    }

    pub fn settle(&mut self) -> Result<()> {
        self.processes().try_for_each(|process| process.settle(Duration::from_millis(20)))
    }

    /// Of kit's own processes, without its commands and servers.
    pub fn usage(&mut self) -> Usage {
        match self.client {
            Client::Absent(usage, _) if self.daemon.is_none() => usage,
            _ => Usage::of(&Vec::from_iter(self.processes().map(|process| process.pid()))),
        }
    }

    fn processes(&mut self) -> impl Iterator<Item = &mut Process> {
        let client = match &mut self.client {
            Client::Acp { link, .. } => Some(&mut link.process),
            Client::Tui(process) | Client::Sdk(process) => Some(process),
            Client::Absent(..) => None,
        };
        client.into_iter().chain(&mut self.daemon)
    }

    fn connect(&self, arguments: &[&str]) -> Result<Client> {
        let mut link = Link::start(self.kit(arguments))?;
        let session = match self.resumed {
            Some(session) => link.load(session).map(|()| session.into())?,
            None => link.new_session()?,
        };
        Ok(Client::Acp { link, session })
    }

    fn run(&mut self, command: Command) -> Result<()> {
        let mut process = Process::piped(command)?;
        let mut usage = process.run_to_end()?;
        usage.cpu_ms += self.usage().cpu_ms;
        self.client = Client::Absent(usage, std::mem::take(&mut process.output));
        Ok(())
    }

    fn resuming(&self, arguments: &[&str]) -> Command {
        let mut command = self.kit(arguments);
        command.args(self.resumed.into_iter().flat_map(|session| ["--resume", session]));
        command
    }

    fn kit(&self, arguments: &[&str]) -> Command {
        self.command(self.rig.command().get_program(), arguments)
    }

    /// Another command in the place and the environment of `kit acp`.
    fn command(&self, program: impl AsRef<OsStr>, arguments: &[&str]) -> Command {
        let acp = self.rig.command();
        let mut command = Command::new(program);
        command.args(arguments).current_dir(&self.rig.stage.project).env_clear();
        command.envs(acp.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command.env("KIT_WIRE_API", self.route.wire.0);
        command
    }
}

fn enter(process: &mut Process, keys: &str, awaited: &str) -> Result<()> {
    process.output.clear();
    process.write(keys)?;
    process.expect(awaited)
}
