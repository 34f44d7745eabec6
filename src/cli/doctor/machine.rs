//! Checks what kit needs on this machine: programs, the sandbox, MCP servers and editors.

use anyhow::Result;
use clap::ValueEnum;

use super::Finding;
use crate::cli::mcp;
use crate::cli::programs::is_installed;
use crate::cli::project::workspace;
use crate::cli::setup::Editor;
use crate::config::{Config, Sandbox};
use crate::protocol::Launch;
use crate::workspace::process::{Confinement, Processes};

pub async fn commands(config: &Config, launch: &Launch) -> Result<Vec<Finding>> {
    let storage = tempfile::tempdir()?;
    let processes = Processes::new(workspace(launch, storage.path().into()), Box::new(drop));
    processes.configure(&config.settings, &[]);
    let sandbox = match config.settings.sandbox {
        Sandbox::Off => Finding::Note("the sandbox is off".into()),
        mode => {
            let confinement = Confinement::Workspace { online: mode == Sandbox::Online };
            match processes.prepare_sandbox(confinement).await {
                Ok(None) => Finding::Good("the sandbox works".into()),
                Ok(Some(gaps)) => Finding::Note(gaps),
                Err(error) => Finding::Warning(format!(
                    "{error:#}. Commands need approval; in a disposable container, use --sandbox off"
                )),
            }
        }
    };
    processes.shut_down().await;
    let programs = [
        ("bash", Finding::Warning("bash is not on PATH; install it".into())),
        ("git", Finding::Warning("git is not on PATH; install it".into())),
        ("gh", Finding::Note("gh is not on PATH; /share needs it".into())),
    ];
    let missing = programs.into_iter().filter(|(name, _)| !is_installed(name, launch));
    Ok(missing.map(|(_, finding)| finding).chain([sandbox]).collect())
}

/// kit works without its MCP servers, so a broken one is only a warning.
pub async fn mcp_servers(launch: &Launch, offline: bool) -> Result<Vec<Finding>> {
    let warnings = parking_lot::Mutex::new(Vec::new());
    let (config, entries) = mcp::load(launch, &|it| warnings.lock().push(Finding::Warning(it)))?;
    let mut findings = warnings.into_inner();
    let failed = |name: &str, cause: &str| {
        Finding::Warning(format!("{name}: {cause}; fix it, or run `kit mcp remove {name}`"))
    };
    if entries.is_empty() {
        findings.push(Finding::Note("no servers".into()));
    } else if offline {
        findings.extend(entries.iter().map(|entry| match &entry.server {
            Ok(_) => Finding::Note(format!("{}: not tried", entry.name)),
            Err(error) => failed(&entry.name, &format!("{error:#}")),
        }));
    } else {
        let (reports, _) = mcp::try_servers(entries, config, launch).await;
        findings.extend(reports.iter().map(|report| match &report.state {
            Ok(state) => Finding::Good(format!("{}: {state}", report.name)),
            Err(cause) => failed(&report.name, cause),
        }));
    }
    Ok(findings)
}

pub fn editors(launch: &Launch) -> Vec<Finding> {
    let examine = |editor: &Editor| {
        let (name, file) = (editor.name(), editor.settings_file(&launch.env));
        let setup = format!("`kit setup {}`", editor.to_possible_value()?.get_name());
        Some(match editor.configured_command(&launch.env) {
            Ok(Some(command)) if is_installed(&command, launch) => {
                Finding::Good(format!("{name} starts {command}"))
            }
            Ok(Some(command)) => {
                Finding::Warning(format!("{name} starts {command}, which is gone; run {setup}"))
            }
            Ok(None) if file.parent()?.is_dir() => {
                Finding::Note(format!("{name} does not have kit; {setup} adds it"))
            }
            Ok(None) => return None,
            Err(error) => Finding::Warning(format!("{}: {error:#}", file.display())),
        })
    };
    let mut findings: Vec<_> = Editor::value_variants().iter().filter_map(examine).collect();
    if findings.is_empty() {
        findings.push(Finding::Note("no settings of Zed, JetBrains or VS Code were found".into()));
    }
    findings
}
