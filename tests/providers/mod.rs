//! Choosing a model, reaching it, and keeping its key.

mod catalogue;
mod editor;
mod keys;
mod local;
mod network;
mod servers;
mod settings;
mod sign_in;
mod web;

use web::{Visit, Web};

use crate::support::isolated;
use crate::support::{Rig, Run, Value};

const STORE: &str = "~/.config/.kit/credentials.json";

/// A user with no model set, for whom `web` is the whole internet. There is no browser to open.
fn online(web: &Web) -> Rig {
    let rig = Rig::without_model();
    let authority = rig.write("~/authority.pem", web::authority_pem());
    rig.with_env("HTTPS_PROXY", &web.url())
        .with_env("SSL_CERT_FILE", authority.to_str().unwrap())
        .with_env("PATH", "/nonexistent")
}

/// A one-shot run that must get its answer. Returns the request that the model was sent.
#[track_caller]
fn ask(rig: &Rig, web: &Web, flags: &[&str]) -> Visit {
    succeed(rig, &[flags, &["-p", "hi"]].concat());
    web.asked()
}

#[track_caller]
fn succeed(rig: &Rig, arguments: &[&str]) -> Run {
    let run = rig.run(arguments);
    assert_eq!(run.code, Some(0), "{run:?}");
    run
}

/// Returns what kit said.
#[track_caller]
fn fail(rig: &Rig, arguments: &[&str]) -> String {
    let run = rig.run(arguments);
    assert_eq!(run.code, Some(1), "{run:?}");
    run.stderr
}

fn stored(rig: &Rig) -> Value {
    serde_json::from_str(&rig.read(STORE)).unwrap()
}
