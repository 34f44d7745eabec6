//! Downloads a page. The policy checks each redirect, and each address that a name resolves to.

use std::time::Duration;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use reqwest::header::{ACCEPT, CONTENT_ENCODING, CONTENT_TYPE, HeaderName, LOCATION};
use reqwest::{Response, redirect};
use url::Url;

use super::Format;
use super::page::Page;
use crate::base::http;
use crate::tools::Context;
use crate::workspace::files::offload;

pub const MAX_BYTES: usize = 16 << 20;
const MAX_REDIRECTS: usize = 10;
const TIMEOUT: Duration = Duration::from_secs(60);

pub fn is_web(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

pub async fn get(url: Url, format: Format, context: &Context) -> Result<Page> {
    let late = || format!("The page did not arrive within {} seconds", TIMEOUT.as_secs());
    tokio::time::timeout(TIMEOUT, follow_redirects(url, format, context))
        .await
        .ok()
        .with_context(late)?
}

async fn follow_redirects(mut url: Url, format: Format, context: &Context) -> Result<Page> {
    for _ in 0..=MAX_REDIRECTS {
        let response =
            request(&url, format, context).await.with_context(|| format!("Cannot fetch {url}"))?;
        let location = header(&response, LOCATION).filter(|_| response.status().is_redirection());
        let Some(location) = location else { return receive(url, response).await };
        let next = url.join(&location).ok().filter(is_web);
        let next = next.with_context(|| format!("{url} redirects to no web address."))?;
        let checked = context.policy.check_redirect(context.mode, &url, &next);
        checked.map_err(|why| anyhow!("{url} redirects to {next}. {why}"))?;
        url = next;
    }
    bail!("The page redirects more than {MAX_REDIRECTS} times.")
}

async fn request(url: &Url, format: Format, context: &Context) -> Result<Response> {
    let target = url.clone();
    let found = offload(move || Ok(target.socket_addrs(|| None)?)).await;
    let judged = found.as_deref().unwrap_or_default();
    for address in judged {
        context.policy.check_address(url, address.ip())?;
    }
    // The client is pinned to the checked addresses, since a second lookup could give others. A
    // name with no address here is left to a proxy, if there is one.
    let (network, target, pinned) = (context.network.clone(), url.clone(), judged.to_vec());
    let client = offload(move || {
        let builder = network.builder(&target)?.redirect(redirect::Policy::none());
        Ok(builder.resolve_to_addrs(target.host_str().unwrap_or_default(), &pinned).build()?)
    });
    let accepted = match format {
        Format::Html => "text/html, */*;q=0.8",
        _ => "text/markdown, application/json;q=0.9, text/html;q=0.9, */*;q=0.8",
    };
    let sent = client.await?.get(url.clone()).header(ACCEPT, accepted).send().await;
    sent.map_err(|error| found.err().unwrap_or_else(|| error.without_url().into()))
}

async fn receive(url: Url, response: Response) -> Result<Page> {
    ensure!(
        response.content_length().is_none_or(|length| length <= MAX_BYTES as u64),
        "The page is larger than the limit of {} MiB.",
        MAX_BYTES >> 20
    );
    let (status, content_type) = (response.status(), header(&response, CONTENT_TYPE));
    let is_gzipped = header(&response, CONTENT_ENCODING).is_some_and(|it| it.contains("gzip"));
    let body = http::read_body(response, MAX_BYTES).await;
    let body = body.with_context(|| format!("Cannot fetch {url}"))?;
    let content_type = content_type.unwrap_or_default().to_lowercase();
    Ok(Page { url, status, content_type, is_gzipped, body })
}

fn header(response: &Response, name: HeaderName) -> Option<String> {
    Some(String::from_utf8_lossy(response.headers().get(name)?.as_bytes()).into_owned())
}
