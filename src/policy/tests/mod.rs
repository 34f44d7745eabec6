mod fuzz;
mod generated;
mod verdicts;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::config::{Approval, Config, Sandbox};
use crate::policy::{Access, Mode, Policy, Verdict};
use crate::protocol::Launch;
use crate::workspace::{NoEditor, Workspace};

const ASK: Mode = Mode { approval: Approval::Ask, sandbox: Sandbox::Offline };
const AUTO_EDIT: Mode = Mode { approval: Approval::AutoEdit, ..ASK };
const AUTO: Mode = Mode { approval: Approval::Auto, ..ASK };

/// A policy by itself, for tables of cases too long to put to the binary one by one.
struct Fixture {
    policy: Policy,
    workspace: Arc<Workspace>,
    _folder: TempDir,
}

impl Fixture {
    fn new(permissions: Value) -> Self {
        Self::with(permissions, |_| {})
    }

    /// `prepare` is given the project's folder, before any rule is read.
    fn with(permissions: Value, prepare: impl FnOnce(&Path)) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let [home, cwd] =
            ["home", "project"].map(|name| folder.path().canonicalize().unwrap().join(name));
        fs::create_dir_all(cwd.join(".git")).unwrap();
        prepare(&cwd);
        let flags = json!({"permissions": permissions}).as_object().unwrap().clone();
        let env = [("HOME", home.to_str().unwrap())].into_iter().collect();
        let launch = Launch { flags, env, dir: cwd.clone(), ..Launch::default() };
        let workspace = Arc::new(Workspace {
            cwd,
            additional_directories: Vec::new(),
            storage: launch.env.data_dir().join("sessions/this"),
            env: launch.env.clone(),
            editor: Arc::new(NoEditor),
        });
        let policy = Policy::new(workspace.clone(), &Config::load(&launch).unwrap()).unwrap();
        Self { policy, workspace, _folder: folder }
    }

    fn path(&self, path: &str) -> PathBuf {
        crate::policy::resolve(&self.workspace, path).unwrap()
    }

    fn judge(&self, mode: Mode, tool: &str, subject: &str) -> Verdict {
        let access = match tool {
            "shell" => Access::Shell(subject.into()),
            "read" => Access::Read(self.path(subject)),
            "edit" => Access::Edit(self.path(subject)),
            "fetch" => Access::Fetch(subject.parse().unwrap()),
            _ => Access::External,
        };
        self.policy.judge(mode, tool, &access)
    }

    /// `expected` is `runs`, `asks` or `refused`.
    #[track_caller]
    fn expect(&self, mode: Mode, tool: &str, expected: &str, subjects: &[&str]) {
        let verdicts = subjects.iter().map(|subject| (subject, self.judge(mode, tool, subject)));
        let is_expected = |verdict: &Verdict| match verdict {
            Verdict::Run(_) => expected == "runs",
            Verdict::Ask { .. } => expected == "asks",
            Verdict::Refuse { .. } => expected == "refused",
        };
        let wrong: Vec<_> = verdicts.filter(|(_, verdict)| !is_expected(verdict)).collect();
        assert!(wrong.is_empty(), "expected `{expected}`: {wrong:#?}");
    }
}
