//! Checking an OpenID Connect ID token.

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, RsaPublicKeyComponents};
use serde_json::Value;

/// What a token has to say of itself.
pub struct Expected<'a> {
    pub issuer: &'a str,
    pub audience: &'a str,
    pub nonce: &'a str,
    pub now: i64,
}

/// `key_set` is the issuer's JWKS. The signature must be RS256, whatever the header claims.
pub fn verify(token: &str, key_set: &Value, expected: &Expected) -> Result<()> {
    let claims = signed_claims(token, key_set).context("it is not signed by its issuer")?;
    let audience = &claims["aud"];
    let audiences = audience.as_array().map_or(std::slice::from_ref(audience), Vec::as_slice);
    ensure!(claims["iss"] == expected.issuer, "it comes from another issuer");
    ensure!(audiences.iter().any(|it| it == expected.audience), "it is meant for another app");
    ensure!(claims["nonce"] == expected.nonce, "it belongs to another sign-in");
    ensure!(
        claims["exp"].as_i64() > Some(expected.now),
        "it has expired; check this machine's clock"
    );
    Ok(())
}

fn signed_claims(token: &str, key_set: &Value) -> Option<Value> {
    let decode = |text: &str| URL_SAFE_NO_PAD.decode(text).ok();
    let (signed, signature) = token.rsplit_once('.')?;
    let signature = decode(signature)?;
    key_set["keys"].as_array()?.iter().find_map(|key| {
        let (n, e) = (decode(key["n"].as_str()?)?, decode(key["e"].as_str()?)?);
        let key = RsaPublicKeyComponents { n, e };
        key.verify(&RSA_PKCS1_2048_8192_SHA256, signed.as_bytes(), &signature).ok()
    })?;
    serde_json::from_slice(&decode(signed.split_once('.')?.1)?).ok()
}
