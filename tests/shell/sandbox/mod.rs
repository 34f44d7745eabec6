//! Each protection, on each Linux back end that claims it. Lesser systems are made by denying kit
//! some system calls, so these tests need a machine with both user namespaces and Landlock.

mod files;
mod git;
mod reach;

use std::os::unix::process::CommandExt;
use std::process::Command;

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use super::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum System {
    Full,
    WithoutLandlock,
    WithoutNamespaces,
    WithNeither,
}

const EVERY_SANDBOX: [System; 3] =
    [System::Full, System::WithoutLandlock, System::WithoutNamespaces];
const NAMESPACES: [System; 2] = [System::Full, System::WithoutLandlock];

impl System {
    fn command(self, rig: &Rig, arguments: &[&str]) -> Command {
        let (namespaces, landlock) = (libc::SYS_unshare, libc::SYS_landlock_create_ruleset);
        let denied = match self {
            Self::Full => return rig.command(arguments),
            Self::WithoutLandlock => vec![landlock],
            Self::WithoutNamespaces => vec![namespaces],
            Self::WithNeither => vec![namespaces, landlock],
        };
        let rules = denied.into_iter().map(|call| (call, Vec::new())).collect();
        let (refuse, processor) =
            (SeccompAction::Errno(libc::EPERM as u32), std::env::consts::ARCH);
        let filter =
            SeccompFilter::new(rules, SeccompAction::Allow, refuse, processor.try_into().unwrap());
        let filter = BpfProgram::try_from(filter.unwrap()).unwrap();
        let mut command = rig.command(arguments);
        // SAFETY: it only makes system calls.
        unsafe {
            command
                .pre_exec(move || seccompiler::apply_filter(&filter).map_err(std::io::Error::other))
        };
        command
    }

    fn session(self, rig: &Rig, flags: &[&str]) -> Session {
        println!("on {self:?}");
        let flags =
            if flags.contains(&"--approval") { flags.into() } else { [SANDBOXED, flags].concat() };
        let mut client = Client::spawn(self.command(rig, &["acp"]).args(flags)).unwrap();
        client.request("initialize", json!({"protocolVersion": 1})).unwrap();
        Session::open(rig, client, "session/new", json!({})).unwrap()
    }
}

#[track_caller]
fn passes(session: &mut Session, command: &str) {
    let output = sh(session, &format!("set -e; {command}"));
    assert!(!output.contains("[The command "), "`{command}` failed:\n{output}");
}

#[track_caller]
fn fails(session: &mut Session, command: &str) -> String {
    let output = sh(session, command);
    assert!(output.contains("[The command exited"), "`{command}` passed:\n{output}");
    assert!(!output.contains("command not found"), "{output}");
    output
}

/// As the user would, outside the sandbox.
fn outside(rig: &Rig, command: &str) {
    let mut shell = Command::new("sh");
    shell.args(["-ec", command]).current_dir(&rig.cwd).env_clear().envs(rig.env.iter().cloned());
    assert!(shell.status().unwrap().success());
}

#[test]
fn gaps_are_told_once() {
    let rig = Rig::new();
    let mut session = System::WithoutNamespaces.session(&rig, &[]);
    sh(&mut session, "true");
    sh(&mut session, "true");
    assert_eq!(session.everything().text().matches("only Landlock").count(), 1);
}

#[test]
fn with_no_sandbox_a_command_asks_or_is_refused() {
    let rig = Rig::new();
    let mut session = System::WithNeither.session(&rig, &[]);
    session.client.editor.answers.push_back("reject_once");
    rig.model.say([calling("touch ran")]);
    rig.model.otherwise(|_| Reply::text("Done."));
    assert_eq!(session.prompt("go").questions().len(), 1);
    rig.model.say([calling("touch ran")]);
    let mut one_shot = System::WithNeither.command(&rig, &["-p", "go"]);
    let run = one_shot.stdin(std::process::Stdio::null()).output().unwrap();
    assert_eq!(run.status.code(), Some(2));
    assert_has(String::from_utf8_lossy(&run.stderr), "--sandbox");
    assert!(!rig.path("ran").exists());
}

#[test]
fn an_approved_command_is_not_confined() {
    let rig = Rig::new();
    passes(&mut rig.session(&["--approval", "ask"]), "touch ~/made");
}
