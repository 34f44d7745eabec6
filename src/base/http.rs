//! The one HTTP setup for models, MCP, sign-in and `fetch`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use reqwest::redirect::Policy;
use reqwest::{Certificate, Client, ClientBuilder, NoProxy, Proxy, Response};
use url::{Host, Url};

use super::{Environment, files};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
pub const MAX_REDIRECTS: usize = 10;
const MAX_CA_FILE: u64 = 16 << 20;
const CA_VARIABLES: [&str; 2] = ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"];

/// What decides how a server is reached and trusted.
#[derive(Clone, Debug, Default)]
pub struct Network {
    /// The source of the proxy and certificate variables.
    pub env: Environment,
    pub skip_verify: bool,
    pub ca_file: Option<PathBuf>,
}

/// Everything in which two clients can differ, and so the key under which one is shared.
#[derive(PartialEq)]
struct ClientKey {
    proxy: Option<String>,
    no_proxy: String,
    trust: Trust,
}

#[derive(PartialEq)]
enum Trust {
    /// Plain HTTP, which is spared the time and memory that the system's certificates take.
    NoTls,
    AnyCertificate,
    SystemAndFiles(Vec<PathBuf>),
}

impl Network {
    /// A builder for a caller with needs of its own, such as a redirect policy. It suits only
    /// addresses with the scheme of `url`: to follow a redirect to another, ask again.
    pub fn builder(&self, url: &Url) -> Result<ClientBuilder> {
        self.client_key(url).builder()
    }

    /// A client that can reach `url`, shared by all who ask with the same setup. It follows no
    /// redirect to another origin, so a credential goes only where it was sent.
    pub fn client(&self, url: &Url) -> Result<Client> {
        static CLIENTS: Mutex<Vec<(ClientKey, Client)>> = Mutex::new(Vec::new());
        let key = self.client_key(url);
        if let Some((_, client)) = CLIENTS.lock().iter().find(|(known, _)| *known == key) {
            return Ok(client.clone());
        }
        let client = key.builder()?.build().context("cannot set up HTTP")?;
        CLIENTS.lock().push((key, client.clone()));
        Ok(client)
    }

    fn client_key(&self, url: &Url) -> ClientKey {
        let variable =
            |name: &str| self.env.get(name).or_else(|| self.env.get(&name.to_uppercase()));
        let proxy = variable(&format!("{}_proxy", url.scheme()))
            .or_else(|| variable("all_proxy"))
            .filter(|_| !is_loopback(url));
        let uses_tls = url.scheme() == "https" || proxy.is_some_and(|at| at.starts_with("https:"));
        let trust = if !uses_tls {
            Trust::NoTls
        } else if self.skip_verify {
            Trust::AnyCertificate
        } else {
            let named = CA_VARIABLES.iter().filter_map(|name| self.env.get(name));
            let existing = named.map(PathBuf::from).filter(|path| path.is_file());
            Trust::SystemAndFiles(existing.chain(self.ca_file.clone()).collect())
        };
        let no_proxy = variable("no_proxy").unwrap_or_default().into();
        ClientKey { proxy: proxy.map(Into::into), no_proxy, trust }
    }
}

impl ClientKey {
    fn builder(&self) -> Result<ClientBuilder> {
        // Fails only when it has been done already.
        #[expect(deprecated, reason = "ring is small, though it has no post-quantum key exchange")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut builder = Client::builder()
            .user_agent(concat!("kit/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .redirect(same_origin_redirects())
            .no_proxy();
        if let Some(address) = &self.proxy {
            let direct = format!("localhost,127.0.0.0/8,::1,{}", self.no_proxy);
            // The address may hold a password, so the error leaves it out.
            let proxy = Proxy::all(address).ok().context(
                "the proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY is not a valid address",
            )?;
            builder = builder.proxy(proxy.no_proxy(NoProxy::from_string(&direct)));
        }
        Ok(match &self.trust {
            Trust::NoTls => builder.tls_certs_only([]),
            Trust::AnyCertificate => builder.tls_danger_accept_invalid_certs(true),
            Trust::SystemAndFiles(paths) => {
                let bundles = paths.iter().map(|path| certificates(path));
                builder.tls_certs_merge(bundles.collect::<Result<Vec<_>>>()?.concat())
            }
        })
    }
}

fn certificates(path: &Path) -> Result<Vec<Certificate>> {
    let pem = files::read_up_to(path, MAX_CA_FILE)?
        .with_context(|| format!("there is no certificate file {}", path.display()))?;
    let found = Certificate::from_pem_bundle(files::decode(&pem).as_bytes()).unwrap_or_default();
    ensure!(!found.is_empty(), "{} does not hold certificates in PEM format", path.display());
    Ok(found)
}

fn same_origin_redirects() -> Policy {
    Policy::custom(|attempt| {
        let origin = attempt.url().origin();
        if attempt.previous().iter().all(|earlier| earlier.origin() == origin) {
            return Policy::limited(MAX_REDIRECTS).redirect(attempt);
        }
        let target = origin.ascii_serialization();
        attempt
            .error(format!("the server redirects to {target}; if you trust it, use that address"))
    })
}

/// Whether `url` is on this machine.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.is_loopback() || address.is_unspecified(),
        None => false,
    }
}

/// The whole body of a response, refused as soon as it passes `limit` bytes.
pub async fn read_body(mut response: Response, limit: usize) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        ensure!(
            body.len() + chunk.len() <= limit,
            "the response is larger than the limit of {} MiB",
            limit >> 20
        );
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}
