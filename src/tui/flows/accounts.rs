//! Getting a model: the first run, `/connect`, and another agent's sign-in.

use anyhow::{Result, ensure};
use tokio_util::sync::CancellationToken;

use crate::client::{AgentError, Connection, Start};
use crate::protocol::acp;
use crate::protocol::messages::{Connect, ListProviders};
use crate::tui::conversation::Target;
use crate::tui::dialogs::{Field, Picker};
use crate::tui::list::Item;
use crate::tui::session::{self, SessionHandle};
use crate::tui::transcript::Severity;
use crate::tui::ui::{Message, Ui};

/// Offers the ways to get a model. `has_model` closes the offer if one turns up meanwhile.
pub async fn offer_model(
    ui: Ui,
    handle: SessionHandle,
    is_unasked: bool,
    has_model: CancellationToken,
) -> Result<()> {
    if !session::is_kit(&handle.agent) {
        return sign_in(&handle.agent, &ui).await.map(drop);
    }
    let items = vec![
        Item::new("Connect a provider", "with an API key"),
        Item::new("Run a local model", "with llama-server; needs no key"),
    ];
    let offer = ui.open(|answer| Picker::new("kit needs a model", items, 0, answer), is_unasked);
    let Some(chosen) = has_model.run_until_cancelled(offer).await else { return Ok(()) };
    match chosen {
        Some(0) => return connect(ui, handle, String::new()).await,
        Some(_) => {
            let flags = [("local".into(), "auto".into())].into_iter().collect();
            ui.send(Message::Open(Target { flags, ..Target::new(Start::New, handle.cwd) }));
        }
        None => ui.notify(Severity::Info, "Use /connect to add a key when you are ready."),
    }
    Ok(())
}

pub async fn connect(ui: Ui, handle: SessionHandle, name: String) -> Result<()> {
    add_key(&ui, handle, &name).await.map(drop)
}

/// Asks for a provider and its key, and returns whether a key was stored.
pub async fn add_key(ui: &Ui, handle: SessionHandle, name: &str) -> Result<bool> {
    let providers =
        handle.agent.request(ListProviders { session_id: handle.id.clone() }).await?.providers;
    let mut chosen = providers.iter().position(|provider| provider.id.eq_ignore_ascii_case(name));
    if chosen.is_none() {
        let items =
            providers.iter().map(|p| Item::new(&p.name, &p.id).badge_if(p.connected, "connected"));
        let items = items.collect();
        chosen = ui.show(|answer| Picker::new("Provider", items, 0, answer).searching(name)).await;
    }
    let Some(provider) = chosen.and_then(|index| providers.get(index)) else { return Ok(false) };
    let title = format!("API key for {}", provider.name);
    let Some(api_key) = ui.show(|answer| Field::new(&title, "", answer).masked()).await else {
        return Ok(false);
    };
    ensure!(!api_key.is_empty(), "no key was given; run /connect to try again");
    handle
        .agent
        .request(Connect { session_id: handle.id, provider: provider.id.clone(), api_key })
        .await?;
    ui.notify(Severity::Info, format!("Saved the key for {}.", provider.name));
    Ok(true)
}

/// If the agent refused for want of a sign-in, offers one. Whether the user is now signed in.
pub async fn sign_in_if_needed<T>(result: &Result<T>, agent: &Connection, ui: &Ui) -> bool {
    let error = result.as_ref().err().and_then(|error| error.downcast_ref::<AgentError>());
    error.is_some_and(AgentError::needs_sign_in)
        && sign_in(agent, ui).await.inspect_err(|error| ui.report(error)).unwrap_or(false)
}

async fn sign_in(agent: &Connection, ui: &Ui) -> Result<bool> {
    let methods = agent.info.auth_methods.iter().filter_map(|method| match method {
        acp::AuthMethod::Agent(method) => Some((
            Item::new(&method.name, method.description.clone().unwrap_or_default()),
            method.id.clone(),
        )),
        _ => None,
    });
    let methods: Vec<_> = methods.collect();
    ensure!(!methods.is_empty(), "sign in with the agent's own command, then try again");
    let Some(method) = ui.pick("Sign in", methods, 0).await else { return Ok(false) };
    agent.request(acp::AuthenticateRequest::new(method)).await?;
    Ok(true)
}
