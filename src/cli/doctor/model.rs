//! Checks that a model is chosen, that there is a key to it, and that it answers.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;

use super::Finding;
use crate::config::Config;
use crate::model::providers::{KeySource, Models};
use crate::model::{IgnoreUpdates, Message, Part, Request};

const REPLY_TIMEOUT: Duration = Duration::from_secs(60);

pub async fn check(config: &Arc<Config>, offline: bool) -> Vec<Finding> {
    let (models, mut findings) = (Models::new(config.clone()), Vec::new());
    if let Err(error) = examine(&models, config, offline, &mut findings).await {
        findings.push(Finding::failure(error));
    }
    findings
}

async fn examine(
    models: &Models,
    config: &Config,
    offline: bool,
    findings: &mut Vec<Finding>,
) -> Result<()> {
    models.accounts().check_store()?;
    let chosen = models.preferred().map(|id| models.describe(&id)).transpose()?;
    if let Some(info) = &chosen {
        // A local model is not tried, since that could mean downloading gigabytes.
        if info.provider == "local" {
            let server = which::which_in("llama-server", config.env.get("PATH"), "/").ok();
            server.context("--local needs llama-server; install llama.cpp, or add it to PATH")?;
            findings.push(Finding::Note(format!("{} is started at the first prompt", info.id())));
            return Ok(());
        }
        let key = models.accounts().status(&info.provider).ok().and_then(|status| status.key);
        if let Some(source) = key {
            let place = match source {
                KeySource::Stored => "a stored key".into(),
                KeySource::SignedIn => "a sign-in".into(),
                KeySource::Variable(name) => format!("a key in {name}"),
            };
            findings.push(Finding::Good(format!("{} has {place}", info.provider)));
        }
    }
    if !offline {
        return send_test_request(models, findings).await;
    }
    let id = chosen.map(|info| info.id()).context(
        "no model is configured. Run `kit auth login`, or leave out --offline to look for a local \
         server",
    )?;
    ensure!(
        models.usable().iter().any(|usable| usable.id() == id),
        "{id} has no key or address. Run `kit auth login`, or give --provider-url"
    );
    findings.push(Finding::Note(format!("{id} is configured, and was not tried")));
    Ok(())
}

/// One real request shows what no listing can: that the key, the name and the wire all fit.
async fn send_test_request(models: &Models, findings: &mut Vec<Finding>) -> Result<()> {
    let notices = Mutex::new(Vec::new());
    let resolved = models.resolve(None, None, &|notice| notices.lock().push(notice)).await;
    findings.extend(notices.into_inner().into_iter().map(Finding::Note));
    let mut model = resolved?;
    model.options.max_retries = 0;
    let (id, origin) = (model.info.id(), model.endpoint.url.origin().ascii_serialization());

    let messages = [Message::User([Part::Text("Reply with the word OK.".into())].into())];
    let request =
        Request { system: "Be brief.", tools: &[], messages: &messages, cache_key: "doctor" };
    let started = Instant::now();
    let replied =
        tokio::time::timeout(REPLY_TIMEOUT, model.complete(&request, &mut IgnoreUpdates)).await;
    let silent = || format!("{id} did not answer in a minute; check the server at {origin}");
    replied.ok().with_context(silent)??;
    let seconds = started.elapsed().as_secs_f64();
    findings.push(Finding::Good(format!("{id} answered from {origin} in {seconds:.1} s")));
    Ok(())
}
