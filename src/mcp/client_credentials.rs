//! The client-credentials grant: a token for kit itself, which needs no browser and is not stored.

use anyhow::{Context, Result};
use rmcp::transport::auth::{ClientCredentialsConfig, WWWAuthenticateParams};
use tokio::sync::Mutex;
use url::Url;

use super::oauth;
use crate::base::http::Network;
use crate::config::{McpGrant, McpOauth};

pub struct ClientCredentials {
    network: Network,
    url: Url,
    client: McpOauth,
    token: Mutex<Option<String>>,
}

impl ClientCredentials {
    /// `None` if the entry asks for another kind of grant.
    pub fn new(network: &Network, url: &Url, client: &McpOauth) -> Option<Self> {
        (client.grant == McpGrant::ClientCredentials).then(|| Self {
            network: network.clone(),
            url: url.clone(),
            client: client.clone(),
            token: Mutex::default(),
        })
    }

    /// `None` until the server has refused a request, and so said where to get one.
    pub async fn token(&self) -> Option<String> {
        self.token.lock().await.clone()
    }

    /// A token in place of the `refused` one, which another request may have replaced already.
    pub async fn renew(&self, refused: Option<&str>, challenge: &str) -> Result<String> {
        let mut token = self.token.lock().await;
        if let Some(newer) = token.as_deref().filter(|token| Some(*token) != refused) {
            return Ok(newer.into());
        }
        let fresh = self.fetch(challenge).await.context("it gave kit no token")?;
        Ok(token.insert(fresh).clone())
    }

    async fn fetch(&self, challenge: &str) -> Result<String> {
        let mut manager = oauth::manager(&self.network, &self.url).await?;
        let metadata = manager.resolve_metadata_from_challenge(Some(challenge)).await?.metadata;
        oauth::ensure_encrypted(&metadata.token_endpoint)?;
        manager.set_metadata(metadata);

        let McpOauth { client_id, client_secret, mut scopes, .. } = self.client.clone();
        if scopes.is_empty() {
            let wanted = WWWAuthenticateParams::parse(challenge, &self.url).scope;
            scopes.extend(wanted.unwrap_or_default().split_whitespace().map(String::from));
        }
        let client = ClientCredentialsConfig::ClientSecret {
            client_id: client_id.unwrap_or_default(),
            client_secret: client_secret.unwrap_or_default(),
            scopes,
            resource: Some(self.url.to_string()),
        };
        manager.configure_client_credentials(&client)?;
        manager.exchange_client_credentials(&client).await?;
        Ok(manager.get_access_token().await?)
    }
}
