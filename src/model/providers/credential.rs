//! What a request carries to prove who is asking.

use super::sign_in::chatgpt;
use crate::base::http::Network;
use crate::model::Failure;

#[derive(Clone, Default)]
pub enum Credential {
    #[default]
    None,
    Key(String),
    /// The tokens stay in the store, where other processes renew them too.
    ChatGpt(Network),
}

impl Credential {
    pub fn key(key: &str) -> Self {
        Self::Key(key.trim().into())
    }

    /// The key or token to send, refreshed if it has expired.
    pub async fn token(&self) -> Result<Option<String>, Failure> {
        match self {
            Self::None => Ok(None),
            Self::Key(key) => Ok(Some(key.clone())),
            Self::ChatGpt(network) => chatgpt::access_token(network).await.map(Some),
        }
    }

    /// The token comes from "Continue with ChatGPT", whose requests take fewer fields.
    pub fn is_chatgpt_plan(&self) -> bool {
        matches!(self, Self::ChatGpt(_))
    }
}
