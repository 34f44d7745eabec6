//! The stored sign-in of a remote server, which rmcp uses and refreshes.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use reqwest::redirect::Policy;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, CredentialRefreshGuard, CredentialStore,
    InMemoryCredentialStore, OAuthClientConfig, OAuthHttpClient, OAuthHttpClientFuture,
    OAuthHttpRedirectPolicy, OAuthHttpRequest, StoredCredentials, WWWAuthenticateParams,
};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::base::http::{Network, is_loopback, read_body};
use crate::base::{Environment, files};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_RESPONSE: usize = 1 << 20;

#[derive(Serialize, Deserialize)]
pub struct SignIn {
    pub credentials: StoredCredentials,
    pub client_secret: Option<String>,
    /// The `WWW-Authenticate` header that led to it, which may be the only pointer to its issuer.
    pub challenge: Option<String>,
    /// Scopes that the server has asked for since, for the next sign-in to request.
    #[serde(default)]
    pub wanted_scopes: Vec<String>,
}

impl SignIn {
    pub fn scopes(self) -> Vec<String> {
        [self.credentials.granted_scopes, self.wanted_scopes].concat()
    }
}

/// One private file for each address, so that no token reaches another server of the same name.
#[derive(Clone)]
pub struct Store(PathBuf);

impl Store {
    pub fn new(env: &Environment, url: &Url) -> Self {
        let name = format!("{:.32}.json", files::digest(url.as_str().as_bytes()));
        Self(env.credentials_dir().join("mcp").join(name))
    }

    /// A damaged file counts as none: the next sign-in replaces it.
    pub fn read(&self) -> Result<Option<SignIn>> {
        Ok(files::read_text(&self.0)?.and_then(|json| serde_json::from_str(&json).ok()))
    }

    pub fn write(&self, sign_in: &SignIn) -> Result<()> {
        files::write_private(&self.0, serde_json::to_vec(sign_in)?)
    }

    pub fn forget(&self) -> Result<()> {
        match std::fs::remove_file(&self.0) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
            removed => removed.with_context(|| format!("cannot remove {}", self.0.display())),
        }
    }

    fn change(&self, change: impl FnOnce(&mut SignIn)) -> Result<()> {
        let Some(mut sign_in) = self.read()? else { return Ok(()) };
        change(&mut sign_in);
        self.write(&sign_in)
    }
}

#[async_trait]
impl CredentialStore for Store {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(self.read().map_err(store_error)?.map(|sign_in| sign_in.credentials))
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        self.change(|sign_in| sign_in.credentials = credentials).map_err(store_error)
    }

    /// rmcp asks for this when it finds another issuer, which a passing outage can cause.
    async fn clear(&self) -> Result<(), AuthError> {
        Ok(())
    }

    /// A refresh token may be good for one use, so sessions take turns.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let path = self.0.clone();
        let lock = tokio::task::spawn_blocking(move || files::lock(&path)).await;
        let lock = lock.map_err(anyhow::Error::from).flatten().map_err(store_error)?;
        Ok(Some(CredentialRefreshGuard::new(lock)))
    }
}

fn store_error(error: anyhow::Error) -> AuthError {
    AuthError::CredentialStoreError(format!("{error:#}"))
}

pub async fn manager(network: &Network, url: &Url) -> Result<AuthorizationManager> {
    let client = Arc::new(Client(network.clone()));
    Ok(AuthorizationManager::new_with_oauth_http_client(url.clone(), client).await?)
}

/// Refuses an endpoint to which tokens and secrets would travel in the clear.
pub fn ensure_encrypted(endpoint: &str) -> Result<()> {
    let endpoint = Url::parse(endpoint).context("its sign-in address is no URL")?;
    let is_private = endpoint.scheme() == "https" || is_loopback(&endpoint);
    ensure!(is_private, "its sign-in address {endpoint} is not encrypted");
    Ok(())
}

/// A manager that uses and refreshes the server's stored tokens, if there are any.
pub async fn resume(network: &Network, url: &Url) -> Result<AuthorizationManager> {
    let mut manager = manager(network, url).await?;
    let store = Store::new(&network.env, url);
    let Some(sign_in) = store.read()? else { return Ok(manager) };
    let found = manager.resolve_metadata_from_challenge(sign_in.challenge.as_deref()).await;
    manager.set_metadata(found.context("cannot resume its sign-in")?.metadata);
    manager.set_credential_store(store);
    if !manager.initialize_from_store().await? {
        manager.set_credential_store(InMemoryCredentialStore::new());
    } else if let Some(secret) = sign_in.client_secret {
        let client = OAuthClientConfig::new(sign_in.credentials.client_id, url.as_str());
        manager.configure_client(client.with_client_secret(secret))?;
    }
    Ok(manager)
}

/// Remembers the scopes that a refusal asked for beyond those granted.
pub fn remember_wanted_scopes(env: &Environment, url: &Url, challenge: &str) {
    let params = WWWAuthenticateParams::parse(challenge, url);
    if let Some(scopes) = params.scope.as_ref().filter(|_| params.is_insufficient_scope()) {
        let scopes = scopes.split_whitespace().map(String::from).collect();
        let store = Store::new(env, url);
        tokio::task::spawn_blocking(move || {
            let _lock = files::lock(&store.0)?;
            store.change(|sign_in| sign_in.wanted_scopes = scopes)
        });
    }
}

/// Sends rmcp's OAuth requests through the user's proxy and certificates.
struct Client(Network);

impl OAuthHttpClient for Client {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move {
            let may_redirect = request.redirect_policy == OAuthHttpRedirectPolicy::Follow;
            let mut request = reqwest::Request::try_from(request.request)?;
            *request.timeout_mut() = Some(REQUEST_TIMEOUT);
            let (network, url) = (self.0.clone(), request.url().clone());
            let build = move || -> Result<_> {
                let builder = network.builder(&url)?;
                Ok(if may_redirect { builder } else { builder.redirect(Policy::none()) }.build()?)
            };
            let client = tokio::task::spawn_blocking(build).await??;
            let response = client.execute(request).await?;
            let mut answer = http::Response::new(Vec::new());
            *answer.status_mut() = response.status();
            *answer.headers_mut() = response.headers().clone();
            *answer.body_mut() = read_body(response, MAX_RESPONSE).await?;
            Ok(answer)
        })
    }
}
