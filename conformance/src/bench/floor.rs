//! What the same work costs with no agent in the way.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use anyhow::{Result, ensure};

use super::contestants::search_path;
use super::inputs::Tree;
use super::process::Process;
use super::table::median;
use super::{Options, milliseconds_since, time};
use crate::Reply;
use crate::model::http;
use crate::model::rapid::RapidModel;

/// The first figures of a scenario, or as many of them as have a floor.
pub fn measure(
    name: &str,
    size: usize,
    tree: Option<&Tree>,
    options: &Options,
) -> Result<Vec<f64>> {
    let model = |deltas| model(&options.words("floor", 0).deltas(deltas));
    Ok(match (name, tree) {
        ("start", _) => {
            let (started, trip) = (typical(start)?, round_trip()?);
            vec![started, started + trip, started + 2.0 * trip + model(1)?]
        }
        ("turn", _) => vec![round_trip()? + model(5)?],
        ("relay", _) => vec![round_trip()? + model(size)?],
        ("read", _) => vec![model(1)?],
        ("shell", _) => vec![model(1)? + run(Command::new("sh").args(["-c", "printf x"]))?],
        ("search", Some(tree)) => {
            let mut ripgrep = Command::new("rg");
            ripgrep.args(["-n", &Tree::pattern(&tree.stems[0]), "."]).current_dir(tree.root());
            ripgrep.env("PATH", search_path(options)?);
            let is_installed = ripgrep.output().is_ok();
            if is_installed { vec![run(&mut ripgrep)?] } else { Vec::new() }
        }
        ("cancel-stream" | "cancel-shell", _) => vec![round_trip()?],
        _ => Vec::new(),
    })
}

fn typical(mut sample: impl FnMut() -> Result<f64>) -> Result<f64> {
    Ok(median((0..9).map(|_| sample()).collect::<Result<_>>()?).unwrap_or_default())
}

fn run(command: &mut Command) -> Result<f64> {
    typical(|| {
        time(|| {
            ensure!(command.output()?.status.success(), "{command:?} failed");
            Ok(())
        })
    })
}

/// From the start of a process to its first line.
fn start() -> Result<f64> {
    let mut cat = Process::piped(Command::new("cat"))?;
    echo(&mut cat)?;
    Ok(milliseconds_since(cat.started))
}

/// A line to another process and back.
fn round_trip() -> Result<f64> {
    let mut cat = Process::piped(Command::new("cat"))?;
    typical(|| time(|| echo(&mut cat)))
}

fn echo(cat: &mut Process) -> Result<()> {
    cat.output.clear();
    cat.write("{}\n")?;
    cat.expect("\n")
}

/// A reply, read straight from the model and not parsed.
fn model(deltas: &[String]) -> Result<f64> {
    const REQUEST: &str =
        "POST /v1/chat/completions HTTP/1.1\r\ncontent-length: 14\r\n\r\n{\"tools\":[{}]}";
    let model = RapidModel::start()?;
    let (mut stream, mut buffer) = (TcpStream::connect(model.address)?, vec![0; 1 << 16]);
    let mut reply = Vec::new();
    typical(|| {
        model.say([Reply::chunks(deltas)]);
        reply.clear();
        time(|| {
            stream.write_all(REQUEST.as_bytes())?;
            while !reply.ends_with(http::END) {
                let count = stream.read(&mut buffer)?;
                ensure!(count > 0, "the model hung up");
                reply.extend_from_slice(&buffer[..count]);
            }
            Ok(())
        })
    })
}
