//! GitHub's REST API, for one repository.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use backon::{BackoffBuilder, ExponentialBuilder};
use reqwest::{Client, RequestBuilder};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use crate::base::http::{self, Network};
use crate::base::text;

const PUBLIC_API: &str = "https://api.github.com";
const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_RESPONSE: usize = 32 << 20;
const PAGE_SIZE: usize = 100;
const MAX_PAGES: usize = 100;

pub struct Api {
    client: Client,
    repository: Url,
    token: Option<String>,
}

impl Api {
    /// `repository` is `owner/name`.
    pub fn new(network: &Network, repository: &str, token: Option<&str>) -> Result<Self> {
        let root = network.env.get("GITHUB_API_URL").unwrap_or(PUBLIC_API);
        let root = Url::parse(root).context("GITHUB_API_URL is not an address")?;
        let repository = join_path(&root, ["repos"].into_iter().chain(repository.split('/')));
        Ok(Self { client: network.client(&root)?, repository, token: token.map(Into::into) })
    }

    /// `path` is the segments below the repository's address.
    pub async fn get<T: DeserializeOwned>(&self, path: &[String]) -> Result<T> {
        self.read(join_path(&self.repository, path)).await
    }

    /// Every page of a list.
    pub(super) async fn list<T: DeserializeOwned>(&self, path: &[String]) -> Result<Vec<T>> {
        let mut all = Vec::new();
        for page in 1..=MAX_PAGES {
            let mut url = join_path(&self.repository, path);
            url.set_query(Some(&format!("per_page={PAGE_SIZE}&page={page}")));
            let items: Vec<T> = self.read(url).await?;
            let is_last = items.len() < PAGE_SIZE;
            all.extend(items);
            if is_last {
                return Ok(all);
            }
        }
        bail!("{} is past the limit of {} entries", path.join("/"), PAGE_SIZE * MAX_PAGES)
    }

    /// Never retried: a request that seemed to fail may have posted.
    pub(super) async fn post<T: DeserializeOwned>(
        &self,
        path: &[String],
        body: Value,
    ) -> Result<T> {
        let request = self.client.post(join_path(&self.repository, path)).json(&body);
        parse(self.send(request).await?).await
    }

    async fn read<T: DeserializeOwned>(&self, url: Url) -> Result<T> {
        let mut waits =
            ExponentialBuilder::new().with_min_delay(Duration::from_millis(300)).build();
        loop {
            let sent = self.send(self.client.get(url.clone())).await;
            let is_transient = sent.as_ref().map_or(true, |it| it.status().is_server_error());
            match waits.next() {
                Some(wait) if is_transient => tokio::time::sleep(wait).await,
                _ => return parse(sent?).await,
            }
        }
    }

    async fn send(&self, mut request: RequestBuilder) -> Result<reqwest::Response> {
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        let request = request.header("accept", "application/vnd.github+json").timeout(TIMEOUT);
        request.send().await.context("cannot reach GitHub")
    }
}

async fn parse<T: DeserializeOwned>(response: reqwest::Response) -> Result<T> {
    let (status, path) = (response.status(), response.url().path().to_owned());
    let body = http::read_body(response, MAX_RESPONSE).await?;
    if !status.is_success() {
        let refusal: Value = serde_json::from_slice(&body).unwrap_or_default();
        let messages = ["/message", "/errors/0/message"].map(|at| refusal.pointer(at)?.as_str());
        let messages = messages.into_iter().flatten().collect::<Vec<_>>().join(": ");
        bail!("GitHub answered {status} to {path}. {}", text::one_line(&messages, 400));
    }
    serde_json::from_slice(&body).with_context(|| format!("cannot read GitHub's answer to {path}"))
}

fn join_path(base: &Url, segments: impl IntoIterator<Item = impl AsRef<str>>) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}
