//! The environment of a daemon that a client starts.
//!
//! A local session runs in its own client's environment, but a remote session runs in the
//! daemon's. So the daemon inherits only what describes the machine, and nothing that belongs to
//! the one run that happened to start it.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use crate::base::{Environment, files};
use crate::config::{Config, FILE_NAMES};
use crate::model::providers::Models;
use crate::protocol::Launch;

/// What it takes to find the user's tools, language, network, desktop and models.
const MACHINE: &str = "\
    PATH HOME SHELL USER LOGNAME TMPDIR TZ EDITOR VISUAL BROWSER DISPLAY WAYLAND_DISPLAY \
    DBUS_SESSION_BUS_ADDRESS XDG_* LANG LANGUAGE LC_* TERM COLORTERM NO_COLOR \
    *_PROXY *_proxy SSL_CERT_* *_CA_BUNDLE *_API_KEY *_BASE_URL *_HOST AZURE_* GOOGLE_* OLLAMA_* \
    *PATH *_HOME *_ROOT CC CXX *FLAGS CARGO_* RUSTUP_* GOROOT GOPROXY GOPRIVATE NODE_* NVM_* \
    VIRTUAL_ENV CONDA_* UV_* NIX_* DOCKER_*";
/// One run's settings and accounts, which are left out even if they match the list above.
const PERSONAL: &str = "KIT_* SSH_AUTH_SOCK GIT_* GH_* GITHUB_* AWS_* CLOUDFLARE_* HF_* KUBECONFIG";
/// The settings by which the daemon is reached and finds a model, which are always kept.
const ESSENTIAL: &str = "KIT_RELAY KIT_MODEL KIT_PROVIDER_* KIT_WIRE_API";

pub fn for_daemon(launch: &Launch) -> Environment {
    let configured = configured_names(launch);
    let is_kept = |name: &str| {
        let is_wanted = matches_any(MACHINE, name) || configured.contains(name);
        matches_any(ESSENTIAL, name) || (is_wanted && !matches_any(PERSONAL, name))
    };
    let kept = launch.env.iter().filter(|(name, _)| is_kept(name));
    // The daemon runs in another folder, where a relative path would not lead to the file.
    let config = chosen_config(launch);
    kept.chain(config.as_ref().and_then(|path| Some(("KIT_CONFIG", path.to_str()?)))).collect()
}

fn chosen_config(launch: &Launch) -> Option<PathBuf> {
    Some(launch.env.absolute(launch.env.get("KIT_CONFIG")?, &launch.dir))
}

fn matches_any(patterns: &str, name: &str) -> bool {
    patterns.split_whitespace().any(|pattern| match pattern.split_once('*') {
        Some((start, end)) => name.starts_with(start) && name.ends_with(end),
        None => name == pattern,
    })
}

/// The providers' key variables, and every word of the user's config file. The daemon reads that
/// file too, and would fail on a `${env://NAME}` that is not set.
fn configured_names(launch: &Launch) -> HashSet<String> {
    let env = &launch.env;
    let mut names = HashSet::new();
    if let Ok(config) = Config::load(launch) {
        names.extend(Models::new(Arc::new(config)).secrets().variables);
    }
    for path in FILE_NAMES.iter().map(|name| env.home().join(name)).chain(chosen_config(launch)) {
        let text = files::read_text(&path).ok().flatten().unwrap_or_default();
        names.extend(text.split(|c: char| !c.is_alphanumeric() && c != '_').map(String::from));
    }
    names
}
