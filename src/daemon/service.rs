//! Has the system start the daemon at login: a systemd user unit, or a launchd agent on macOS.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::program;
use crate::base::{Environment, files};
use crate::platform::system::USES_LAUNCHD;

const UNIT: &str = "kit.service";
const LABEL: &str = "kit.daemon";
/// The service must find the same folders and tools as the user does. No key is written to it.
const KEPT: [&str; 4] = ["PATH", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"];

/// Returns the file that it wrote.
pub fn install(env: &Environment, starts_now: bool) -> Result<PathBuf> {
    let (path, program) = (path(env), program::path()?);
    let program = program.to_str().context("kit's own path is not Unicode")?;
    let kept: Vec<_> = KEPT.into_iter().filter_map(|name| Some((name, env.get(name)?))).collect();
    let was_there = path.exists();
    let text = if USES_LAUNCHD { agent(program, &kept) } else { unit(program, &kept) };
    files::write_private(&path, text)?;
    enable(&path, starts_now).inspect_err(|_| {
        if !was_there {
            let _ = std::fs::remove_file(&path);
        }
    })?;
    Ok(path)
}

/// Also stops the daemon, if it is the service's.
pub fn remove(env: &Environment) -> Result<PathBuf> {
    let path = path(env);
    ensure!(path.exists(), "the service is not installed");
    if USES_LAUNCHD {
        manage("launchctl", &["unload", &path.to_string_lossy()])?;
    } else {
        manage("systemctl", &["--user", "disable", "--now", UNIT])?;
    }
    std::fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
    Ok(path)
}

fn path(env: &Environment) -> PathBuf {
    if USES_LAUNCHD {
        env.home().join(format!("Library/LaunchAgents/{LABEL}.plist"))
    } else {
        env.config_home().join("systemd/user").join(UNIT)
    }
}

fn enable(path: &Path, starts_now: bool) -> Result<()> {
    match (USES_LAUNCHD, starts_now) {
        (true, true) => manage("launchctl", &["load", &path.to_string_lossy()]),
        (true, false) => Ok(()),
        (false, true) => manage("systemctl", &["--user", "enable", "--now", UNIT]),
        (false, false) => manage("systemctl", &["--user", "enable", UNIT]),
    }
}

fn manage(manager: &str, arguments: &[&str]) -> Result<()> {
    const OTHERWISE: &str = "Without a service, `kit attach` starts the daemon when it is needed";
    let output = Command::new(manager).args(arguments).output();
    let output = output.ok().with_context(|| format!("cannot run {manager}. {OTHERWISE}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{manager} failed: {}\n{OTHERWISE}", complaint.trim());
    Ok(())
}

fn unit(program: &str, kept: &[(&str, &str)]) -> String {
    let quoted = |text: &str| {
        let escaped = text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
        format!("\"{}\"", escaped.replace('%', "%%"))
    };
    let variable = |(name, value): &(&str, &str)| {
        format!("Environment={}\n", quoted(&format!("{name}={value}")))
    };
    let (program, variables) = (quoted(program), kept.iter().map(variable).collect::<String>());
    // `mixed` lets the daemon end its own commands, and record that it did.
    format!(
        "[Unit]\nDescription=kit's sessions\n\n\
         [Service]\nExecStart={program} daemon\n{variables}Restart=on-failure\nKillMode=mixed\n\n\
         [Install]\nWantedBy=default.target\n"
    )
}

fn agent(program: &str, kept: &[(&str, &str)]) -> String {
    let string = |text: &str| format!("<string>{}</string>", html_escape::encode_text(text));
    let variable = |(name, value): &(&str, &str)| format!("<key>{name}</key>{}", string(value));
    let (program, variables) = (string(program), kept.iter().map(variable).collect::<String>());
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<plist version=\"1.0\"><dict>\n\
         <key>Label</key><string>{LABEL}</string>\n\
         <key>ProgramArguments</key><array>{program}<string>daemon</string></array>\n\
         <key>EnvironmentVariables</key><dict>{variables}</dict>\n\
         <key>RunAtLoad</key><true/>\n\
         <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>\n\
         </dict></plist>\n"
    )
}
