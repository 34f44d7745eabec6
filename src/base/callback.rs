//! The loopback page that a browser sign-in returns to.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use url::Url;

use super::{Environment, text};
use crate::platform;

const TIMEOUT: Duration = Duration::from_secs(10 * 60);
const MAX_REQUEST: u64 = 64 << 10;

/// The query that the browser came back with.
pub type Parameters = BTreeMap<String, String>;

pub struct Callback {
    listener: TcpListener,
    url: Url,
}

impl Callback {
    /// Listens at `http://127.0.0.1:PORT/PATH`. Port 0 means any free one.
    pub async fn listen(port: u16, path: &str) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .await
            .with_context(|| format!("cannot listen for the sign-in on port {port}"))?;
        let mut url = Url::parse(&format!("http://{}", listener.local_addr()?))?;
        url.set_path(path);
        Ok(Self { listener, url })
    }

    /// The redirect address to give to the provider.
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// Waits for the browser. The result has a `code`; a refusal is an error. Visits to another
    /// path, or without the expected `state`, are turned away and the wait goes on.
    pub async fn wait(self, state: Option<&str>) -> Result<Parameters> {
        // Browsers open spare connections and leave them silent, so none may hold up the rest.
        let mut visits = FuturesUnordered::new();
        let mut deadline = std::pin::pin!(tokio::time::sleep(TIMEOUT));
        let parameters = loop {
            tokio::select! {
                accepted = self.listener.accept() => visits.push(self.answer(accepted?.0, state)),
                Some(visit) = visits.next() => if let Some(parameters) = visit { break parameters },
                () = &mut deadline => bail!("the browser did not come back in ten minutes; try again"),
            }
        };
        if let Some(error) = parameters.get("error") {
            let reason = parameters.get("error_description").unwrap_or(error);
            bail!("the sign-in was refused: {}", text::one_line(reason, 300));
        }
        Ok(parameters)
    }

    async fn answer(&self, mut stream: TcpStream, state: Option<&str>) -> Option<Parameters> {
        let mut lines = BufReader::new((&mut stream).take(MAX_REQUEST)).lines();
        let request = lines.next_line().await.ok()??;
        while !lines.next_line().await.ok()??.is_empty() {}

        let parameters = self.parse_request(&request, state);
        let (status, page) = match &parameters {
            None => ("400 Bad Request", "This is not the sign-in that kit is waiting for."),
            Some(found) if found.contains_key("error") => ("200 OK", "The sign-in was refused."),
            Some(_) => ("200 OK", "You can close this tab and return to kit."),
        };
        let response = format!(
            "HTTP/1.1 {status}\r\ncontent-type: text/plain\r\ncontent-length: {}\r\n\
             cache-control: no-store\r\nconnection: close\r\n\r\n{page}",
            page.len()
        );
        // The code is good even if the tab has been closed.
        let _ = stream.write_all(response.as_bytes()).await;
        parameters
    }

    /// The request's parameters, if it is the redirect that this sign-in is waiting for.
    fn parse_request(&self, request: &str, state: Option<&str>) -> Option<Parameters> {
        let (path, query) = request.strip_prefix("GET ")?.split(' ').next()?.split_once('?')?;
        let found: Parameters = form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        let is_ours = path == self.url.path()
            && state.is_none_or(|state| found.get("state").is_some_and(|sent| sent == state))
            && (found.contains_key("code") || found.contains_key("error"));
        is_ours.then_some(found)
    }
}

/// Tries to show a web page. There may be no browser, so tell the user the address as well.
pub fn open_browser(url: &Url, env: &Environment) {
    if !matches!(url.scheme(), "http" | "https") {
        return;
    }
    // Not under the process supervisor: the browser has to outlive kit.
    for command in open::commands(url.as_str()) {
        let mut command = tokio::process::Command::from(command);
        command.env_clear().envs(env.iter());
        platform::process::detach(&mut command);
        if command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().is_ok()
        {
            return;
        }
    }
}
