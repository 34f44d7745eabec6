//! OpenRouter's sign-in, which yields an ordinary key.

use anyhow::Result;
use oauth2::{CsrfToken, PkceCodeChallenge};
use serde_json::json;
use url::Url;

use super::{Flow, fetch_json, post, required};
use crate::base::callback::Callback;
use crate::model::providers::store::StoredKey;

const AUTHORIZE: &str = "https://openrouter.ai/auth";
const KEYS: &str = "https://openrouter.ai/api/v1/auth/keys";

pub async fn sign_in(flow: &Flow<'_>) -> Result<StoredKey> {
    // This flow has no `state`, so the path is the secret.
    let callback = Callback::listen(0, CsrfToken::new_random().secret()).await?;
    let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
    let query = [
        ("callback_url", callback.url().as_str()),
        ("code_challenge", challenge.as_str()),
        ("code_challenge_method", "S256"),
    ];
    flow.visit(&Url::parse_with_params(AUTHORIZE, query)?);

    let proof = json!({
        "code": callback.wait(None).await?.get("code"),
        "code_verifier": verifier.secret(),
        "code_challenge_method": "S256",
    });
    let granted = fetch_json(post(&flow.network, KEYS)?.json(&proof)).await?;
    Ok(StoredKey::ApiKey { api_key: required(&granted, "key")?.into() })
}
