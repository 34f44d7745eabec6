//! `shell` and `job`: running commands.

mod job;
mod live_output;
mod run;

use std::sync::Arc;

use super::{BuiltIn, Tool};

pub fn tools() -> Vec<Arc<dyn Tool>> {
    vec![run::Shell::tool(), job::Job::tool()]
}

/// Sets kit's own remarks apart from a command's output, each on a line.
fn with_notes(mut output: String, notes: &[String]) -> String {
    for note in notes {
        if !output.is_empty() && !output.ends_with('\n') {
            output.push('\n');
        }
        output.push_str(&format!("[{note}]"));
    }
    output
}
