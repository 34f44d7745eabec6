//! The variables that a client gives to this machine's daemon. Another machine gets none.

use std::collections::HashSet;
use std::sync::Arc;

use crate::base::{Environment, files};
use crate::config::{Config, FILE_NAMES};
use crate::model::providers::Models;
use crate::protocol::Launch;

/// What it takes to find the user's tools, language, network, accounts and desktop.
const ALLOWED: &str = "\
    PATH HOME SHELL USER LOGNAME TMPDIR TZ EDITOR VISUAL BROWSER DISPLAY WAYLAND_DISPLAY \
    DBUS_SESSION_BUS_ADDRESS XDG_* KIT_* LANG LANGUAGE LC_* TERM COLORTERM NO_COLOR \
    *_PROXY *_proxy SSL_CERT_* *_CA_BUNDLE SSH_AUTH_SOCK GIT_* GH_* GITHUB_* \
    *_API_KEY *_BASE_URL *_HOST AWS_* AZURE_* GOOGLE_* CLOUDFLARE_* OLLAMA_* HF_* \
    *PATH *_HOME *_ROOT CC CXX *FLAGS CARGO_* RUSTUP_* GOROOT GOPROXY GOPRIVATE NODE_* NVM_* VIRTUAL_ENV \
    CONDA_* UV_* NIX_* DOCKER_* KUBECONFIG";

/// One run's settings and accounts, which must not outlive it in a daemon that it happens to start.
const PERSONAL: &str = "KIT_* SSH_AUTH_SOCK GIT_* GH_* GITHUB_* AWS_* CLOUDFLARE_* HF_* KUBECONFIG";
/// The daemon needs these even so, to be reached and to find a model.
const CONNECTING: &str = "KIT_CONFIG KIT_RELAY KIT_MODEL KIT_PROVIDER_* KIT_WIRE_API";

/// Those allowed, the providers' keys, and any that the user's settings name.
pub fn shared(launch: &Launch) -> Environment {
    let mut named = words_of_config_files(launch);
    // The session reports a broken config.
    if let Ok(config) = Config::load(launch, None) {
        named.extend(config.settings.pass_env.iter().cloned());
        named.extend(Models::new(Arc::new(config)).secrets().variables);
    }
    launch.env.iter().filter(|(name, _)| is_among(ALLOWED, name) || named.contains(*name)).collect()
}

/// What a daemon starts with, and so what remote clients' sessions get.
pub fn for_daemon(launch: &Launch) -> Environment {
    let lasts = |name: &str| !is_among(PERSONAL, name) || is_among(CONNECTING, name);
    shared(launch).iter().filter(|(name, _)| lasts(name)).collect()
}

fn is_among(patterns: &str, name: &str) -> bool {
    patterns.split_whitespace().any(|pattern| match pattern.split_once('*') {
        Some((start, end)) => name.starts_with(start) && name.ends_with(end),
        None => name == pattern,
    })
}

fn words_of_config_files(launch: &Launch) -> HashSet<String> {
    let env = &launch.env;
    let folders = [env.home(), files::project_root(&launch.dir).into()];
    let names = || FILE_NAMES.into_iter().chain([".mcp.json"]);
    let chosen =
        launch.flags.get("config").and_then(|path| path.as_str()).or(env.get("KIT_CONFIG"));
    let usual = folders.iter().flat_map(|folder| names().map(|name| folder.join(name)));
    let paths = usual.chain(chosen.map(|path| env.absolute(path, &launch.dir)));
    let texts: Vec<_> = paths.filter_map(|path| files::read_text(&path).ok()?).collect();
    let words =
        texts.iter().flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_'));
    words.map(String::from).collect()
}
