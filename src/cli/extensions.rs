//! `kit extensions`: create, list and check Lua extensions.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use serde_json::Value;

use super::project::{Project, UNTRUSTED};
use crate::base::text;
use crate::client::console::print;
use crate::config::Config;
use crate::customize::extensions::{self, Extensions, Host, Scope, Service, Source};
use crate::model::providers::Models;
use crate::protocol::Launch;
use crate::workspace::process::{self, Program};

const EXAMPLE: &str = r#"-- A kit extension. After a change, type /reload-ext.

kit.command({
  name = "hello",
  description = "Say hello",
  hint = "name",
  run = function(name)
    return "Hello, " .. (name == "" and "world" or name) .. "."
  end,
})

kit.on("PostToolUse", "edit|write", function()
  local edits = (kit.state.get("edits") or 0) + 1
  kit.state.set("edits", edits)
  kit.status("edits: " .. edits)
end)
"#;

const LANGUAGE_SERVER_CONFIG: &str = r#"{
  "runtime.version": "Lua 5.4",
  "workspace.library": ["types"]
}
"#;

#[derive(Default, clap::Subcommand)]
pub enum Action {
    /// Show the extensions found from here, and run none
    #[default]
    List,
    /// Load extensions, show what each adds, and fail if one has a mistake
    Validate {
        /// Check these, in place of the ones found from here
        files: Vec<PathBuf>,
    },
    /// Write an example in .kit/extensions, with types for the Lua language server
    Init {
        /// Write it among your own, for every project, instead
        #[arg(long)]
        user: bool,
    },
}

pub async fn run(action: Option<Action>, launch: Launch) -> Result<ExitCode> {
    let project = Project::here(&launch)?;
    let root = project.own_root(&launch.env);
    let action = action.unwrap_or_default();
    if let Action::Init { user } = action {
        let projects = root.filter(|_| !user).map(|root| root.join(".kit"));
        return init(&projects.unwrap_or_else(|| launch.env.config_dir()).join("extensions"));
    }
    let config = project.config()?;
    let mut problems = Vec::new();
    let sources = match &action {
        Action::Validate { files } if !files.is_empty() => {
            let given = |file| Source::given(&launch.env.absolute(file, &launch.dir), None);
            files.iter().map(given).collect::<Result<_>>()?
        }
        _ => extensions::discover(&config, root, &mut problems)?,
    };
    let count = text::count(sources.len(), "extension");
    let is_given = |source: &Source| config.settings.extension.contains(&source.path);
    let (active, untrusted): (Vec<_>, Vec<_>) = sources
        .into_iter()
        .partition(|it| it.scope == Scope::User || project.is_trusted() || is_given(it));

    if let Action::List = action {
        untrusted.iter().try_for_each(|source| describe(source, UNTRUSTED))?;
        active.iter().try_for_each(|source| describe(source, ""))?;
        problems.iter().chain([&count]).try_for_each(print)?;
        return Ok(ExitCode::SUCCESS);
    }
    for source in untrusted {
        match extensions::check_syntax(&source.path) {
            Ok(()) => print(format!("{} has valid syntax, and{UNTRUSTED}", source.name))?,
            Err(error) => problems.push(format!("{}: {error:#}", source.path.display())),
        }
    }
    problems.extend(load(&active, config, &launch).await?);
    problems.iter().try_for_each(|problem| print(format!("error: {problem}")))?;
    print(format!("{count}, {}", text::count(problems.len(), "error")))?;
    Ok(u8::from(!problems.is_empty()).into())
}

fn describe(source: &Source, remark: &str) -> std::io::Result<()> {
    let scope = if source.scope == Scope::Project { "project" } else { "user" };
    print(format!("{} ({scope}){remark}\n  {}", source.name, source.path.display()))?;
    source.origin.iter().try_for_each(|origin| print(format!("  from {origin}")))
}

/// Loads the extensions as a session would, and returns their problems.
async fn load(sources: &[Source], config: Arc<Config>, launch: &Launch) -> Result<Vec<String>> {
    let env = Models::new(config).child_environment();
    let spawn = |program: Program| {
        process::spawn(Program { cwd: Some(launch.dir.clone()), ..program }, &env)
    };
    let taken = crate::engine::reserved_commands();
    let (loaded, problems) = Extensions::start(sources, &spawn, &NoSession, &taken).await;
    for extension in loaded.all() {
        print(format!("ok: {} ({})", extension.source.name, extension.summary()))?;
    }
    Ok(problems)
}

/// Stands in for a session while extensions are checked. It has no stored values, and keeps none.
struct NoSession;

#[async_trait]
impl Host for NoSession {
    async fn serve(&self, extension: &str, service: Service) -> Result<Value> {
        match service {
            Service::Notify { text } => print(format!("{extension}: {text}"))?,
            Service::Get { .. } | Service::Set { .. } | Service::Context { .. } => {}
            _ => bail!("this is not possible while loading"),
        }
        Ok(Value::Null)
    }

    fn redraw(&self) {}
}

/// Writes the example files. Only the type definitions, which are kit's own, are overwritten.
fn init(folder: &Path) -> Result<ExitCode> {
    let write = |name: &str, content: &str| {
        let path = folder.join(name);
        ensure!(!path.is_symlink(), "{} is a link; remove it first", path.display());
        fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| fs::write(&path, content))
            .with_context(|| format!("cannot write {}", path.display()))?;
        anyhow::Ok(print(format!("Wrote {}", path.display()))?)
    };
    for (name, content) in [("example.lua", EXAMPLE), (".luarc.json", LANGUAGE_SERVER_CONFIG)] {
        if !folder.join(name).exists() {
            write(name, content)?;
        }
    }
    write("types/kit.lua", extensions::API)?;
    Ok(ExitCode::SUCCESS)
}
