//! What a request carries to prove who is asking.

use super::sign_in::chatgpt;
use crate::base::http::Network;
use crate::model::Failure;

/// By default, nothing.
#[derive(Clone, Default)]
pub struct Credential(Proof);

#[derive(Clone, Default)]
enum Proof {
    #[default]
    None,
    Key(String),
    /// The tokens stay in the store, where other processes renew them too.
    ChatGpt(Network),
}

impl Credential {
    pub fn key(key: &str) -> Self {
        Self(Proof::Key(key.trim().into()))
    }

    pub(super) fn chatgpt(network: Network) -> Self {
        Self(Proof::ChatGpt(network))
    }

    /// The key or token to send, refreshed if it has expired.
    pub async fn token(&self) -> Result<Option<String>, Failure> {
        match &self.0 {
            Proof::None => Ok(None),
            Proof::Key(key) => Ok(Some(key.clone())),
            Proof::ChatGpt(network) => chatgpt::access_token(network).await.map(Some),
        }
    }

    /// The token comes from "Continue with ChatGPT", whose requests take fewer fields.
    pub fn is_chatgpt_plan(&self) -> bool {
        matches!(self.0, Proof::ChatGpt(_))
    }
}
