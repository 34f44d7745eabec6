//! GitHub's device flow, under an OAuth app of the user's own.

use anyhow::{Context, Result, anyhow};
use oauth2::basic::BasicClient;
use oauth2::{
    ClientId, DeviceAuthorizationUrl, ErrorResponse, HttpRequest, HttpResponse, RequestTokenError,
    Scope, StandardDeviceAuthorizationResponse, TokenResponse, TokenUrl,
};
use reqwest::StatusCode;
use serde_json::json;

use super::{Flow, post, send};
use crate::base::http::Network;
use crate::base::text;
use crate::model::providers::store::{StoredKey, Tokens};

const DEVICE_CODE: &str = "https://github.com/login/device/code";
const TOKEN: &str = "https://github.com/login/oauth/access_token";

pub async fn sign_in(flow: &Flow<'_>, client_id: Option<&str>) -> Result<StoredKey> {
    let client_id = client_id.context(
        "GitHub lets only apps that it has approved call Copilot, and kit is not one. \
         If you have such an OAuth app, give its id with --client-id",
    )?;
    let client = BasicClient::new(ClientId::new(client_id.into()))
        .set_device_authorization_url(DeviceAuthorizationUrl::new(DEVICE_CODE.into())?)
        .set_token_uri(TokenUrl::new(TOKEN.into())?);
    let network = flow.network.clone();
    let http = move |request| {
        let network = network.clone();
        async move { ask_github(&network, request).await.map_err(std::io::Error::other) }
    };

    let request = client.exchange_device_code().add_scope(Scope::new("read:user".into()));
    let device: StandardDeviceAuthorizationResponse =
        request.request_async(&http).await.map_err(describe)?;
    let code = text::one_line(device.user_code().secret(), 40);
    (flow.notify)(format!("Enter this code at GitHub: {code}"));
    flow.visit(device.verification_uri().url());

    let request = client.exchange_device_access_token(&device);
    let granted = request.request_async(&http, tokio::time::sleep, None).await.map_err(describe)?;
    Ok(StoredKey::Oauth(Tokens {
        client_id: client_id.into(),
        access_token: granted.access_token().secret().clone(),
        refresh_token: None,
        expires_at: None,
    }))
}

/// GitHub sends its errors with status 200, where the standard and the library expect 400.
async fn ask_github(network: &Network, request: HttpRequest) -> Result<HttpResponse> {
    let (head, form) = request.into_parts();
    let request = post(network, &head.uri.to_string())?.headers(head.headers).body(form);
    let (status, mut body) = send(request).await?;
    // The library would call such a response unreadable, and drop its status.
    if !status.is_success() && !body["error"].is_string() {
        body = json!({ "error": format!("the server answered {status}") });
    }
    let status = if body.get("error").is_some() { StatusCode::BAD_REQUEST } else { status };
    Ok(http::Response::builder().status(status).body(body.to_string().into())?)
}

fn describe<Denial: ErrorResponse + Send + Sync + 'static>(
    error: RequestTokenError<std::io::Error, Denial>,
) -> anyhow::Error {
    match error {
        RequestTokenError::ServerResponse(denial) => {
            anyhow!("GitHub refused the sign-in: {}", text::one_line(&denial.to_string(), 300))
        }
        other => anyhow!(other).context("cannot sign in to GitHub"),
    }
}
