//! GitHub's device flow, under an OAuth app of the user's own.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use url::Url;

use super::{Flow, answer, post, reason, required};
use crate::base::text;
use crate::model::providers::store::{Stored, Tokens};

const DEVICE_CODE: &str = "https://github.com/login/device/code";
const TOKEN: &str = "https://github.com/login/oauth/access_token";
const GRANT: &str = "urn:ietf:params:oauth:grant-type:device_code";
const USUAL_INTERVAL: Duration = Duration::from_secs(5);
const CODE_LIFETIME: Duration = Duration::from_secs(15 * 60);

pub async fn sign_in(flow: &Flow<'_>, client_id: Option<&str>) -> Result<Stored> {
    let client_id = client_id.context(
        "GitHub lets only apps that it has approved call Copilot, and kit is not one. \
         If you have such an OAuth app, give its id with --client-id",
    )?;
    let form = [("client_id", client_id), ("scope", "read:user")];
    let device = answer(post(&flow.network, DEVICE_CODE)?.form(&form)).await?;
    if let Some(reason) = reason(&device) {
        bail!("GitHub refused the sign-in: {reason}");
    }
    let code = text::one_line(required(&device, "user_code")?, 40);
    (flow.notify)(format!("Enter this code at GitHub: {code}"));
    flow.visit(&Url::parse(required(&device, "verification_uri")?)?);

    let form = [
        ("client_id", client_id),
        ("device_code", required(&device, "device_code")?),
        ("grant_type", GRANT),
    ];
    let interval = device["interval"].as_u64().map_or(USUAL_INTERVAL, Duration::from_secs);
    let access_token = tokio::time::timeout(CODE_LIFETIME, poll(flow, &form, interval))
        .await
        .ok()
        .context("the code has expired; try again")??;
    let client_id = client_id.into();
    Ok(Stored::Oauth(Tokens { client_id, access_token, refresh_token: None, expires_at: None }))
}

async fn poll(flow: &Flow<'_>, form: &[(&str, &str)], mut interval: Duration) -> Result<String> {
    loop {
        tokio::time::sleep(interval).await;
        let granted = answer(post(&flow.network, TOKEN)?.form(form)).await?;
        match granted["error"].as_str() {
            None => return Ok(required(&granted, "access_token")?.into()),
            Some("authorization_pending") => {}
            Some("slow_down") => interval += USUAL_INTERVAL,
            Some(_) => {
                bail!("GitHub refused the sign-in: {}", reason(&granted).unwrap_or_default())
            }
        }
    }
}
