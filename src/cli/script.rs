//! `kit script`: a prompt with its settings in one file, filled in from the command line.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use regex::{Captures, Regex};
use serde_json::{Map, Value};

use super::{WrongUsage, prompt};
use crate::base::{Environment, files};
use crate::config::{Settings, decode, same_name};
use crate::customize::front_matter;
use crate::protocol::Launch;

#[derive(clap::Args)]
pub struct Args {
    /// The script: settings as YAML front matter, then the prompt
    file: PathBuf,
    /// Fill `${NAME}`; also written `--args:NAME VALUE`
    #[arg(long = "args", value_name = "NAME=VALUE", allow_hyphen_values = true)]
    variables: Vec<String>,
    #[command(flatten)]
    run: prompt::RunArgs,
}

pub async fn run(args: Args, mut launch: Launch) -> Result<ExitCode> {
    let text = files::read_text(&launch.dir.join(&args.file))?
        .with_context(|| format!("there is no script {}", args.file.display()))?
        .replace('\r', "\n");
    ensure!(!text.trim().is_empty(), WrongUsage(format!("{} is empty", args.file.display())));
    // The shebang's newline stays, so that errors name the right line.
    let text =
        text.strip_prefix("#!").map_or(&*text, |rest| rest.trim_start_matches(|c| c != '\n'));
    let (settings, body): (Map<String, Value>, _) = front_matter::parse(&args.file, text)?;

    let was_command = is_command(&body);
    let mut placeholders = Placeholders::new(&args.variables, &launch.env)?;
    let (mut settings, mut body) = (Value::from(settings), Value::from(body));
    placeholders.fill(&mut settings);
    placeholders.fill(&mut body);
    let missing = placeholders.missing.into_iter().collect::<Vec<_>>().join(", ");
    ensure!(missing.is_empty(), WrongUsage(format!("{} needs {missing}", args.file.display())));

    // A misspelt name would leave its placeholder with the default.
    if let Some(name) = placeholders.given.keys().find(|name| !placeholders.used.contains(**name)) {
        bail!(WrongUsage(format!("{} has no ${{{name}}} to fill", args.file.display())));
    }

    let (file, body) = (args.file.display(), body.as_str().unwrap_or_default());
    ensure!(
        was_command || !is_command(body),
        WrongUsage(format!("a value would turn the prompt of {file} into a command"))
    );
    // A misspelt `approval` must not leave the script running under the default.
    let problem = match decode::<Settings>(&settings) {
        Ok((_, unknown)) => unknown.into_iter().next(),
        Err(problem) => Some(problem),
    };
    if let Some(problem) = problem {
        bail!(WrongUsage(format!("{file}: {problem}")));
    }

    for (key, value) in settings.as_object().into_iter().flatten() {
        if !launch.flags.keys().any(|flag| same_name(flag, key)) {
            launch.flags.insert(key.clone(), value.clone());
        }
    }
    prompt::run_once(args.run, vec![body.into()], launch).await
}

/// Whether a session would run this prompt as a slash command or a `!` shell command.
fn is_command(prompt: &str) -> bool {
    let first = prompt.split_whitespace().next().unwrap_or_default();
    first.starts_with('!') || first.strip_prefix('/').is_some_and(|name| !name.contains('/'))
}

/// Values are put in after parsing, and only once, so none can change the script's structure.
struct Placeholders<'a> {
    pattern: Regex,
    given: BTreeMap<&'a str, &'a str>,
    env: &'a Environment,
    missing: BTreeSet<String>,
    used: BTreeSet<String>,
}

impl<'a> Placeholders<'a> {
    fn new(variables: &'a [String], env: &'a Environment) -> Result<Self> {
        let given = variables.iter().map(|pair| {
            pair.split_once('=').ok_or_else(|| WrongUsage(format!("--args:{pair} needs a value")))
        });
        let pattern = Regex::new(r"\$\{(env://)?([A-Za-z_][A-Za-z0-9_-]*)(?::-([^}]*))?\}")?;
        let (given, (missing, used)) = (given.collect::<Result<_, _>>()?, Default::default());
        Ok(Self { pattern, given, env, missing, used })
    }

    fn fill(&mut self, value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.fill(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.fill(field)),
            Value::String(text) => {
                let filled = self.pattern.replace_all(text, |found: &Captures| {
                    let name = &found[2];
                    let (known, how) = match found.get(1) {
                        Some(_) => (self.env.get(name), format!("the variable {name}")),
                        None => {
                            self.used.insert(name.into());
                            (self.given.get(name).copied(), format!("--args:{name}"))
                        }
                    };
                    let value = known.or(found.get(3).map(|default| default.as_str()));
                    if value.is_none() {
                        self.missing.insert(how);
                    }
                    value.unwrap_or_default().to_owned()
                });
                *text = filled.into_owned();
            }
            _ => {}
        }
    }
}
