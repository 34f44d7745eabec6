//! The one HTTP setup for models, MCP, sign-in and `fetch`.

use std::path::PathBuf;

use anyhow::Result;

use super::Environment;

/// What decides how a server is reached and trusted.
#[derive(Clone, Debug, Default)]
pub struct Network {
    /// The source of the proxy and certificate variables.
    pub env: Environment,
    pub skip_verify: bool,
    pub ca_file: Option<PathBuf>,
}

impl Network {
    /// A builder for a caller with needs of its own, such as a redirect policy.
    pub fn builder(&self, _url: &url::Url) -> Result<reqwest::ClientBuilder> {
        let _ = rustls::crypto::ring::default_provider().install_default();
        Ok(reqwest::Client::builder().no_proxy())
    }

    /// A client that can reach `url`, shared by all who ask with the same setup.
    pub fn client(&self, url: &url::Url) -> Result<reqwest::Client> {
        Ok(self.builder(url)?.build()?)
    }
}
