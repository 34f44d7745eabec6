//! Replacing the user's copy of the catalogue.

use std::io::{ErrorKind, Read};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use reqwest::header::LOCATION;
use reqwest::redirect::Policy;
use url::Url;

use super::cache_path;
use super::import::import;
use crate::base::http::{self, Network};
use crate::base::{files, text};

const MAX_SOURCE: usize = 64 << 20;
const STALL_TIMEOUT: Duration = Duration::from_secs(30);
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// `source` is an address, a file (relative to `dir`) or `embedded`. Returns a sentence that says
/// what happened. After a failure the catalogue is as it was.
pub async fn update_catalogue(source: &str, dir: &Path, network: &Network) -> Result<String> {
    let cache = cache_path(&network.env);
    if source == "embedded" {
        return match std::fs::remove_file(&cache) {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                Err(error).with_context(|| format!("cannot remove {}", cache.display()))
            }
            _ => Ok("Using the catalogue built into kit.".into()),
        };
    }
    let imported = read(source, dir, network)
        .await
        .and_then(unzip)
        .and_then(|bytes| import(&files::decode(&bytes)))
        .with_context(|| format!("cannot update the catalogue from {source}"))?;
    files::write_private(&cache, imported.text)?;
    Ok(format!(
        "Saved {} of {} to {}.",
        text::count(imported.models, "model"),
        text::count(imported.providers, "provider"),
        cache.display()
    ))
}

async fn read(source: &str, dir: &Path, network: &Network) -> Result<Vec<u8>> {
    let Some(url) = Url::parse(source).ok().filter(|url| url.scheme().starts_with("http")) else {
        let path = network.env.absolute(source, dir);
        return files::read_up_to(&path, MAX_SOURCE as u64)?.context("there is no such file");
    };
    download(url, network).await
}

/// No key goes with the request, so it may be sent on anywhere. Each hop may need another client.
async fn download(mut url: Url, network: &Network) -> Result<Vec<u8>> {
    for _ in 0..=http::MAX_REDIRECTS {
        let builder = network.builder(&url)?.redirect(Policy::none()).read_timeout(STALL_TIMEOUT);
        let response = builder.build()?.get(url.clone()).send().await?.error_for_status()?;
        match response.headers().get(LOCATION).filter(|_| response.status().is_redirection()) {
            Some(location) => url = url.join(location.to_str()?)?,
            None => return http::read_body(response, MAX_SOURCE).await,
        }
    }
    bail!("it redirects more than {} times", http::MAX_REDIRECTS)
}

fn unzip(bytes: Vec<u8>) -> Result<Vec<u8>> {
    if !bytes.starts_with(&GZIP_MAGIC) {
        return Ok(bytes);
    }
    let mut plain = Vec::new();
    flate2::read::GzDecoder::new(&*bytes).take(MAX_SOURCE as u64 + 1).read_to_end(&mut plain)?;
    ensure!(plain.len() <= MAX_SOURCE, "it is larger than the limit of {} MiB", MAX_SOURCE >> 20);
    Ok(plain)
}
