//! The clone that the model works in, and the commit that is made of its changes.
//!
//! Once the model has run, the clone's config and hooks may be its work. So git never again takes
//! that folder for its repository: the commit is made in a new one, which borrows the objects.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use tempfile::TempDir;

const HISTORY: &str = "--depth=50";
const SUBMODULE_MODE: &[u8] = b"160000";
const SETTINGS: [&str; 5] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "maintenance.auto=false",
    "user.name=kit-agent[bot]",
    "user.email=kit-agent[bot]@users.noreply.github.com",
];

#[async_trait]
pub trait Git: Sync {
    /// Returns what git printed. If it fails, the error holds git's own message.
    async fn run(&self, call: GitCall) -> Result<Vec<u8>>;
}

pub struct GitCall {
    pub arguments: Vec<String>,
    pub cwd: PathBuf,
    pub env: Vec<(String, String)>,
    pub input: Vec<u8>,
}

pub struct Remote<'a> {
    pub url: String,
    pub token: &'a str,
}

pub struct Checkout<'a> {
    pub folder: PathBuf,
    git: &'a dyn Git,
    remote: Remote<'a>,
    scratch: &'a Path,
    /// The commit that the work began from.
    start: String,
}

/// A commit of all that differs from the start.
pub struct Change<'a> {
    checkout: &'a Checkout<'a>,
    repository: TempDir,
    commit: String,
}

impl<'a> Checkout<'a> {
    pub async fn fetch(
        git: &'a dyn Git,
        remote: Remote<'a>,
        git_ref: &str,
        scratch: &'a Path,
    ) -> Result<Self> {
        git.run(call(scratch, &["init", "--quiet", "--template=", "work"])).await?;
        let folder = scratch.join("work");
        let fetch = call(&folder, &["fetch", "--quiet", HISTORY, "--", &remote.url, git_ref]);
        git.run(remote.authorize(fetch))
            .await
            .with_context(|| format!("cannot fetch {git_ref}"))?;
        git.run(call(&folder, &["checkout", "--quiet", "--detach", "FETCH_HEAD"])).await?;
        let start = line(git.run(call(&folder, &["rev-parse", "HEAD"])).await?);
        Ok(Self { folder, git, remote, scratch, start })
    }

    /// `None` if nothing changed. No process of the session may still be running.
    pub async fn commit(&self, subject: &str, asked_in: &str) -> Result<Option<Change<'_>>> {
        let (git, start) = (self.git, self.start.as_str());
        let repository = tempfile::tempdir_in(self.scratch)?;
        git.run(call(repository.path(), &["init", "--quiet", "--bare", "--template="])).await?;
        let objects = self.folder.join(".git/objects");
        let alternates = repository.path().join("objects/info/alternates");
        fs::write(alternates, objects.as_os_str().as_encoded_bytes())?;
        fs::write(repository.path().join("shallow"), format!("{start}\n"))?;
        let mut change = Change { checkout: self, repository, commit: String::new() };

        let tree = change.stage().await?;
        if tree == line(git.run(change.call(&["rev-parse", &format!("{start}^{{tree}}")])).await?) {
            return Ok(None);
        }
        let input = format!("{subject}\n\nAsked for in {asked_in}\n").into_bytes();
        let commit = GitCall { input, ..change.call(&["commit-tree", "-p", start, &tree]) };
        change.commit = line(git.run(commit).await?);
        Ok(Some(change))
    }
}

impl Change<'_> {
    pub async fn push(&self, branch: &str) -> Result<()> {
        let Checkout { git, remote, .. } = self.checkout;
        let refspec = format!("{}:refs/heads/{branch}", self.commit);
        let push =
            self.call(&["push", "--quiet", "--no-recurse-submodules", &remote.url, &refspec]);
        git.run(remote.authorize(push)).await.map(drop).context("cannot push")
    }

    pub async fn patch(&self) -> Result<String> {
        let Checkout { git, start, .. } = self.checkout;
        let patch = git.run(self.call(&["diff-tree", "--binary", start, &self.commit])).await?;
        Ok(String::from_utf8_lossy(&patch).into())
    }

    /// Returns the folder's tree. `git add` would enter submodules, and obey their config.
    async fn stage(&self) -> Result<String> {
        let Checkout { git, start, .. } = self.checkout;
        git.run(self.call(&["read-tree", start])).await?;
        let known = git.run(self.call(&["ls-files", "-z", "--stage"])).await?;
        let new = git.run(self.call(&["ls-files", "-z", "--others", "--exclude-standard"])).await?;
        let known = (known.split_inclusive(|byte| *byte == 0))
            .filter(|entry| !entry.starts_with(SUBMODULE_MODE))
            .filter_map(|entry| entry.splitn(2, |byte| *byte == b'\t').nth(1));
        let new = new.split_inclusive(|byte| *byte == 0).filter(|path| !path.ends_with(b"/\0"));
        let input = known.chain(new).flatten().copied().collect();
        let update =
            self.call(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"]);
        git.run(GitCall { input, ..update }).await?;
        Ok(line(git.run(self.call(&["write-tree"])).await?))
    }

    fn call(&self, arguments: &[&str]) -> GitCall {
        let folder = self.checkout.folder.as_path();
        let places = [("GIT_DIR", self.repository.path()), ("GIT_WORK_TREE", folder)];
        let mut call = call(folder, arguments);
        call.env.extend(places.map(|(name, path)| (name.into(), path.display().to_string())));
        call
    }
}

impl Remote<'_> {
    /// The token travels in this one process's environment, and never in a file or an argument.
    fn authorize(&self, mut call: GitCall) -> GitCall {
        let credentials = BASE64_STANDARD.encode(format!("x-access-token:{}", self.token));
        call.env.extend([
            ("GIT_CONFIG_COUNT".into(), "1".into()),
            ("GIT_CONFIG_KEY_0".into(), format!("http.{}.extraHeader", self.url)),
            ("GIT_CONFIG_VALUE_0".into(), format!("Authorization: Basic {credentials}")),
        ]);
        call
    }
}

/// `actions/checkout` leaves the token in git's config, which the model's commands could read.
pub async fn refuse_stored_token(git: &dyn Git, folder: &Path, token: &str) -> Result<()> {
    let config = line(git.run(call(folder, &["config", "--list"])).await?);
    ensure!(
        !config.contains(token) && !config.to_lowercase().contains(".extraheader=authorization"),
        "git's config holds a token that the model could read; give actions/checkout \
         `persist-credentials: false`, or leave that step out"
    );
    Ok(())
}

fn call(folder: &Path, arguments: &[&str]) -> GitCall {
    let settings = SETTINGS.into_iter().flat_map(|setting| ["-c", setting]);
    GitCall {
        arguments: settings.chain(arguments.iter().copied()).map(String::from).collect(),
        cwd: folder.into(),
        env: vec![("GIT_TERMINAL_PROMPT".into(), "0".into())],
        input: Vec::new(),
    }
}

fn line(output: Vec<u8>) -> String {
    String::from_utf8_lossy(&output).trim().into()
}
