//! `kit hooks`: create, list and check the hook files.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};

use super::project::{Project, UNTRUSTED};
use crate::base::text;
use crate::client::console::print;
use crate::customize::hooks;
use crate::protocol::Launch;

const EXAMPLE: &str = r#"# Commands that kit runs at set points. Each gets the event as JSON on stdin.
# Exit code 2 blocks, with stderr as the reason. Check this file with `kit hooks validate`.
#
# Events: SessionStart, UserPromptSubmit, PreToolUse, PostToolUse, Stop, SubagentStop,
# Notification, PreCompact, SessionEnd
hooks:
#  PreToolUse:
#    - matcher: shell
#      hooks:
#        - command: if grep -q 'git push'; then echo 'Leave pushing to me.' >&2; exit 2; fi
#          timeout: 5
#  PostToolUse:
#    - matcher: edit|write
#      hooks:
#        - command: cargo fmt
"#;

#[derive(Default, clap::Subcommand)]
pub enum Action {
    /// Write an example .kit/hooks.yml
    Init {
        /// Write your own file, for every project, instead
        #[arg(long)]
        user: bool,
    },
    /// Show the hooks, in the order that they run
    #[default]
    List,
    /// Check the hook files, and fail if one has a mistake
    Validate,
}

pub fn run(action: Option<Action>, launch: Launch) -> Result<ExitCode> {
    let project = Project::here(&launch)?;
    let folders = [project.root.join(".kit"), launch.env.config_dir()];
    let action = action.unwrap_or_default();
    if let Action::Init { user } = action {
        let [projects, users] = folders;
        let at_home = project.own_root(&launch.env).is_none();
        return init(if user || at_home { users } else { projects });
    }

    let (mut problems, mut count) = (Vec::new(), 0);
    for (folder, is_active) in folders.iter().zip([project.is_trusted(), true]) {
        let Some(path) = hooks::file_in(folder) else { continue };
        let found = hooks::read(&path, &mut problems).hooks;
        count += found.len();
        if matches!(action, Action::List) {
            print(format!("{}{}", path.display(), if is_active { "" } else { UNTRUSTED }))?;
            for hook in found {
                let (event, matcher) = (format!("{:?}", hook.event), hook.matcher.to_string());
                let command = hook.command.trim().replace('\n', "\n      ");
                print(format!("  {event:<17} {matcher:<12} {command}  ({:?})", hook.timeout))?;
            }
        }
    }
    problems.iter().try_for_each(print)?;
    print(format!("{}, {}", text::count(count, "hook"), text::count(problems.len(), "problem")))?;
    let failed = matches!(action, Action::Validate) && !problems.is_empty();
    Ok(u8::from(failed).into())
}

fn init(folder: PathBuf) -> Result<ExitCode> {
    if let Some(existing) = hooks::file_in(&folder) {
        bail!(
            "{} exists already; edit it, and check it with `kit hooks validate`",
            existing.display()
        );
    }
    let path = folder.join("hooks.yml");
    fs::create_dir_all(&folder)
        .and_then(|()| File::create_new(&path)?.write_all(EXAMPLE.as_bytes()))
        .with_context(|| format!("cannot write {}", path.display()))?;
    print(format!("Wrote {}. Its examples are commented out.", path.display()))?;
    Ok(ExitCode::SUCCESS)
}
