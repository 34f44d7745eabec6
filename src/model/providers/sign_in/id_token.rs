//! Verifies an OpenID Connect ID token.

use anyhow::{Result, bail, ensure};
use jsonwebtoken::crypto::{CryptoProvider, JwtVerifier, KeyUtils};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::jwk::JwkSet;
use jsonwebtoken::{Algorithm, DecodingKey, DecodingKeyKind, Validation, signature};
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, RsaPublicKeyComponents};
use serde_json::Value;

pub struct Expected<'a> {
    pub issuer: &'a str,
    pub audience: &'a str,
    pub nonce: &'a str,
}

/// The token must be signed with RS256, by any of the issuer's `keys`.
pub fn verify(token: &str, keys: &JwkSet, expected: &Expected) -> Result<()> {
    // A program that embeds kit may have chosen a backend of its own.
    if CryptoProvider::try_get_default().is_none() {
        let _ = RING.install_default();
    }
    let mut validation = Validation::new(Algorithm::RS256);
    validation.set_required_spec_claims(&["iss", "aud", "exp"]);
    validation.set_issuer(&[expected.issuer]);
    validation.set_audience(&[expected.audience]);
    validation.leeway = 0;

    for key in keys.keys.iter().filter_map(|key| DecodingKey::from_jwk(key).ok()) {
        match jsonwebtoken::decode::<Value>(token, &key, &validation).map_err(|it| it.into_kind()) {
            Ok(token) => {
                ensure!(token.claims["nonce"] == expected.nonce, "it belongs to another sign-in");
                return Ok(());
            }
            Err(ErrorKind::InvalidIssuer) => bail!("it comes from another issuer"),
            Err(ErrorKind::InvalidAudience) => bail!("it is meant for another app"),
            Err(ErrorKind::ExpiredSignature) => bail!("it has expired; check this machine's clock"),
            Err(ErrorKind::MissingRequiredClaim(claim)) => bail!("it has no valid `{claim}`"),
            Err(_) => {}
        }
    }
    bail!("it is not signed by its issuer")
}

/// The library's own backends would each add a second cryptography stack beside ring.
static RING: CryptoProvider = CryptoProvider {
    signer_factory: |_, _| Err(ErrorKind::UnsupportedAlgorithm.into()),
    verifier_factory: |algorithm, key| match (algorithm, key.kind()) {
        (Algorithm::RS256, DecodingKeyKind::RsaModulusExponent { n, e }) => {
            Ok(Box::new(Rs256(RsaPublicKeyComponents { n: n.clone(), e: e.clone() })))
        }
        _ => Err(ErrorKind::UnsupportedAlgorithm.into()),
    },
    key_utils: KeyUtils::new_unimplemented(),
};

struct Rs256(RsaPublicKeyComponents<Vec<u8>>);

impl signature::Verifier<Vec<u8>> for Rs256 {
    fn verify(&self, message: &[u8], signature: &Vec<u8>) -> signature::Result<()> {
        let verified = self.0.verify(&RSA_PKCS1_2048_8192_SHA256, message, signature);
        verified.map_err(|_| signature::Error::new())
    }
}

impl JwtVerifier for Rs256 {
    fn algorithm(&self) -> Algorithm {
        Algorithm::RS256
    }
}
