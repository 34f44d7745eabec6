//! Signing in and out from an editor.

use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::json;

use super::Connection;
use crate::config::Config;
use crate::engine::Invalid;
use crate::model::providers::{Models, SignIn};
use crate::protocol::acp;

const CONFIGURED: &str = "configured";
const TERMINAL: &str = "terminal";

/// Some clients call the first method unasked, so that one only checks what is already set up.
pub fn methods(client: &acp::ClientCapabilities) -> Vec<acp::AuthMethod> {
    const LOG_IN: &str = "Add a key or sign in";
    let plain = |id: &str, name: &str| acp::AuthMethodAgent::new(id.to_owned(), name);
    let mut methods = vec![acp::AuthMethod::Agent(plain(CONFIGURED, "Use my key or local server"))];
    let takes_command =
        client.meta.as_ref().is_some_and(|meta| meta.get("terminal-auth") == Some(&true.into()));
    if client.auth.terminal {
        // The client appends these to its launch command, `kit acp`.
        methods.push(acp::AuthMethod::Terminal(
            acp::AuthMethodTerminal::new(TERMINAL, LOG_IN).args(vec!["--login".into()]),
        ));
    } else if let Some(Ok(kit)) = takes_command.then(std::env::current_exe) {
        let command = json!({"label": "kit auth login", "command": kit.to_string_lossy(), "args": ["auth", "login"], "env": {}});
        methods.push(acp::AuthMethod::Agent(
            plain(TERMINAL, LOG_IN).meta(acp::Meta::from_iter([("terminal-auth".into(), command)])),
        ));
    }
    methods.extend(
        SignIn::IN_BROWSER
            .iter()
            .map(|method| acp::AuthMethod::Agent(plain(method.provider(), method.label()))),
    );
    methods
}

pub async fn authenticate(
    connection: &Connection,
    method: &str,
) -> Result<acp::AuthenticateResponse> {
    let models = models(connection)?;
    let notify = |text: String| inform_all(connection, &text);
    if [CONFIGURED, TERMINAL].contains(&method) {
        models.resolve(None, None, &notify).await?;
    } else {
        let sign_in = SignIn::IN_BROWSER.into_iter().find(|sign_in| sign_in.provider() == method);
        let sign_in = sign_in.context(Invalid("there is no such way to sign in".into()))?;
        sign_in.run(&models, None, &notify).await?;
    }
    keys_changed(connection);
    Ok(acp::AuthenticateResponse::new())
}

pub async fn log_out(connection: &Connection) -> Result<acp::LogoutResponse> {
    let outcome = models(connection)?.accounts().log_out(None).await?;
    inform_all(connection, &outcome);
    keys_changed(connection);
    Ok(acp::LogoutResponse::new())
}

fn models(connection: &Connection) -> Result<Models> {
    Ok(Models::new(Arc::new(Config::load(connection.launch())?)))
}

fn inform_all(connection: &Connection, text: &str) {
    for session in connection.sessions().all() {
        session.inform(text);
    }
}

fn keys_changed(connection: &Connection) {
    for session in connection.sessions().all() {
        session.keys_changed();
    }
}
