//! `kit auth`: store, forget and list the keys and sign-ins of model providers.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result, ensure};
use clap::Subcommand;

use super::project::user_models;
use super::terminal::{self, print_table};
use crate::client::console::say;
use crate::config;
use crate::model::providers::{KeySource, Models, ProviderStatus, SignIn};
use crate::protocol::Launch;

#[derive(Subcommand)]
pub enum Action {
    /// Store a key, or sign in
    Login(Login),
    /// Forget a stored key or sign-in
    Logout {
        /// Whose [default: the provider of the model in use]
        provider: Option<String>,
    },
    /// Show which providers are connected, and how
    Status,
}

#[derive(Default, clap::Args)]
pub struct Login {
    /// Such as anthropic, openai, google or openrouter; `kit models --all` lists them [default: ask]
    provider: Option<String>,
    /// The key to store. Without this, it is asked for, or read from stdin
    #[arg(long, value_name = "KEY", conflicts_with_all = ["browser", "client_id"])]
    api_key: Option<String>,
    /// Sign in with the browser: ChatGPT for openai, or openrouter
    #[arg(long)]
    browser: bool,
    /// For github-copilot: the id of an OAuth app that GitHub has approved
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// Use this provider's default model from now on
    #[arg(long)]
    set_default: bool,
}

pub async fn run(action: Option<Action>, launch: Launch) -> Result<()> {
    let models = user_models(&launch)?;
    models.accounts().check_store()?;
    match action.unwrap_or(Action::Status) {
        Action::Login(login) => log_in(&models, login, &launch).await?,
        Action::Logout { provider } => say(models.accounts().log_out(provider.as_deref()).await?),
        Action::Status => show_status(&models)?,
    }
    Ok(())
}

async fn log_in(models: &Models, login: Login, launch: &Launch) -> Result<()> {
    let provider = match &login.provider {
        Some(provider) => models.accounts().status(provider)?,
        None => ask_for_provider(models)?,
    };
    match (&login.api_key, choose_sign_in(&provider, &login)?) {
        (Some(key), _) => models.accounts().store_key(&provider.id, key)?,
        (None, Some(method)) => method.run(models, login.client_id.as_deref(), &say).await?,
        (None, None) => models.accounts().store_key(&provider.id, &ask_for_key(&provider)?)?,
    }
    say(format!("Connected {}.", provider.name));

    let Some(model) = models.default_model(&provider.id) else {
        say(format!("Name one of its models with `kit --model {}/NAME`.", provider.id));
        return Ok(());
    };
    if login.set_default {
        config::save_preference(&launch.env, "model", &model)?;
    }
    // The settings are read again, since the key or the preference may have changed the choice.
    match user_models(launch)?.preferred() {
        Some(preferred) if preferred != model && login.set_default => {
            say(format!("Saved {model} as the default, but your settings choose {preferred}."));
        }
        Some(preferred) if preferred != model => {
            say(format!("kit still uses {preferred}; `kit --model {model}` switches."));
        }
        _ => say(format!("kit will use {model}.")),
    }
    Ok(())
}

/// The way to sign in, or `None` if the user is to give a key.
fn choose_sign_in(provider: &ProviderStatus, login: &Login) -> Result<Option<SignIn>> {
    let is_wanted = login.browser || login.client_id.is_some();
    let Some(method) = provider.sign_in else {
        ensure!(
            !is_wanted,
            "{} takes a key, not a sign-in{}",
            provider.name,
            why_no_sign_in(provider)
        );
        return Ok(None);
    };
    if is_wanted || method == SignIn::Copilot {
        return Ok(Some(method));
    }
    if login.api_key.is_some() || !io::stdin().is_terminal() {
        return Ok(None);
    }
    say(format!("  1  {}\n  2  Enter an API key", method.label()));
    loop {
        match ask("How to connect [1]")?.as_str() {
            "" | "1" => return Ok(Some(method)),
            "2" => return Ok(None),
            _ => say("Type 1 or 2."),
        }
    }
}

/// A sentence to append for a provider whose users may expect a sign-in.
fn why_no_sign_in(provider: &ProviderStatus) -> &'static str {
    match provider.id.as_str() {
        "anthropic" => ". Anthropic allows a Claude subscription only in its own apps",
        _ => "",
    }
}

fn ask_for_provider(models: &Models) -> Result<ProviderStatus> {
    let menu: Vec<_> = models.accounts().providers().into_iter().filter(|it| it.featured).collect();
    for (number, provider) in (1..).zip(&menu) {
        let state = if provider.key.is_some() { " (connected)" } else { "" };
        say(format!("{number:>3}  {}{state}", provider.name));
    }
    loop {
        let answer = ask("Provider (a number, or any id from `kit models --all`)")?;
        let numbered = answer.parse().ok().and_then(|at: usize| menu.get(at.checked_sub(1)?));
        match models.accounts().status(numbered.map_or(&answer, |provider| &provider.id)) {
            Err(error) if io::stdin().is_terminal() => say(format!("{error:#}")),
            chosen => return chosen,
        }
    }
}

fn ask_for_key(provider: &ProviderStatus) -> Result<String> {
    say(format!("{} takes an API key{}.", provider.name, why_no_sign_in(provider)));
    let key = terminal::ask_for_key("Key (hidden)")?;
    ensure!(!key.is_empty(), "no key was given: type it, pipe it in, or use --api-key");
    Ok(key)
}

fn ask(question: &str) -> Result<String> {
    let answer = terminal::ask(&format!("{question}:"))?;
    answer.context("there was no answer; in a script, pipe the key to `kit auth login PROVIDER`")
}

fn show_status(models: &Models) -> Result<()> {
    let row = |provider: ProviderStatus| {
        let source = match provider.key? {
            KeySource::Stored => "stored key".into(),
            KeySource::SignedIn => "signed in".into(),
            KeySource::Variable(name) => format!("key in {name}"),
        };
        Some([provider.id, source])
    };
    let mut rows = models.accounts().providers().into_iter().filter_map(row).peekable();
    if rows.peek().is_none() {
        say("No provider is connected. Run `kit auth login`.");
    } else {
        print_table(["PROVIDER", "CONNECTED BY"], rows)?;
    }
    if let Some(model) = models.preferred() {
        say(format!("The model in use is {model}."));
    }
    Ok(())
}
