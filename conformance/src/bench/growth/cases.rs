//! The jobs that grow.

use std::fs::{self, File};
use std::io::BufWriter;

use anyhow::Result;
use serde_json::{Value, json};

use super::WIRES;
use super::fronts::{Door, Route};
use crate::agent::Call;
use crate::bench::inputs::{Words, place};
use crate::bench::link::Link;
use crate::bench::rig::{Plan, Rig, Step};
use crate::stage::write;

/// The one that jobs read and change.
pub const FILE: &str = "big.txt";
/// With more MCP tools than this, kit has the model search for them.
const MOST_DECLARED_TOOLS: usize = 64;

pub struct Case {
    pub name: &'static str,
    /// `{n}` stands for the sizes.
    pub label: &'static str,
    /// The smaller one.
    pub size: usize,
    pub prepare: fn(&Rig, usize, &mut Words) -> Result<Job>,
}

pub struct Job {
    pub work: Work,
    /// A stored session to go on with.
    pub session: Option<String>,
    /// What the first request must hold.
    pub sent: Vec<String>,
    /// How many the last request must hold.
    pub attachments: usize,
    pub change: Option<Change>,
}

/// What the clock covers.
pub enum Work {
    /// A turn in a session that has had one.
    Turn(Plan),
    /// The start of the process, and its first turn.
    Start(Plan),
    List {
        title: String,
    },
    Complete {
        typed: String,
        offered: String,
    },
}

/// The text of [`FILE`].
pub struct Change {
    pub before: Option<String>,
    pub after: String,
}

const fn case(
    name: &'static str,
    size: usize,
    prepare: fn(&Rig, usize, &mut Words) -> Result<Job>,
    label: &'static str,
) -> Case {
    Case { name, label, size, prepare }
}

pub const CASES: &[Case] = &[
    case("turn", 200, turn, "A turn, with a prompt of {n} words"),
    case("relay", 20_000, relay, "Relaying {n} deltas"),
    case("read", 100_000, read, "Reading the end of {n} lines"),
    case("output", 100_000, output, "A command that prints {n} lines"),
    case("write", 2_000, create, "Writing {n} lines"),
    case("edit", 20_000, edit, "Changing one of {n} lines"),
    case("diff", 2_000, diff, "Changing every other of {n} lines"),
    case("image", 1_000, image, "Reading an image of {n} thousand pixels"),
    case("skills", 100, skills, "Start and a turn, with {n} skills"),
    case("mcp", 100, mcp, "Start and a turn, with {n} MCP tools"),
    case("long", 200, long, "A turn after {n} turns"),
    case("load", 200, load, "Start, loading {n} turns, and a turn"),
    case("list", 500, list, "Listing {n} sessions"),
    case("complete", 20_000, complete, "The first @ completion among {n} files"),
];

impl Work {
    pub fn plan(&self) -> Option<&Plan> {
        match self {
            Self::Turn(plan) | Self::Start(plan) => Some(plan),
            Self::List { .. } | Self::Complete { .. } => None,
        }
    }

    /// Gives the reply a new last word, since a session's replay holds the earlier ones.
    pub fn renew(&mut self, words: &mut Words) {
        if let Self::Turn(plan) | Self::Start(plan) = self {
            plan.deltas.pop();
            plan.deltas.push(words.mark());
        }
    }

    pub fn suits(&self, route: &Route) -> bool {
        match self {
            Self::Turn(_) | Self::Start(_) => true,
            Self::List { .. } => route.wire == WIRES[0] && !matches!(route.door, Door::Sdk(_)),
            Self::Complete { .. } => matches!(route.door, Door::Tui),
        }
    }
}

impl From<Work> for Job {
    fn from(work: Work) -> Self {
        Self { work, session: None, sent: Vec::new(), attachments: 0, change: None }
    }
}

/// A turn with one call, whose result holds `expected`.
fn calling(tool: &str, arguments: Value, expected: &str, words: &mut Words) -> Job {
    let call = Call { tool: tool.into(), arguments };
    Work::Turn(Plan::taking([Step { call, expected: vec![expected.into()] }], words)).into()
}

fn turn(_: &Rig, size: usize, words: &mut Words) -> Result<Job> {
    Ok(Work::Turn(Plan { prompt: words.prompt(size), ..Plan::short(words) }).into())
}

fn relay(_: &Rig, size: usize, words: &mut Words) -> Result<Job> {
    Ok(Work::Turn(Plan::saying(size, words)).into())
}

/// Writes [`FILE`], and gives the mark that is its last line.
fn long_file(rig: &Rig, lines: usize, words: &mut Words) -> Result<String> {
    // Repeated, since making up a million lines takes longer than reading them.
    let (text, mark) = (words.lines(1).repeat(lines - 1), words.mark());
    fs::write(rig.stage.project.join(FILE), text + &mark + "\n")?;
    Ok(mark)
}

fn read(rig: &Rig, size: usize, words: &mut Words) -> Result<Job> {
    let mark = long_file(rig, size, words)?;
    Ok(calling("read", json!({"path": FILE, "offset": size}), &mark, words))
}

fn output(rig: &Rig, size: usize, words: &mut Words) -> Result<Job> {
    let mark = long_file(rig, size, words)?;
    Ok(calling("shell", json!({"command": format!("cat {FILE}")}), &mark, words))
}

fn create(_: &Rig, size: usize, words: &mut Words) -> Result<Job> {
    let after = words.lines(size);
    let job = calling("write", json!({"path": FILE, "content": after}), FILE, words);
    Ok(Job { change: Some(Change { before: None, after }), ..job })
}

/// Replaces every `old` in the text.
fn replacing(before: String, old: &str, words: &mut Words) -> Job {
    let new = words.mark();
    let edits = json!([{"old_text": old, "new_text": new, "replace_all": true}]);
    let change = Change { after: before.replace(old, &new), before: Some(before) };
    Job {
        change: Some(change),
        ..calling("edit", json!({"path": FILE, "edits": edits}), FILE, words)
    }
}

fn edit(_: &Rig, size: usize, words: &mut Words) -> Result<Job> {
    let old = words.mark();
    let text = format!("{}{old} {}", words.lines(size / 2), words.lines(size / 2));
    Ok(replacing(text, &old, words))
}

fn diff(_: &Rig, size: usize, words: &mut Words) -> Result<Job> {
    let old = words.mark();
    let text = (0..size / 2).map(|_| format!("{old} {}", words.lines(2))).collect();
    Ok(replacing(text, &old, words))
}

/// Like a screenshot, it has flat areas and compresses well.
fn image(rig: &Rig, size: usize, words: &mut Words) -> Result<Job> {
    let side = (size * 1000).isqrt();
    let mut pixels = Vec::new();
    while pixels.len() < side * side * 3 {
        let colour = [(); 3].map(|()| words.random.u8(..));
        pixels.extend_from_slice(&colour.repeat(words.random.usize(1..200)));
    }
    let file = BufWriter::new(File::create(rig.stage.project.join("picture.png"))?);
    let mut encoder = png::Encoder::new(file, side.try_into()?, side.try_into()?);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(png::Compression::Fastest);
    encoder.set_filter(png::Filter::Sub);
    encoder.write_header()?.write_image_data(&pixels[..side * side * 3])?;

    let job = calling("read", json!({"path": "picture.png"}), "picture.png", words);
    Ok(Job { attachments: 1, ..job })
}

fn skills(rig: &Rig, size: usize, words: &mut Words) -> Result<Job> {
    let mut sent = Vec::new();
    for index in 0..size {
        let (name, description, body) =
            (format!("skill-{index}"), words.prompt(20), words.lines(40));
        let text = format!("---\nname: {name}\ndescription: {description}\n---\n{body}");
        write(&rig.stage.home.join(".agents/skills").join(name).join("SKILL.md"), text)?;
        sent.push(description);
    }
    Ok(Job { sent, ..Work::Start(Plan::short(words)).into() })
}

fn mcp(rig: &Rig, size: usize, words: &mut Words) -> Result<Job> {
    let tool = |index| {
        let text = json!({"type": "string", "description": words.prompt(10)});
        let schema = json!({"type": "object", "properties": {"text": text}});
        json!({"name": format!("tool_{index}"), "description": words.prompt(30), "inputSchema": schema})
    };
    let tools: Vec<_> = (0..size).map(tool).collect();
    let list = rig.stage.home.join("tools.json");
    fs::write(&list, json!(tools).to_string())?;
    let script = rig.stage.home.join("server.sh");
    fs::write(&script, include_str!("../../check/mcp-server.sh"))?;
    let server = json!({"command": ["sh", script], "env": {"TOOLS": list, "LOG": "/dev/null"}});
    fs::write(
        rig.stage.home.join(".kit.yml"),
        json!({"mcpServers": {"many": server}}).to_string(),
    )?;

    let last = format!("tool_{}", size - 1);
    let name = format!("mcp__many__{last}");
    if size <= MOST_DECLARED_TOOLS {
        return Ok(Job { sent: vec![name], ..Work::Start(Plan::short(words)).into() });
    }
    let call = Call { tool: "search_tools".into(), arguments: json!({"query": last}) };
    Ok(Work::Start(Plan::taking([Step { call, expected: vec![name] }], words)).into())
}

fn resuming(rig: &Rig, size: usize, work: fn(Plan) -> Work, words: &mut Words) -> Result<Job> {
    let history = rig.history(size, words)?;
    let ends = [history.turns.first(), history.turns.last()];
    let sent = ends.into_iter().flatten().map(|turn| turn.last_word().into()).collect();
    Ok(Job { session: Some(history.session), sent, ..work(Plan::short(words)).into() })
}

fn long(rig: &Rig, size: usize, words: &mut Words) -> Result<Job> {
    resuming(rig, size, Work::Turn, words)
}

fn load(rig: &Rig, size: usize, words: &mut Words) -> Result<Job> {
    resuming(rig, size, Work::Start, words)
}

fn list(rig: &Rig, size: usize, words: &mut Words) -> Result<Job> {
    // All share a title, since each measurement stores a newer session.
    let (mut link, title) = (Link::start(rig.command())?, words.mark());
    let plan = Plan { prompt: title.clone(), ..Plan::short(words) };
    for _ in 0..size {
        let session = link.new_session()?;
        rig.turn(&mut link, &session, &plan)?;
        link.call("session/close", json!({"sessionId": session}))?;
    }
    link.process.hang_up()?;
    Ok(Work::List { title }.into())
}

fn complete(rig: &Rig, size: usize, words: &mut Words) -> Result<Job> {
    let [typed, offered] = [words.mark().to_lowercase(), words.mark()];
    let wanted = place(size - 1).with_file_name(format!("{typed}-{offered}.txt"));
    for path in (1..size).map(place).chain([wanted]) {
        write(&rig.stage.project.join(path), "")?;
    }
    Ok(Work::Complete { typed, offered }.into())
}
