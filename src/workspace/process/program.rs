//! Programs that kit talks to, such as hooks and MCP servers.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::launcher::{Child, Launcher, Request};
use crate::base::Environment;

/// A program of the user's choosing. It runs unconfined, with its three streams piped.
#[derive(Default)]
pub struct Program {
    pub argv: Vec<String>,
    /// Added to the session's environment.
    pub env: Vec<(String, String)>,
    pub cwd: Option<PathBuf>,
}

/// Starts `program` outside any session, with `env` in place of a session's environment.
pub fn spawn(program: Program, env: &Environment) -> Result<Child> {
    let request = program.request(env)?;
    Launcher::unconfined()?.start(&request)
}

impl Program {
    pub(super) fn request(self, env: &Environment) -> Result<Request> {
        let added = self.env.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let env: Environment = env.iter().chain(added).collect();
        let cwd = std::path::absolute(self.cwd.unwrap_or_else(|| ".".into()))?;
        let name = self.argv.first().context("the command is empty")?;
        let path = env.get("PATH").unwrap_or("/usr/local/bin:/usr/bin:/bin");
        let program = which::which_in(name, Some(path), &cwd).ok().with_context(|| {
            format!("cannot run `{name}`: it was not found, or is not executable")
        })?;
        // Its arguments may hold a token.
        tracing::debug!(program = %program.display(), "starting a program");
        // Some programs find their own files from the name that they were started by.
        let mut argv = self.argv;
        argv[0] = program.to_string_lossy().into_owned();
        Ok(Request { program, argv, env, cwd, merges_output: false })
    }
}
