//! Signing in and out from an editor.

use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::json;

use super::Server;
use super::methods::Invalid;
use crate::agent::{Live, Session};
use crate::config::Config;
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

impl Server {
    pub(super) async fn authenticate(&self, method: &str) -> Result<acp::AuthenticateResponse> {
        let models = self.models()?;
        let notify =
            |text: String| self.all_hosted().iter().for_each(|hosted| hosted.session.inform(&text));
        if [CONFIGURED, TERMINAL].contains(&method) {
            models.resolve(None, None, &notify).await?;
        } else {
            let sign_in =
                SignIn::IN_BROWSER.into_iter().find(|sign_in| sign_in.provider() == method);
            models
                .sign_in(
                    sign_in.context(Invalid("there is no such way to sign in".into()))?,
                    None,
                    &notify,
                )
                .await?;
        }
        self.all_hosted().iter().for_each(|hosted| keys_changed(&hosted.session));
        Ok(acp::AuthenticateResponse::new())
    }

    pub(super) async fn log_out(&self) -> Result<acp::LogoutResponse> {
        let outcome = self.models()?.log_out(None).await?;
        for hosted in self.all_hosted() {
            hosted.session.inform(&outcome);
            keys_changed(&hosted.session);
        }
        Ok(acp::LogoutResponse::new())
    }

    fn models(&self) -> Result<Models> {
        Ok(Models::new(Arc::new(Config::load(&self.launch, None)?)))
    }
}

pub fn keys_changed(session: &Session) {
    session.forget_model();
    session.frontend.live(Live::OptionsChanged);
}
