//! `kit permissions`: the rules in force here, and their verdict on a call.

use anyhow::{Context, Result, bail};
use clap::ValueEnum;

use super::project;
use crate::base::text::code_span;
use crate::client::console::print;
use crate::config::{Approval, name_of};
use crate::policy::{self, Access, Mode, Policy, Verdict, store};
use crate::protocol::Launch;

#[derive(clap::Subcommand)]
pub enum Action {
    /// List the rules in force here, and where each comes from
    List,
    /// Allow something in this project, as answering "always" does
    Allow {
        /// Such as 'shell(cargo test *)'
        rule: String,
    },
    /// Remove a rule that "always" or `allow` recorded
    Remove {
        /// As `kit permissions` shows it
        rule: String,
    },
    /// Explain what each mode does with a command, without running it
    Check {
        /// The command, quoted as one argument; with --tool, a path, URL or agent
        subject: String,
        /// The tool to judge: shell, read, edit, fetch or subagent
        #[arg(long, default_value = "shell", value_parser = ["shell", "read", "edit", "fetch", "subagent"], hide_possible_values = true)]
        tool: String,
    },
}

pub fn run(action: Option<Action>, launch: Launch) -> Result<()> {
    let report = match action.unwrap_or(Action::List) {
        Action::List => list(&launch)?,
        Action::Allow { rule } => allow(rule.trim(), &launch)?,
        Action::Remove { rule } => remove(rule.trim(), &launch)?,
        Action::Check { subject, tool } => check(&tool, subject, &launch)?,
    };
    Ok(print(report)?)
}

fn list(launch: &Launch) -> Result<String> {
    let mut lines = Vec::new();
    for layer in project::config(launch)?.layers() {
        for list in ["deny", "ask", "allow"] {
            let rules = layer.values.get("permissions").and_then(|it| it[list].as_array());
            for rule in rules.into_iter().flatten().filter_map(|rule| rule.as_str()) {
                lines.push(rule_row(list, rule, &layer.source.name("permissions")));
            }
        }
    }
    let project = policy::project_of(&launch.dir, &launch.env);
    let remembered = store::remembered_rules(&launch.env).get(&project)?.unwrap_or_default();
    lines.extend(
        remembered.iter().map(|rule| rule_row("allow", rule, "remembered for this project")),
    );
    Ok(if lines.is_empty() { "There are no rules here.".into() } else { lines.join("\n") })
}

fn rule_row(list: &str, rule: &str, source: &str) -> String {
    let problem = policy::check_rule(rule).err().map(|error| format!("\n      {error:#}"));
    format!("{list:5} {rule:32}  {source}{}", problem.unwrap_or_default())
}

fn allow(rule: &str, launch: &Launch) -> Result<String> {
    policy::check_rule(rule)?;
    let project = policy::project_of(&launch.dir, &launch.env);
    store::remember(&launch.env, &project, &[rule.into()])?;
    Ok(format!("New sessions in {} allow {}.", project.display(), code_span(rule)))
}

fn remove(rule: &str, launch: &Launch) -> Result<String> {
    let project = policy::project_of(&launch.dir, &launch.env);
    store::remembered_rules(&launch.env).change(&project, |entry| {
        let mut rules = entry.take().unwrap_or_default();
        if rules.extract_if(.., |known| known == rule).count() == 0 {
            bail!(
                "{} is not remembered for this project; `kit permissions` shows which file each \
                 rule is in",
                code_span(rule)
            );
        }
        *entry = Some(rules).filter(|rules| !rules.is_empty());
        Ok(())
    })?;
    Ok(format!("Removed {}.", code_span(rule)))
}

fn check(tool: &str, subject: String, launch: &Launch) -> Result<String> {
    let config = project::config(launch)?;
    let workspace = project::workspace(launch, launch.env.cache_dir());
    let access = match tool {
        "read" => Access::Read(policy::resolve(&workspace, subject)?),
        "edit" => Access::Edit(policy::resolve(&workspace, subject)?),
        "fetch" => Access::Fetch(subject.parse().context("give a whole URL, with its https://")?),
        "subagent" => Access::Subagent(subject),
        _ => Access::Shell(subject),
    };
    let policy = Policy::new(workspace, &config)?;
    let sandbox = config.settings.sandbox;
    let lines = Approval::value_variants().iter().map(|&approval| {
        let verdict = policy.judge(Mode { approval, sandbox }, tool, &access);
        format!("{:10} {}", name_of(approval), describe(&verdict))
    });
    Ok(lines.collect::<Vec<_>>().join("\n"))
}

fn describe(verdict: &Verdict) -> String {
    let mut sentences = vec![verdict.to_string()];
    sentences.extend(verdict.reason().map(String::from));
    if let Verdict::Ask { rules, .. } = verdict
        && !rules.is_empty()
    {
        let rules: Vec<_> = rules.iter().map(|rule| code_span(rule)).collect();
        sentences.push(format!("\"Always\" records {}.", rules.join(", ")));
    }
    sentences.join(" ")
}
