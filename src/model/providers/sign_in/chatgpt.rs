//! "Continue with ChatGPT", which lets an open-source app draw on the user's plan.

use anyhow::{Context, Result, ensure};
use oauth2::{CsrfToken, PkceCodeChallenge};
use reqwest::StatusCode;
use serde_json::Value;
use tracing::debug;
use url::Url;

use super::{Flow, StatusError, fetch_json, id_token, post, required};
use crate::base::callback::Callback;
use crate::base::http::Network;
use crate::model::providers::provider::OPENAI;
use crate::model::providers::store::{Registration, Store, StoredKey, Tokens};
use crate::model::{Failure, FailureKind};

const ISSUER: &str = "https://auth.openai.com";
const AUTHORIZE: &str = "https://auth.openai.com/api/accounts/authorize";
const TOKEN: &str = "https://auth.openai.com/api/accounts/oauth/token";
const REVOKE: &str = "https://auth.openai.com/api/accounts/oauth/revoke";
const KEY_SET: &str = "https://auth.openai.com/.well-known/jwks.json";
const RESOURCE: &str = "https://api.openai.com/v1";
const SCOPES: &str = "openid profile email offline_access resource.invoke";
const PLAN_SCOPE: &str = "chatgpt.tokens.use.direct";
/// Asks OpenAI to issue this installation an id of its own.
const UNREGISTERED_CLIENT: &str = "dynamic_agent_client";
const PREFERRED_PORT: u16 = 1455;
const CALLBACK_PATH: &str = "/auth/callback";

/// In seconds.
const DEFAULT_LIFETIME: i64 = 3600;
const RENEWAL_MARGIN: i64 = 120;

pub(super) async fn sign_in(
    flow: &Flow<'_>,
    known: Option<Registration>,
) -> Result<(StoredKey, Registration)> {
    let mut registration = known.unwrap_or_else(|| Registration {
        host_id: uuid::Uuid::new_v4().urn().to_string(),
        client_id: UNREGISTERED_CLIENT.into(),
    });
    let callback = match Callback::listen(PREFERRED_PORT, CALLBACK_PATH).await {
        Ok(callback) => callback,
        Err(_) => Callback::listen(0, CALLBACK_PATH).await?,
    };
    let redirect = callback.url().to_string();
    let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
    let [state, nonce] = [(); 2].map(|()| CsrfToken::new_random().into_secret());
    let scope = format!("{SCOPES} {PLAN_SCOPE}");
    let query = [
        ("client_id", registration.client_id.as_str()),
        ("ext_agent_host_id", &registration.host_id),
        ("response_type", "code"),
        ("redirect_uri", &redirect),
        ("resource", RESOURCE),
        ("scope", &scope),
        ("state", &state),
        ("nonce", &nonce),
        ("code_challenge", challenge.as_str()),
        ("code_challenge_method", "S256"),
    ];
    let hint =
        (registration.client_id == UNREGISTERED_CLIENT).then_some(("agent_name_hint", "kit"));
    flow.visit(&Url::parse_with_params(AUTHORIZE, query.into_iter().chain(hint))?);

    let mut returned = callback.wait(Some(&state)).await?;
    registration.client_id = returned.remove("client_id").unwrap_or(registration.client_id);
    let client_id = registration.client_id.as_str();
    let form = [
        ("grant_type", "authorization_code"),
        ("client_id", client_id),
        ("code", returned.get("code").map_or("", String::as_str)),
        ("code_verifier", verifier.secret()),
        ("redirect_uri", &redirect),
        ("resource", RESOURCE),
    ];
    let granted = fetch_json(post(&flow.network, TOKEN)?.form(&form)).await?;
    check_grant(&flow.network, &granted, client_id, &nonce).await?;
    Ok((StoredKey::Oauth(tokens(&granted, client_id)?), registration))
}

async fn check_grant(
    network: &Network,
    granted: &Value,
    audience: &str,
    nonce: &str,
) -> Result<()> {
    let url = Url::parse(KEY_SET)?;
    let keys = serde_json::from_value(fetch_json(network.client(&url)?.get(url)).await?)
        .context("the issuer's keys are not valid")?;
    let expected = id_token::Expected { issuer: ISSUER, audience, nonce };
    id_token::verify(required(granted, "id_token")?, &keys, &expected)
        .context("the ID token is not valid")?;
    // A server leaves out the scope when it grants all that was asked.
    ensure!(
        granted["scope"].as_str().is_none_or(|scope| scope.split(' ').any(|it| it == PLAN_SCOPE)),
        "kit was not allowed to use the ChatGPT plan, which must be Plus or Pro; \
         try again, or use an API key"
    );
    Ok(())
}

/// The stored access token, renewed first if it is about to expire.
pub async fn access_token(network: &Network) -> Result<String, Failure> {
    let current =
        signed_in(&Store::read(&network.env).map_err(renewal_failure)?).map_err(renewal_failure)?;
    if is_valid_for(&current, RENEWAL_MARGIN) {
        return Ok(current.access_token);
    }
    // A refresh token works once, so its successor must be saved even if the turn is cancelled.
    // On a thread and runtime of its own, nothing that waits for the store's lock can hold it up.
    let network = network.clone();
    let renewal = tokio::task::spawn_blocking(move || {
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?
            .block_on(renew(&network))
    });
    let renewed = renewal.await.unwrap_or_else(|error| Err(error.into()));
    if let Err(error) = &renewed {
        // The server's own words can quote the token, so only its status is logged.
        let reason = status_of(error).map_or_else(|| format!("{error:#}"), |it| it.to_string());
        debug!(reason, "cannot renew the ChatGPT sign-in");
    }
    match renewed {
        Ok(token) => Ok(token),
        Err(_) if is_valid_for(&current, 0) => Ok(current.access_token),
        Err(error) => Err(renewal_failure(error)),
    }
}

async fn renew(network: &Network) -> Result<String> {
    let mut locked = Store::lock(&network.env)?;
    let old = signed_in(&locked.store)?;
    if is_valid_for(&old, RENEWAL_MARGIN) {
        debug!("another process has renewed the ChatGPT sign-in");
        return Ok(old.access_token);
    }
    let form = [
        ("grant_type", "refresh_token"),
        ("client_id", &old.client_id),
        ("refresh_token", old.refresh_token.as_deref().unwrap_or_default()),
        ("resource", RESOURCE),
    ];
    // Not a shared client: its connections would die with this runtime.
    let url = Url::parse(TOKEN)?;
    let granted = fetch_json(network.builder(&url)?.build()?.post(url).form(&form)).await?;
    let mut new = tokens(&granted, &old.client_id)?;
    new.refresh_token = new.refresh_token.or(old.refresh_token);
    locked.store.set(OPENAI, &StoredKey::Oauth(new.clone()));
    locked.save()?;
    debug!(expires_at = new.expires_at, "renewed the ChatGPT sign-in");
    Ok(new.access_token)
}

pub async fn revoke(network: &Network, tokens: &Tokens) -> Result<()> {
    let token = tokens.refresh_token.as_ref().unwrap_or(&tokens.access_token);
    let form = [("client_id", &tokens.client_id), ("token", token)];
    fetch_json(post(network, REVOKE)?.form(&form)).await.map(drop)
}

#[derive(Debug, thiserror::Error)]
#[error("you have logged out")]
struct LoggedOut;

fn signed_in(store: &Store) -> Result<Tokens> {
    match store.get(OPENAI) {
        Some(StoredKey::Oauth(tokens)) => Ok(tokens),
        _ => Err(LoggedOut.into()),
    }
}

fn status_of(error: &anyhow::Error) -> Option<StatusCode> {
    error.downcast_ref::<StatusError>().map(|error| error.status)
}

fn renewal_failure(error: anyhow::Error) -> Failure {
    let is_over = error.is::<LoggedOut>()
        || matches!(status_of(&error), Some(StatusCode::BAD_REQUEST | StatusCode::UNAUTHORIZED));
    if is_over {
        let message =
            format!("the ChatGPT sign-in has ended ({error}). Run `kit auth login openai`");
        return Failure { kind: FailureKind::Unauthorized, message };
    }
    let message = format!("cannot renew the ChatGPT sign-in: {error:#}");
    Failure { kind: FailureKind::Unavailable, message }
}

fn tokens(granted: &Value, client_id: &str) -> Result<Tokens> {
    let lifetime = granted["expires_in"].as_i64().unwrap_or(DEFAULT_LIFETIME);
    Ok(Tokens {
        client_id: client_id.into(),
        access_token: required(granted, "access_token")?.into(),
        refresh_token: granted["refresh_token"].as_str().map(Into::into),
        expires_at: Some(now().saturating_add(lifetime)),
    })
}

fn is_valid_for(tokens: &Tokens, seconds: i64) -> bool {
    tokens.expires_at.is_none_or(|end| end > now() + seconds)
}

fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}
