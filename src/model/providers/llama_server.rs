//! The `llama-server` behind `--local`. One serves the whole process, and ends with it.

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use futures::FutureExt;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::task::JoinHandle;
use url::Url;

use super::{Credential, Notify};
use crate::base::http::Network;
use crate::base::{Environment, text};
use crate::platform::system;
use crate::workspace::process::{self, Child, Program};

const GB: u64 = 1_000_000_000;
/// The memory that each needs, with its context and room for other work.
const MODELS: [(u64, &str); 3] = [
    (32 * GB, "unsloth/Qwen3.6-35B-A3B-GGUF"),
    (15 * GB, "unsloth/Qwen3.5-9B-GGUF"),
    (7 * GB, "unsloth/Qwen3.5-4B-GGUF"),
];
const SMALLEST_MODEL: &str = "unsloth/Qwen3.5-2B-GGUF";
const CONTEXT_VARIABLE: &str = "LLAMA_ARG_CTX_SIZE";

const POLL: Duration = Duration::from_millis(100);
const HEALTH_TIMEOUT: Duration = Duration::from_secs(2);
const BETWEEN_REPORTS: Duration = Duration::from_secs(10);
const LOG_TAIL: usize = 1500;

const HOW_TO_INSTALL: &str = "--local needs `llama-server`, which is not on the PATH. Install \
    llama.cpp with `brew install llama.cpp` or `conda install -c conda-forge llama.cpp`, or from \
    https://github.com/ggml-org/llama.cpp/releases";

static RUNNING: tokio::sync::Mutex<Option<Server>> = tokio::sync::Mutex::const_new(None);

struct Server {
    model: String,
    url: Url,
    /// Keeps other users of this machine, and web pages, from using it.
    key: String,
    child: Child,
}

pub fn model_for_this_machine() -> &'static str {
    let memory = system::memory();
    MODELS.iter().find(|(needed, _)| memory >= *needed).map_or(SMALLEST_MODEL, |(_, model)| model)
}

/// Starts serving `model`, a Hugging Face repository or a GGUF file, unless that is done already.
/// Dropping the future ends a server that is not ready yet.
pub async fn start(
    model: &str,
    env: &Environment,
    notify: Notify<'_>,
) -> Result<(Url, Credential)> {
    let mut running = RUNNING.lock().await;
    running.take_if(|server| server.child.wait().now_or_never().is_some());
    let server = match running.take() {
        Some(server) => server,
        None => Server::launch(model, env, notify).await?,
    };
    let server = running.insert(server);
    ensure!(
        server.model == model,
        "this kit already runs {}, and runs one local model at a time; start another for {model}",
        server.model
    );
    Ok((server.url.clone(), Credential::key(&server.key)))
}

impl Server {
    async fn launch(model: &str, env: &Environment, notify: Notify<'_>) -> Result<Self> {
        let source_flag = source_flag(model)?;
        let program = which::which_in_global("llama-server", env.get("PATH"))
            .ok()
            .and_then(|mut found| found.next())
            .context(HOW_TO_INSTALL)?;
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port().to_string();
        let key = uuid::Uuid::new_v4().simple().to_string();
        let usual_context = if system::memory() >= 15 * GB { "65536" } else { "32768" };
        let context = env.get(CONTEXT_VARIABLE).unwrap_or(usual_context);

        let program = program.to_string_lossy();
        let argv =
            [&program, source_flag, model, "--jinja", "--host", "127.0.0.1", "--port", &port];
        let variables = [("LLAMA_API_KEY", key.as_str()), (CONTEXT_VARIABLE, context)];
        let program = Program {
            argv: argv.map(Into::into).into(),
            env: variables.map(|(name, value)| (name.into(), value.into())).into(),
            cwd: Some("/".into()),
        };
        notify(format!("Starting llama-server with {model}."));
        let child = process::spawn(program, env).context("cannot start llama-server")?;
        let url = Url::parse(&format!("http://127.0.0.1:{port}/v1"))?;
        let mut server = Self { model: model.into(), url, key, child };
        server.wait_until_ready(env, notify).await?;
        Ok(server)
    }

    async fn wait_until_ready(&mut self, env: &Environment, notify: Notify<'_>) -> Result<()> {
        let log = Arc::default();
        let readers =
            [drain(self.child.stdout.take(), &log), drain(self.child.stderr.take(), &log)];
        let health = self.url.join("/health")?;
        let client = Network::default().client(&health)?;
        let mut download = Download::of(&self.model, env);
        loop {
            let answer = client.get(health.clone()).timeout(HEALTH_TIMEOUT).send().await;
            if answer.is_ok_and(|answer| answer.status().is_success()) {
                return Ok(());
            }
            if let Ok(status) = tokio::time::timeout(POLL, self.child.wait()).await {
                let _ = tokio::time::timeout(POLL, futures::future::join_all(readers)).await;
                let log_tail = text::printable(log.lock().trim()).into_owned();
                bail!("llama-server ended ({}) before it was ready:\n{log_tail}", status?);
            }
            download.report(notify);
        }
    }
}

fn source_flag(model: &str) -> Result<&'static str> {
    if model.to_lowercase().ends_with(".gguf") {
        let path = Path::new(model);
        ensure!(path.is_absolute(), "give the full path of {model}, or use --local={model}");
        ensure!(path.is_file(), "there is no model file {model}");
        return Ok("--model");
    }
    let is_name = |part: &str| {
        part.starts_with(char::is_alphanumeric)
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c))
    };
    ensure!(
        model.split_once('/').is_some_and(|(owner, name)| is_name(owner) && is_name(name)),
        "`{model}` is neither a .gguf file nor a Hugging Face repository (OWNER/NAME[:QUANT])"
    );
    Ok("--hf-repo")
}

/// Reads a stream for as long as it lasts, so that the server never waits, and keeps its end.
fn drain(
    stream: Option<impl AsyncRead + Unpin + Send + 'static>,
    log: &Arc<parking_lot::Mutex<String>>,
) -> JoinHandle<()> {
    let log = log.clone();
    tokio::spawn(async move {
        let Some(mut stream) = stream else { return };
        let mut chunk = Vec::with_capacity(8192);
        while let Ok(1..) = stream.read_buf(&mut chunk).await {
            let mut log = log.lock();
            log.push_str(&String::from_utf8_lossy(&chunk));
            *log = text::tail(&log, LOG_TAIL).into();
            chunk.clear();
        }
    })
}

/// llama-server draws its progress bar only on a terminal, so kit watches the files grow.
struct Download {
    folder: PathBuf,
    reported: Option<(Instant, u64)>,
}

impl Download {
    fn of(model: &str, env: &Environment) -> Self {
        let named = ["LLAMA_CACHE", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"];
        let hub = named.iter().find_map(|name| env.get(name)).map(PathBuf::from);
        let hub = hub.or_else(|| Some(Path::new(env.get("HF_HOME")?).join("hub")));
        let hub = hub.unwrap_or_else(|| env.cache_dir().with_file_name("huggingface").join("hub"));
        let repository = model.split(':').next().unwrap_or(model).replace('/', "--");
        Self { folder: hub.join(format!("models--{repository}/blobs")), reported: None }
    }

    fn report(&mut self, notify: Notify) {
        if self.reported.is_some_and(|(at, _)| at.elapsed() < BETWEEN_REPORTS) {
            return;
        }
        let files: Vec<_> = self.folder.read_dir().into_iter().flatten().flatten().collect();
        let is_partial =
            |path: PathBuf| path.extension().is_some_and(|it| it == "downloadInProgress");
        if !files.iter().any(|file| is_partial(file.path())) {
            return;
        }
        let bytes = files.iter().filter_map(|file| file.metadata().ok()).map(|it| it.len()).sum();
        let speed = self.reported.map(|(at, before)| {
            let gained = u64::saturating_sub(bytes, before) as f64;
            format!(", at {:.0} MB/s", gained / 1e6 / at.elapsed().as_secs_f64())
        });
        let gigabytes = bytes as f64 / GB as f64;
        notify(format!("Downloading: {gigabytes:.1} GB so far{}.", speed.unwrap_or_default()));
        self.reported = Some((Instant::now(), bytes));
    }
}
