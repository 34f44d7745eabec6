//! What agents are compared on. Each scenario starts a process of its own. Less is better.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nix::libc;
use nix::sys::stat::Mode;
use nix::unistd::mkfifo;
use walkdir::WalkDir;

use super::inputs::{Tree, Words, place};
use super::link::{AGENT_TEXT, Link};
use super::race::Lane;
use super::rig::{Plan, Step, Turn};
use super::table::median;
use super::{milliseconds_since, prefix, time, usage};
use crate::{PATIENCE, Reply};

pub struct Scenario {
    pub name: &'static str,
    pub size: usize,
    /// What each figure is. `{n}` stands for the size.
    pub figures: &'static [&'static str],
    pub measure: fn(Trial) -> Result<Vec<f64>>,
}

pub struct Trial<'a> {
    pub lane: &'a mut Lane,
    pub tree: Option<&'a Tree>,
    pub size: usize,
    pub words: Words,
}

pub const SCENARIOS: &[Scenario] = &[
    Scenario {
        name: "start",
        size: 0,
        figures: &[
            "Process start to the reply to initialize (ms)",
            "Process start to a new session (ms)",
            "Process start to the first token (ms)",
            "The first request: system prompt and tools (KB)",
        ],
        measure: start,
    },
    Scenario {
        name: "turn",
        size: 15,
        figures: &["A short turn in a running session (ms)"],
        measure: turn,
    },
    Scenario {
        name: "relay",
        size: 20_000,
        figures: &["Relaying {n} streamed deltas (ms)"],
        measure: relay,
    },
    Scenario { name: "read", size: 50, figures: &["One step of {n} reads (ms)"], measure: read },
    Scenario {
        name: "shell",
        size: 20,
        figures: &["One step of {n} commands (ms)"],
        measure: shell,
    },
    Scenario {
        name: "search",
        size: 20_000,
        figures: &["A regex over {n} files (ms)"],
        measure: search,
    },
    Scenario {
        name: "cancel-stream",
        size: 0,
        figures: &["Cancelling a reply (ms)"],
        measure: cancel_stream,
    },
    Scenario {
        name: "cancel-shell",
        size: 0,
        figures: &["Cancelling a command (ms)", "Commands that outlive the cancel, of 1"],
        measure: cancel_shell,
    },
    Scenario { name: "load", size: 200, figures: &["Replaying {n} turns (ms)"], measure: load },
    Scenario {
        name: "memory",
        size: 20,
        figures: &["Memory with one idle session (MB)", "Memory with {n} used sessions (MB)"],
        measure: memory,
    },
    Scenario {
        name: "cache",
        size: 0,
        figures: &["Requests that alter the cached prefix, of 12"],
        measure: cache,
    },
    Scenario { name: "install", size: 0, figures: &["Size on disk (MB)"], measure: install },
];

/// Long enough for an agent to be waiting, and not still starting the work that is cancelled.
const PAUSE: Duration = Duration::from_millis(200);

impl Trial<'_> {
    fn warm(&mut self) -> Result<(Link, String)> {
        self.lane.rig.warm(self.lane.rig.command(), &mut self.words)
    }

    fn play(&mut self, plan: &Plan) -> Result<Turn> {
        let (mut link, session) = self.warm()?;
        self.lane.rig.turn(&mut link, &session, plan)
    }

    /// The time for each step.
    fn take(&mut self, steps: Vec<Step>) -> Result<Vec<f64>> {
        let plan = Plan::taking(steps, &mut self.words);
        Ok(vec![self.play(&plan)?.milliseconds / self.size as f64])
    }
}

fn start(Trial { lane: Lane { rig, .. }, mut words, .. }: Trial) -> Result<Vec<f64>> {
    let plan = Plan::saying(1, &mut words);
    rig.cue(&plan);
    let mut link = Link::start(rig.command())?;
    let started = link.process.started;
    let initialized = milliseconds_since(started);
    let session = link.new_session()?;
    let opened = milliseconds_since(started);
    link.begin(&session, &plan.prompt)?;
    link.process.expect(plan.last_word())?;
    let answered = milliseconds_since(started);
    link.finish("end_turn")?;
    let requests = rig.check(&plan, &link.text(AGENT_TEXT))?;
    Ok(vec![initialized, opened, answered, requests[0].request.body.len() as f64 / 1e3])
}

fn turn(mut trial: Trial) -> Result<Vec<f64>> {
    let (mut link, session) = trial.warm()?;
    let times = (0..trial.size).map(|_| {
        Ok(trial.lane.rig.turn(&mut link, &session, &Plan::short(&mut trial.words))?.milliseconds)
    });
    Ok(Vec::from_iter(median(times.collect::<Result<_>>()?)))
}

fn relay(mut trial: Trial) -> Result<Vec<f64>> {
    let plan = Plan::saying(trial.size, &mut trial.words);
    Ok(vec![trial.play(&plan)?.milliseconds])
}

fn read(mut trial: Trial) -> Result<Vec<f64>> {
    let rig = &trial.lane.rig;
    let steps = (0..trial.size).map(|index| {
        let (path, text) = (rig.stage.project.join(format!("{index}.txt")), trial.words.lines(20));
        fs::write(&path, &text)?;
        let call = rig.tools()?.read(&path.to_string_lossy());
        Ok(Step { call, expected: text.lines().map(String::from).collect() })
    });
    let steps = steps.collect::<Result<_>>()?;
    trial.take(steps)
}

fn shell(mut trial: Trial) -> Result<Vec<f64>> {
    let tools = trial.lane.rig.tools()?;
    // The output is a text that the command does not hold.
    let steps = (0..trial.size).map(|_| {
        let [left, right] = [trial.words.mark(), trial.words.mark()];
        let call = tools.shell(&format!("printf %s%s {left} {right}"));
        Step { call, expected: vec![left + &right] }
    });
    let steps = steps.collect();
    trial.take(steps)
}

fn search(Trial { lane: Lane { rig, .. }, tree, mut words, .. }: Trial) -> Result<Vec<f64>> {
    let (tree, tools) = (tree.context("there is no tree")?, rig.tools()?);
    let step = |stem: &String| Step {
        call: tools.search(&Tree::pattern(stem)),
        expected: Tree::matches(stem),
    };
    let mut command = rig.command();
    command.current_dir(tree.root());
    let (mut link, session) = rig.warm(command, &mut words)?;
    let plan = Plan::taking(Vec::from_iter(tree.stems.iter().map(step)), &mut words);
    let requests = rig.turn(&mut link, &session, &plan)?.requests;

    // An index must not miss what has just been written.
    let (path, stem) = (tree.root().join(place(0)), words.mark());
    let text = fs::read_to_string(&path)?;
    fs::write(&path, text.clone() + &Tree::matches(&stem).join("\n"))?;
    let fresh = rig.turn(&mut link, &session, &Plan::taking([step(&stem)], &mut words));
    fs::write(&path, text)?;
    fresh.context("after a file changed")?;

    let times = requests.windows(2).map(|pair| (pair[1].at - pair[0].at).as_secs_f64() * 1e3);
    Ok(Vec::from_iter(median(times.collect())))
}

fn cancel(link: &mut Link, session: &str) -> Result<f64> {
    link.process.idle(PAUSE)?;
    time(|| link.cancel(session).and_then(|()| link.finish("cancelled")))
}

fn cancel_stream(mut trial: Trial) -> Result<Vec<f64>> {
    let (mut link, session) = trial.warm()?;
    let mark = trial.words.mark();
    let deltas = [format!("{mark}\n")].into_iter().chain(trial.words.deltas(3000));
    trial.lane.rig.model.say_slowly(Reply::chunks(deltas));
    link.begin(&session, &trial.words.prompt(8))?;
    link.process.expect(&mark)?;
    Ok(vec![cancel(&mut link, &session)?])
}

/// The command reads a named pipe, which opens for writing only while it does. So it is seen
/// through any sandbox, and ends with this function at the latest.
fn cancel_shell(mut trial: Trial) -> Result<Vec<f64>> {
    let (mut link, session) = trial.warm()?;
    let rig = &trial.lane.rig;
    let pipe = rig.stage.project.join("pipe");
    mkfifo(&pipe, Mode::S_IRWXU)?;
    fs::write(rig.stage.project.join("wait.sh"), "cat pipe\n")?;
    let open = || File::options().write(true).custom_flags(libc::O_NONBLOCK).open(&pipe).ok();

    rig.model.say([rig.reply(&rig.tools()?.shell("sh wait.sh"))]);
    link.begin(&session, &trial.words.prompt(8))?;
    let _held = link.process.wait_for(PATIENCE, open)?.context("the command never started")?;
    let took = cancel(&mut link, &session)?;
    let has_ended =
        link.process.wait_for(Duration::from_secs(2), || open().is_none().then_some(()))?;
    Ok(vec![took, f64::from(has_ended.is_none())])
}

fn load(Trial { lane: Lane { rig, history, .. }, size, mut words, .. }: Trial) -> Result<Vec<f64>> {
    let history = match history {
        Some(history) => history,
        None => history.insert(rig.history(size, &mut words)?),
    };
    let mut link = Link::start(rig.command())?;
    let start = Instant::now();
    link.load(&history.session)?;
    // Some agents reply first, and replay afterwards.
    link.process.expect(history.turns.last().map_or("", Plan::last_word))?;
    let took = milliseconds_since(start);

    let (prompts, replies) = (link.text("user_message_chunk"), link.text(AGENT_TEXT));
    let (mut prompts, mut replies) = (prompts.as_str(), replies.as_str());
    for turn in &history.turns {
        prompts = prompts.split_once(&turn.prompt).context("a prompt was not replayed")?.1;
        replies = replies.split_once(&turn.deltas.concat()).context("a reply was not replayed")?.1;
    }
    let requests = rig.turn(&mut link, &history.session, &Plan::short(&mut words))?.requests;
    let is_whole = history.turns.iter().all(|turn| requests[0].holds(turn.last_word()));
    ensure!(is_whole, "the next request lacks some of the history");
    link.process.hang_up()?;
    Ok(vec![took])
}

fn memory(Trial { lane: Lane { rig, .. }, size, mut words, .. }: Trial) -> Result<Vec<f64>> {
    let at_rest = |link: &mut Link| {
        link.process.idle(Duration::from_secs(1))?;
        link.settle()?;
        let megabytes = usage::proportional_mb(&usage::family(link.process.pid()));
        Some(megabytes).filter(|megabytes| *megabytes > 0.0).context("it has exited")
    };
    let mut link = Link::start(rig.command())?;
    let mut sessions = vec![link.new_session()?];
    let idle = at_rest(&mut link)?;
    for _ in 1..size {
        sessions.push(link.new_session()?);
    }
    ensure!(HashSet::<&String>::from_iter(&sessions).len() == size, "two sessions share an id");
    for session in &sessions {
        rig.turn(&mut link, session, &Plan::short(&mut words))?;
    }
    Ok(vec![idle, at_rest(&mut link)?])
}

fn cache(Trial { lane: Lane { rig, .. }, mut words, .. }: Trial) -> Result<Vec<f64>> {
    let (mut link, tools) = (Link::start(rig.command())?, rig.tools()?);
    let session = link.new_session()?;
    let mut heard = rig.turn(&mut link, &session, &Plan::short(&mut words))?.requests;
    for index in 0..3 {
        // The clock and the folder both change between turns.
        link.process.idle(Duration::from_millis(400))?;
        let (name, [old, new]) = (format!("{index}.txt"), [words.mark(), words.mark()]);
        let file = rig.stage.project.join(&name);
        fs::write(&file, format!("{old}\n"))?;
        let path = file.to_string_lossy();
        let steps = [
            Step { call: tools.read(&path), expected: vec![old.clone()] },
            Step { call: tools.edit(&path, &old, &new), expected: Vec::new() },
            Step {
                call: tools.shell(&format!("tr A-Z a-z < {name}")),
                expected: vec![new.to_lowercase()],
            },
        ];
        heard.extend(rig.turn(&mut link, &session, &Plan::taking(steps, &mut words))?.requests);
    }
    let requests: Vec<_> = heard.iter().map(|heard| heard.request.parse()).collect();
    Ok(vec![requests.windows(2).filter(|pair| !prefix::extends(&pair[0], &pair[1])).count() as f64])
}

/// A file with several names counts once.
fn install(trial: Trial) -> Result<Vec<f64>> {
    let mut sizes = HashMap::new();
    for entry in WalkDir::new(trial.lane.contestant.install.canonicalize()?) {
        let file = Some(entry?.metadata()?).filter(fs::Metadata::is_file);
        sizes.extend(file.map(|file| (file.ino(), file.len())));
    }
    Ok(vec![sizes.values().sum::<u64>() as f64 / 1e6])
}
