//! Signing in to a remote server through the browser.

use anyhow::{Context, Result, bail, ensure};
use rmcp::transport::auth::{CredentialStore, InMemoryCredentialStore, OAuthClientConfig};
use url::Url;

use super::ClientContext;
use super::connection::Connection;
use super::failure::Unauthorized;
use super::handshake::Handshake;
use super::oauth::{self, SignIn, Store};
use crate::base::Environment;
use crate::base::callback::Callback;
use crate::config::{McpGrant, McpServer, McpTransport};

/// `show` is given the page for the user to visit. An earlier sign-in stays until this one is done.
pub async fn sign_in(
    name: &str,
    server: &McpServer,
    context: &ClientContext,
    show: &dyn Fn(&Url),
) -> Result<()> {
    let McpTransport::Remote { url, .. } = &server.transport else {
        bail!("only a remote server has a sign-in; give a local one its keys in `environment`");
    };
    ensure!(
        server.oauth.grant == McpGrant::AuthorizationCode,
        "with client credentials, kit gets its token by itself; `kit mcp list` tries that"
    );
    let store = Store::new(&context.network.env, url);
    let earlier = store.read()?;
    let handshake = Handshake { name, config: server, context };
    let challenge = match try_server(handshake).await.map_err(|error| error.downcast()) {
        Err(Ok(Unauthorized { challenge })) => Some(challenge),
        Err(Err(error)) if earlier.is_none() => return Err(error),
        _ => earlier.as_ref().and_then(|earlier| earlier.challenge.clone()),
    };

    let mut manager = oauth::manager(&context.network, url).await?;
    let tokens = InMemoryCredentialStore::new();
    manager.set_credential_store(tokens.clone());
    let found = manager.resolve_metadata_from_challenge(challenge.as_deref()).await?;
    ensure!(challenge.is_some() || found.source.is_discovered(), "it asks for no sign-in");
    oauth::ensure_encrypted(&found.metadata.authorization_endpoint)?;
    oauth::ensure_encrypted(&found.metadata.token_endpoint)?;
    manager.set_metadata(found.metadata);

    let mut scopes = server.oauth.scopes.clone();
    if scopes.is_empty() {
        scopes = manager.select_initial_scopes(&[]).await;
        scopes.extend(earlier.into_iter().flat_map(SignIn::scopes));
        scopes.sort();
        scopes.dedup();
    }
    let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();

    let callback = Callback::listen(server.oauth.callback_port.unwrap_or(0), "/callback").await?;
    let client = match &server.oauth.client_id {
        Some(id) => {
            let mut client = OAuthClientConfig::new(id, callback.url().as_str());
            client.client_secret = server.oauth.client_secret.clone();
            manager.configure_client(client.clone())?;
            client
        }
        None => manager.register_client("kit", callback.url().as_str(), &scopes).await.context(
            "it did not register kit as a client; register one, and set its `oauth.clientId`",
        )?,
    };

    let page = Url::parse(&manager.get_authorization_url(&scopes).await?)?;
    let (_, state) = page.query_pairs().find(|(key, _)| key == "state").unwrap_or_default();
    show(&page);
    let reply = callback.wait(Some(&state)).await?;
    let [code, issuer] = ["code", "iss"].map(|key| reply.get(key).map(String::as_str));
    manager.exchange_code_for_token_with_issuer(code.unwrap_or_default(), &state, issuer).await?;
    let credentials = tokens.load().await?.context("it gave no token")?;
    let client_secret = client.client_secret;
    store.write(&SignIn { credentials, client_secret, challenge, wanted_scopes: vec![] })
}

/// Deletes the stored tokens.
pub fn forget(server: &McpServer, env: &Environment) -> Result<()> {
    match &server.transport {
        McpTransport::Remote { url, .. } => Store::new(env, url).forget(),
        _ => Ok(()),
    }
}

/// Provokes the refusal that says where to sign in. Some servers refuse only after the handshake.
async fn try_server(handshake: Handshake<'_>) -> Result<()> {
    let service = handshake.run().await?;
    Connection::new(&service).list("tools", 1).await.map(drop)
}
