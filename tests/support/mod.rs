//! A scratch home and project, a scripted model, and the real `kit` between them.

mod isolated;
mod session;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub use conformance::testing::{assert_has, seeded, seeded_cases};
pub use conformance::{Client, Reply, ScriptedModel};
pub use isolated::isolated;
pub use serde_json::{Value, json};
pub use session::{Session, Turn};
use tempfile::TempDir;

pub const KIT: &str = env!("CARGO_BIN_EXE_kit");
pub const KEY: &str = "sk-scripted-0123456789abcdef";

pub struct Rig {
    pub model: ScriptedModel,
    /// Holds `home`, `cwd` and `tmp`. It is not under /tmp, which the sandbox may write to.
    pub root: PathBuf,
    pub home: PathBuf,
    pub cwd: PathBuf,
    /// All of kit's environment.
    pub env: Vec<(String, String)>,
    /// The client's capabilities.
    pub offers: Value,
    _folder: TempDir,
}

/// A finished run.
#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Rig {
    /// kit finds the scripted model through `KIT_PROVIDER_URL`.
    pub fn new() -> Self {
        let rig = Self::without_model();
        let url = rig.model.url();
        rig.with_env("KIT_PROVIDER_URL", &url).with_env("KIT_PROVIDER_API_KEY", KEY)
    }

    /// With no model configured, kit looks for local servers: only prompt it in a network of its own.
    pub fn without_model() -> Self {
        let folder = tempfile::Builder::new().prefix("kit-test-").tempdir_in("/var/tmp").unwrap();
        let root = folder.path().canonicalize().unwrap();
        let [home, cwd, tmp] = ["home", "project", "tmp"].map(|name| root.join(name));
        [&home, &cwd, &tmp].into_iter().for_each(|folder| fs::create_dir(folder).unwrap());
        let env = [
            ("HOME", home.to_str().unwrap()),
            ("TMPDIR", tmp.to_str().unwrap()),
            ("PATH", "/usr/local/bin:/usr/bin:/bin"),
            ("LANG", "C.UTF-8"),
        ];
        let env = env.map(|(name, value)| (name.into(), value.into())).into();
        Self {
            model: ScriptedModel::start().unwrap(),
            root,
            home,
            cwd,
            env,
            offers: json!({}),
            _folder: folder,
        }
    }

    pub fn with_env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    pub fn offering(self, offers: Value) -> Self {
        Self { offers, ..self }
    }

    /// The client serves files and terminals.
    pub fn in_editor(self) -> Self {
        self.offering(
            json!({"fs": {"readTextFile": true, "writeTextFile": true}, "terminal": true}),
        )
    }

    /// `name` is in the project, or with `~/` in the home folder.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        name.as_ref()
            .strip_prefix("~")
            .map_or_else(|_| self.cwd.join(&name), |rest| self.home.join(rest))
    }

    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn read(&self, name: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn journal(&self, session_id: &str) -> PathBuf {
        self.path(format!("~/.local/share/kit/sessions/{session_id}.jsonl"))
    }

    /// `KIT_TEST_BINARY` names another kit to run, such as a release build.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(std::env::var_os("KIT_TEST_BINARY").unwrap_or(KIT.into()));
        command.args(arguments).current_dir(&self.cwd).env_clear().envs(self.env.iter().cloned());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        self.run_with_input(arguments, "")
    }

    pub fn run_with_input(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> Run {
        let mut kit = self
            .command(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        // kit may rightly exit without reading it.
        let _ = kit.stdin.take().unwrap().write_all(input.as_ref());
        let output = kit.wait_with_output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Run { code: output.status.code(), stdout, stderr }
    }

    /// `kit acp FLAGS`, initialized.
    pub fn client(&self, flags: &[&str]) -> Client {
        let mut client = Client::spawn(self.command(&["acp"]).args(flags)).unwrap();
        client
            .request("initialize", json!({"protocolVersion": 1, "clientCapabilities": self.offers}))
            .unwrap();
        client
    }

    /// A new session in a new `kit acp FLAGS`.
    pub fn session(&self, flags: &[&str]) -> Session {
        Session::open(self, self.client(flags), "session/new", json!({})).unwrap()
    }

    /// A stored session in a new `kit acp FLAGS`. Its replay is in `everything()`.
    pub fn load(&self, session_id: &str, flags: &[&str]) -> Session {
        Session::open(self, self.client(flags), "session/load", json!({"sessionId": session_id}))
            .unwrap()
    }
}

/// A rig whose model has a window of this many tokens.
pub fn rig_with_window(tokens: u64) -> Rig {
    let rig = Rig::without_model();
    // A `provider-url` keeps kit from looking for local servers.
    let config = json!({
        "model": "custom/small",
        "provider-url": rig.model.url(),
        "provider-api-key": KEY,
        "customModels": {"small": {"limit": {"context": tokens}}},
    });
    rig.write("~/.kit.json", config.to_string());
    rig
}

/// Waits for something that gives no event to wait on, such as a file or a process.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = std::time::Instant::now() + conformance::PATIENCE;
    while !holds() {
        assert!(std::time::Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
}
